"""Names for the arrays that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# (rows, columns) grey, or (rows, columns, 3) in BGR order.
Image = NDArray[np.uint8]
Floats = NDArray[np.float32]
# Where OpenCV's or NumPy's stubs lose the element type.
Array = NDArray[Any]
