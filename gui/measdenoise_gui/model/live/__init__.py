"""What the live window keeps and shows."""
