"""Vector loops and their compilation. Nothing outside this folder touches numba's internals."""
