"""What the plots and readouts show, as numbers and text."""
