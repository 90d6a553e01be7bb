"""Metrics as text for a terminal, and as CSV."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence

Metrics = dict[str, dict[str, float]]
"""Precision, recall and F under each protocol."""


def table(columns: Sequence[str], rows: Mapping[str, Iterable[float]]) -> str:
    width = max(map(len, rows))
    lines = [" " * width + "".join(f"{column:>11}" for column in columns)]
    lines += [name.ljust(width) + "".join(f"{v:11.3f}" for v in row) for name, row in rows.items()]
    return "\n".join(lines)


def metrics_table(metrics: Metrics) -> str:
    return table(("precision", "recall", "F"), {name: f.values() for name, f in metrics.items()})


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""

    def inert(cell: object) -> object:
        risky = isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@"))
        return f"'{cell}" if risky else cell

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(inert, row) for row in rows)
    return text.getvalue()
