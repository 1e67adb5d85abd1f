"""Type aliases shared by every layer."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Values: TypeAlias = NDArray[Any]
Seed: TypeAlias = int | np.random.SeedSequence | np.random.Generator | None
Size: TypeAlias = int | Sequence[int] | None
