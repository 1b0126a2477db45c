"""Choosing the centres, widths and weights of a network."""
