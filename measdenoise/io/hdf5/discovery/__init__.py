"""Telling which datasets are channels, and finding their time bases and units."""
