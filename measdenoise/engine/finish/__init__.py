"""The last stage: from a fit to the result, at the samples' own times and in their own unit."""
