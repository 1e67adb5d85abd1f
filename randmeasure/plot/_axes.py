"""What every plot shares."""

from collections.abc import Mapping
from typing import Any

from randmeasure._extras import import_extra

pyplot = import_extra("matplotlib.pyplot", "plot")

from matplotlib.axes import Axes  # noqa: E402

__all__ = ["Axes", "axes_or_new", "labelled", "literal", "pyplot"]


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (6.4, 4.0)) -> Axes:
    """The given Axes, or those of a new figure."""
    return pyplot.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def literal(text: object) -> str:
    """Users' text, with its dollar signs kept from being read as mathematics."""
    return str(text).replace("$", r"\$")


def labelled(items: Any, kind: Any, name: str) -> list[tuple[str | None, Any]]:
    """One object, a list of them or a dict, as pairs of a legend entry and an object."""
    if isinstance(items, Mapping):
        pairs: list[tuple[str | None, Any]] = [(literal(key), item) for key, item in items.items()]
    else:
        pairs = [(None, item) for item in (items if isinstance(items, list | tuple) else [items])]
    for _, item in pairs:
        if not isinstance(item, kind):
            raise TypeError(
                f"{name} must be one {getattr(kind, '__name__', 'drawn measure')}, a list or a dict, got {item!r}"
            )
    return pairs
