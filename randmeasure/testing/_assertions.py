"""How exact identities are judged."""

from typing import Any

import numpy as np

from randmeasure.processes import StickBreakingProcess


def assert_equal(found: Any, expected: Any, subject: Any = None, rtol: float = 1e-8) -> None:
    """Require agreement but for rounding and quadrature."""
    levels = getattr(subject, "levels", [subject])
    if any(getattr(type(level), "log_eppf", None) is StickBreakingProcess.log_eppf for level in levels):
        rtol = 1e-5  # an EPPF summed over sticks
    if np.shape(found) != np.shape(expected) or not np.allclose(found, expected, rtol=rtol, atol=1e-300):
        with np.printoptions(precision=10):
            raise AssertionError(f"found {np.asarray(found)}, expected {np.asarray(expected)}")
