"""The one place that configures Numba."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


@functools.cache
def _source_digest() -> str:
    """Digest of every file that imports this module, and so of everything that a kernel can call."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    return hashlib.sha256(b"".join(text for text in sources if b"_compile" in text)).hexdigest()[:12]


def _keyed_by_source(function: Function) -> Function:
    # Numba names its cache files by __qualname__, and would not notice an edit to a callee in another file.
    function.__qualname__ += f"_{_source_digest()}"
    return function


def compiled(function: Function) -> Function:
    """Compile on first call and cache on disk. Division by zero gives inf or NaN, as in NumPy."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(_keyed_by_source(function)))
