"""What is worked out about the samples in view: the evidence for a fit, and the filters to compare it with."""
