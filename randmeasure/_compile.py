"""The one place that configures Numba."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Fused multiply-add is the only liberty taken: the other fastmath flags assume away NaN and infinity.
_INLINE = {"error_model": "numpy", "forceinline": True, "fastmath": {"contract"}}


@functools.cache
def _source_digest() -> str:
    """Digest of everything that a kernel can call: the files that import from the compiler, and likelihoods."""
    sources = {path: path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))}
    used = (text for path, text in sources.items() if b"_compile" in text or path.parent.name == "likelihoods")
    return hashlib.sha256(b"".join(used)).hexdigest()[:12]


def _keyed_by_source(function: Function) -> Function:
    # Numba names its cache files by __qualname__, and would not notice an edit to a callee in another file.
    function.__qualname__ += f"_{_source_digest()}"
    return function


def compiled(function: Function) -> Function:
    """Compile on first call and cache on disk. Division by zero gives inf or NaN, as in NumPy."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(_keyed_by_source(function)))


def inlined(function: Function) -> Function:
    """Compile a scalar function into its callers, so that their loops can still be vectorized."""
    return cast(Function, numba.njit(**_INLINE)(function))


def any_order(function: Function) -> Function:
    """The same for a sum whose terms may be added in any order, which lets it use vector registers."""
    return cast(Function, numba.njit(**(_INLINE | {"fastmath": {"contract", "reassoc"}}))(function))


def inlined_method(function: Function) -> Function:
    """The same for a function that Python never calls in its compiled form."""
    return cast(Function, numba.njit(**_INLINE, no_cpython_wrapper=True, no_cfunc_wrapper=True)(function))


def entry_point(function: Function, on_disk: bool) -> Function:
    """Compile a function that Python calls and other compiled code does not."""
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(**options, cache=on_disk)(_keyed_by_source(function) if on_disk else function))
