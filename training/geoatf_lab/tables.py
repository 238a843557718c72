"""The lab's tables, which are rounded in Markdown and exact in CSV."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Columns = dict[str, str]  # heading: the format of its numbers, or "" for text


def _cell(value: Any, form: str) -> str:
    if isinstance(value, str):
        return re.sub(r"([\\|<>\[\]`*_&])", r"\\\1", " ".join(value.split()))
    return "" if value != value else format(value, form)


def markdown(columns: Columns, rows: Iterable[Sequence[Any]]) -> str:
    """Text is escaped, and NaN is an empty cell."""
    forms = columns.values()
    body = ([_cell(*each) for each in zip(row, forms, strict=True)] for row in rows)
    lines = [list(columns), ["---:" if form else "---" for form in forms], *body]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


@dataclass(frozen=True)
class Table:
    name: str  # of its CSV file
    title: str
    note: str
    columns: Columns
    rows: Sequence[Sequence[Any]]

    def save(self, folder: Path) -> None:
        with (folder / f"{self.name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([self.columns, *([x if x == x else "" for x in row] for row in self.rows)])
