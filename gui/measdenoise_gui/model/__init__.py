"""What the viewer knows and computes. Nothing here imports Qt."""
