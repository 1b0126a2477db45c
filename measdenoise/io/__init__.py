"""Files of any format: opening them safely, and writing new ones."""
