"""Arrays only: windows, the noise model, blending and the stream."""
