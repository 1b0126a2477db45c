"""Timestamps: where they break, whether to believe them, and moving samples onto an even grid."""
