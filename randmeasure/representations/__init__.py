"""Interchangeable constructions. They see a process only through the small protocols in their own files."""

from randmeasure.representations.finite_partition import FinitePartition
from randmeasure.representations.representation import Representation
from randmeasure.representations.stick_breaking import StickBreaking
from randmeasure.representations.urn import Urn

DEFAULTS: dict[str, Representation] = {route.name: route for route in (Urn(), StickBreaking(), FinitePartition())}


def as_representation(representation: object) -> Representation:
    """A representation, or the default that a name stands for."""
    if isinstance(representation, Representation):
        return representation
    if isinstance(representation, str) and representation in DEFAULTS:
        return DEFAULTS[representation]
    error = ValueError if isinstance(representation, str) else TypeError
    raise error(f"representation must be a Representation or one of {tuple(DEFAULTS)}, got {representation!r}")


__all__ = ["DEFAULTS", "FinitePartition", "Representation", "StickBreaking", "Urn", "as_representation"]
