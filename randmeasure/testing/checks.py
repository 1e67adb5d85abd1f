"""Named checks, and how a list of them is run."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import attrs

from randmeasure._limits import LimitError


def _as_assertion(run: Callable[[], None], case: str) -> None:
    """The library's own refusals of a definition are broken laws too."""
    try:
        run()
    except LimitError:
        raise
    except (AssertionError, ValueError, NotImplementedError) as error:
        raise AssertionError(f"{case}{error}") from error


@attrs.frozen(repr=False)
class Check:
    """One law, bound to one object. Calling it raises AssertionError if the law is broken.

    Examples
    --------
    >>> rm.testing.Check("one_is_one", lambda: None)
    one_is_one
    """

    name: str
    run: Callable[[], None]

    def __call__(self) -> None:
        _as_assertion(self.run, "")

    def __repr__(self) -> str:
        return self.name


def on_cases(law: Callable[..., None], subject: Any, cases: Sequence[dict[str, Any]] = ({},)) -> Check:
    """A check of ``law(subject, **case)``, which stops at the first case that fails: list the smallest first."""

    def run() -> None:
        for case in cases:
            shown = "".join(f"{name}={value}, " for name, value in case.items())
            _as_assertion(functools.partial(law, subject, **case), shown and f"at {shown}")

    return Check(law.__name__, run)


def run_checks(subject: Any, checks: Iterable[Check]) -> None:
    """Run every check, and raise one AssertionError that names the laws that `subject` breaks."""
    failures = []
    for check in checks:
        try:
            check()
        except AssertionError as error:
            failures.append(f"{check.name}: {error}")
    if failures:
        raise AssertionError(f"{subject!r} breaks {len(failures)} law(s):\n- " + "\n- ".join(failures))
