"""The result of `compare`, as text and as HTML."""

import importlib
from typing import Any

import attrs

from randmeasure._tables import html_notes, html_table, text_table


@attrs.frozen
class Row:
    """One statistic through one representation.

    Attributes
    ----------
    exact, estimate, standard_error : float
        The exact mean, the mean over the draws, and its Monte Carlo error.
    truncation_error : float
        A bound on the bias that the representation's tolerance allows; 0 for an exact route.
    margin : float
        The largest gap between `estimate` and `exact` that chance and truncation explain.
    seconds : float
        The time that one draw took.
    """

    process: str
    query: str
    statistic: str
    representation: str
    exact: float
    estimate: float
    standard_error: float
    truncation_error: float
    margin: float
    seconds: float

    @property
    def consistent(self) -> bool:
        """Whether the estimate is within the margin."""
        return abs(self.estimate - self.exact) <= self.margin


_HEADER = ("query", "statistic", "representation", "exact", "estimate", "MC error", "truncation", "time a draw", "")
_TEXT_COLUMNS = 3


def _duration(seconds: float) -> str:
    unit, scale = next(
        (u, s) for u, s in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9), ("ns", 0)) if seconds >= s
    )
    return f"{seconds / (scale or 1e-9):.3g} {unit}"


@attrs.frozen(repr=False)
class Comparison:
    """Estimates beside exact values. It prints as a table, in a terminal and in a notebook.

    Attributes
    ----------
    rows : tuple of Row
    notes : tuple of str
        The sets used, and any route that was left out, with the reason.
    false_alarm_rate : float
        The chance, at most, that right representations are called inconsistent.

    Examples
    --------
    >>> report = rm.compare(rm.DirichletProcess(2.0), ["urn"], draws=500, rng=0)
    >>> report.consistent, report.rows[0].statistic
    (True, 'E K_10')
    """

    rows: tuple[Row, ...]
    notes: tuple[str, ...]
    false_alarm_rate: float

    @property
    def consistent(self) -> bool:
        """Whether every estimate agrees with its exact value."""
        return all(row.consistent for row in self.rows)

    def plot(self, ax: Any = None) -> Any:
        """Draw each gap as a share of its margin, and return the Axes; see `randmeasure.plot.comparison`."""
        return importlib.import_module("randmeasure.plot").comparison(self, ax=ax)

    def _verdict(self) -> str:
        failed, count = sum(not row.consistent for row in self.rows), len(self.rows)
        found = (
            f"INCONSISTENT: {failed} of {count} estimates are off"
            if failed
            else f"Consistent: all {count} estimates agree"
        )
        return f"{found}, at an overall false-alarm rate of {self.false_alarm_rate:g}."

    def _tables(self) -> dict[str, list[tuple[str, ...]]]:
        """For each process, its rows as text, with repeated entries left blank."""
        tables: dict[str, list[tuple[str, ...]]] = {}
        previous = None
        for row in self.rows:
            same_query = previous is not None and (previous.process, previous.query) == (row.process, row.query)
            same_statistic = previous is not None and same_query and previous.statistic == row.statistic
            tables.setdefault(row.process, []).append(
                (
                    "" if same_query else row.query,
                    "" if same_statistic else row.statistic,
                    row.representation,
                    "" if same_statistic else f"{row.exact:.5g}",
                    f"{row.estimate:.5g}",
                    f"{row.standard_error:.2g}",
                    f"{row.truncation_error:.2g}" if row.truncation_error else "none",
                    _duration(row.seconds),
                    "ok" if row.consistent else "OFF",
                )
            )
            previous = row
        return tables

    def __repr__(self) -> str:
        lines = []
        for title, rows in self._tables().items():
            lines += [title, "", *text_table(_HEADER, rows, _TEXT_COLUMNS), ""]
        return "\n".join([*lines, *self.notes, self._verdict()])

    def _repr_html_(self) -> str:
        tables = (html_table(title, _HEADER, rows, _TEXT_COLUMNS) for title, rows in self._tables().items())
        return "".join(tables) + html_notes(self.notes, self._verdict())
