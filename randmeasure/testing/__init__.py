"""Exact tools and laws for testing processes."""

import importlib
from types import ModuleType

from randmeasure.testing.checks import Check
from randmeasure.testing.enumeration import set_partitions, size_profiles

__all__ = ["Check", "set_partitions", "size_profiles"]


def __getattr__(name: str) -> ModuleType:
    if name == "strategies":  # needs Hypothesis
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
