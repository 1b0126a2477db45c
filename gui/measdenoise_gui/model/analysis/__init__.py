"""What is measured about the samples in view."""
