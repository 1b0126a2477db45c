"""From file to file: choosing channels, streaming them through the engine, and publishing the result."""
