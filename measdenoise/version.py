"""The version of measdenoise."""

__version__ = "0.2.0"
