"""Array types and small array helpers."""

from __future__ import annotations

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Mask = NDArray[np.int8]
Observation = NDArray[np.float32]

TIE = 1e-9
"""Values this close count as equal."""

_Scalar = TypeVar("_Scalar", bound=np.generic)


def frozen(array: NDArray[_Scalar]) -> NDArray[_Scalar]:
    """The same array, read-only, so that it is safe to share."""
    array.flags.writeable = False
    return array


def first_best(values: Floats) -> int:
    """The first index whose value ties with the highest."""
    return int((values >= values.max() - TIE).argmax())
