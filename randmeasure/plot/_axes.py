"""What every plot shares."""

try:
    from matplotlib import pyplot
except ImportError as error:
    raise ImportError('plots need matplotlib: install the extra with pip install "randmeasure[plot]"') from error

from matplotlib.axes import Axes

__all__ = ["Axes", "axes_or_new", "literal"]


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (6.4, 4.0)) -> Axes:
    """The given Axes, or those of a new figure."""
    return pyplot.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def literal(text: object) -> str:
    """Users' text, with its dollar signs kept from being read as mathematics."""
    return str(text).replace("$", r"\$")
