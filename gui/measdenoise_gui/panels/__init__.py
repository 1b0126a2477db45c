"""The panels and dialogs around the plots."""
