"""The two methods of fitting clean samples under known noise."""
