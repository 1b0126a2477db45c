"""The built-in sources. Each is made from the part of its address after `://`, and `SourceOptions`."""
