"""The "adaptive" method: fits of many window lengths, each taking over where the samples support it."""
