"""Observations as users have them, turned into one checked array."""

import numbers
import reprlib
from decimal import Decimal
from typing import Any

import numpy as np

from randmeasure._types import Floats


def as_observations(x: Any, name: str = "x") -> Floats:
    """A fresh (n, d) array of finite numbers. A vector is one column."""
    try:
        values = np.asarray(x)
    except ValueError:
        raise ValueError(f"{name} must have rows of equal length, got {reprlib.repr(x)}") from None
    if values.ndim not in (1, 2) or values.shape[1:] == (0,):
        raise ValueError(f"{name} must have shape (n,) or (n, d) with d ≥ 1, got shape {values.shape}")
    shape = (len(values), values.shape[1] if values.ndim == 2 else 1)

    def refuse(error: type[Exception], wrong: Any, entries: Any) -> None:
        if wrong.any():
            row, column = np.argwhere(wrong.reshape(shape))[0]
            label = repr(list(x.columns)[column]) if hasattr(x, "columns") else column
            entry = entries.reshape(shape).item(row, column)
            raise error(f"{name} must hold finite numbers, got {entry!r} in row {row}, column {label}")

    if values.dtype.kind not in "biuf":
        # NumPy turns a list with one word in it into all text, which would hide where the word is.
        values = values.astype(str) if values.dtype.kind in "mM" else np.asarray(x, dtype=object)
        is_number = np.vectorize(lambda entry: isinstance(entry, numbers.Real | np.bool_ | Decimal), [bool])
        refuse(TypeError, ~is_number(values), values)
    observations = np.array(values, dtype=np.float64, order="C").reshape(shape)
    if np.ma.isMaskedArray(x):
        observations[np.ma.getmaskarray(x).reshape(shape)] = np.nan
    refuse(ValueError, ~np.isfinite(observations), observations)
    return observations


def centre_and_spread(x: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation. A constant column has no spread of its own, and gets 1."""
    shifted = x - x[0]  # makes a constant column exactly zero, and spares the sums a large offset
    reach = np.abs(shifted).max(axis=0)
    extreme = (reach > 1e150) | ((reach > 0) & (reach < 1e-150))
    if extreme.any():
        column = extreme.argmax()
        raise ValueError(
            f"column {column} of x varies by {reach[column]:.3g}, whose square does not fit a float. "
            "Rescale it to between 1e-150 and 1e150."
        )
    return x[0] + shifted.mean(axis=0), np.where(reach > 0, shifted.std(axis=0), 1.0)


def require_one_column(x: Floats, likelihood: object) -> None:
    """Refuse multivariate data on behalf of a likelihood on the line."""
    if x.shape[1] != 1:
        raise ValueError(
            f"{type(likelihood).__name__} takes one column, but x has {x.shape[1]}. Use MultivariateNormal for several."
        )
