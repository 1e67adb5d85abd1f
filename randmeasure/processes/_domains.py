"""The joint domain of a concentration and a discount: 0 ≤ discount < 1 and concentration > −discount."""

from typing import Any

from randmeasure._parameters import Domain

NO_DISCOUNT = 1e-100  # any smaller discount is 0 to the precision of a float


def require_concentration_above_discount(concentration: float, discount: float) -> None:
    """Refuse a pair outside the domain."""
    if concentration <= -discount:
        raise ValueError(f"concentration must be above -discount = {-discount + 0.0}, got {concentration}")


def concentration_discount_domain(name: str, known: dict[str, Any]) -> Domain:
    """The domain of one of the two, given the other if it is known."""
    if name == "discount":
        concentration = known.get("concentration", 1.0)
        return Domain(max(0.0, -concentration), 1.0, includes_low=concentration > 0)
    discount = known.get("discount", 0.0)
    if discount < 0:
        raise ValueError(f"discount must be at least 0 for the concentration to vary continuously, got {discount}")
    return Domain(0.0 - discount)
