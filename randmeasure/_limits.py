"""Limits past which a request is refused before any work is done."""

import attrs


@attrs.define
class Limits:
    """The largest requests that the library accepts. Raise them on ``rm.limits``.

    Attributes
    ----------
    memory : float
        Bytes that one result may take. The default is 4 GiB.
    steps : float
        Elementary steps, of about a nanosecond each, that one exact law may take.
    stored_draws : float
        Bytes that the labels of a fit may take before they are thinned. The default is 512 MiB.

    Examples
    --------
    >>> rm.limits.memory / 2**30
    4.0
    """

    memory: float = attrs.field(default=4 * 2**30, converter=float, validator=attrs.validators.gt(0))
    steps: float = attrs.field(default=1e11, converter=float, validator=attrs.validators.gt(0))
    stored_draws: float = attrs.field(default=2**29, converter=float, validator=attrs.validators.gt(0))


limits = Limits()


class LimitError(ValueError):
    """A request would pass one of ``rm.limits``.

    Examples
    --------
    >>> try:
    ...     rm.DirichletProcess(1.0).sample_partition(10**12)
    ... except rm.LimitError:
    ...     print("refused")
    refused
    """


def require_memory(num_bytes: float, request: str, advice: str = "") -> None:
    """Refuse `request` if it needs more than ``limits.memory``."""
    if num_bytes > limits.memory:
        raise LimitError(
            f"{request} needs {num_bytes / 2**30:.3g} GiB, over the limit of {limits.memory / 2**30:.3g} GiB "
            f"(rm.limits.memory). {advice}".rstrip()
        )


def require_steps(steps: float, request: str, advice: str = "") -> None:
    """Refuse `request` if it needs more than ``limits.steps``."""
    if steps > limits.steps:
        raise LimitError(
            f"{request} needs {steps:.3g} steps, over the limit of {limits.steps:.3g} "
            f"(rm.limits.steps). {advice}".rstrip()
        )
