"""Reading the samples of a dataset."""
