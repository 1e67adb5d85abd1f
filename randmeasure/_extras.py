"""Optional dependencies."""

import importlib
from types import ModuleType


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that an extra installs, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        command = f'pip install ".[{extra}]"'
        raise ImportError(f"this needs {module}: in a clone of randmeasure, run {command}") from error
