"""Short names for the array types used throughout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]  # in single or double precision
Doubles = Floats  # always double; numpy's annotations lose the precision too often for a checker to hold it
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Marks = NDArray[np.uint8]  # `Flag` bits, and the engine's own
Precision = type[Any]  # numpy.float32 or numpy.float64
Real = Any  # a number in a compiled loop, which keeps the precision of the arrays that it meets
Record = Any  # one entry of a structured array
