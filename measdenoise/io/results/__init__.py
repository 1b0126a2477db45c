"""Results and recordings as NeXus files, and as CSV."""
