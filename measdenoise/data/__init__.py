"""The values that all other packages pass to each other: settings, channels, results and verdicts."""
