"""Tables as text and as HTML. The first `text_columns` are aligned to the left, and the others to the right."""

import html
from collections.abc import Iterator, Sequence


def text_table(header: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int) -> Iterator[str]:
    """The table's lines."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for cells in (header, ["-" * width for width in widths], *rows):
        padded = (cell.ljust(widths[i]) if i < text_columns else cell.rjust(widths[i]) for i, cell in enumerate(cells))
        yield "  ".join(padded).rstrip()


def html_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int) -> str:
    """The table, with its text escaped."""

    def line(cells: Sequence[str], tag: str) -> str:
        sides = ("left" if i < text_columns else "right" for i in range(len(cells)))
        inner = (f'<{tag} style="text-align:{s}">{html.escape(c)}</{tag}>' for c, s in zip(cells, sides, strict=True))
        return f"<tr>{''.join(inner)}</tr>"

    return (
        f"<table><caption>{html.escape(title)}</caption><thead>{line(header, 'th')}</thead>"
        f"<tbody>{''.join(line(cells, 'td') for cells in rows)}</tbody></table>"
    )


def html_notes(notes: Sequence[str], verdict: str) -> str:
    """The paragraphs that follow the tables."""
    return "".join(f"<p>{html.escape(note)}</p>" for note in notes) + f"<p><strong>{html.escape(verdict)}</strong></p>"
