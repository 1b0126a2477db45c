"""The noise model: one profile for each record, and a level that follows it along the record."""
