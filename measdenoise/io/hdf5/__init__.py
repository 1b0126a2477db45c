"""Finding, reading and writing channels. The only package that imports h5py."""
