"""Named checks, and how a list of them is run."""

from collections.abc import Callable, Iterable
from typing import Any

import attrs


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
        self.run()

    def __repr__(self) -> str:
        return self.name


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
