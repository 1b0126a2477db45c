"""What every stage shares: the runner, where the samples of a block lie, and how windows are cut and blended."""
