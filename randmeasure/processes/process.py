"""The root of the hierarchy."""

import abc
import math
from typing import TypeAlias

from randmeasure._arguments import as_shape
from randmeasure._limits import require_memory
from randmeasure._types import Size
from randmeasure.representations import DEFAULTS, Representation, as_representation

Route: TypeAlias = Representation | str | None

_FASTEST_FIRST = {
    "partition": ("urn", "stick_breaking", "finite_partition"),
    "counts": ("finite_partition", "urn", "stick_breaking"),
    "masses": ("finite_partition", "stick_breaking", "urn"),
    "measure": ("stick_breaking",),
}


class Process(abc.ABC):  # noqa: B024
    """Anything that can be drawn through interchangeable representations.

    Every ``sample_*`` method takes `representation`: a `Representation`, the name of one, or None for the fastest
    exact one.

    Examples
    --------
    >>> rm.PitmanYorProcess(1.0, 0.5).representations
    ('urn', 'stick_breaking', 'finite_partition')
    """

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in vars(self).items() if k[0] != '_')})"

    @property
    def representations(self) -> tuple[str, ...]:
        """The names of the built-in representations that this process supports."""
        return tuple(name for name, route in DEFAULTS.items() if self._admits(route))

    def _admits(self, route: Representation) -> bool:
        return route.supports(self)

    def _route(self, representation: Route, query: str) -> Representation:
        """The representation to run for a query."""
        if representation is not None:
            representation = as_representation(representation)
            if self._admits(representation) and representation.answers(query):
                return representation
        able = [DEFAULTS[name] for name in _FASTEST_FIRST[query] if self._admits(DEFAULTS[name])]
        if not able:
            raise NotImplementedError(
                f"no representation gives the {query} of {type(self).__name__}: "
                "subclass StickBreakingProcess and define stick_parameters"
            )
        if representation is not None:
            raise ValueError(
                f"representation {representation.name!r} does not give the {query} of {type(self).__name__}; "
                f"use one of {tuple(route.name for route in able)}"
            )
        exact = (route for route in able if query != "measure" and route.error(self, query) == 0)
        return next(exact, able[0])


def plan_draws(size: Size, entries: float, what: str) -> tuple[tuple[int, ...], int]:
    """The leading shape and the number of draws, each of `entries` numbers, or an error if they would not fit."""
    shape = as_shape(size)
    count = math.prod(shape)
    require_memory(8.0 * count * max(entries, 1), f"size={size} with {entries:.3g} {what} a draw")
    return shape, count
