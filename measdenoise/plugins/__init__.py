"""measdenoise inside other programs. Import the module for the one that you use; see docs/plugins.md."""
