"""Results and recordings as NeXus files, and as CSV.

`schema` says what a file holds, and `nexus` lays that out in HDF5. Results (`writing`) and recordings (`recording`)
differ only in how they create and fill the arrays. `reading` reads both.
"""
