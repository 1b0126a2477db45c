"""The watches that raise and clear alarms, one for each kind."""
