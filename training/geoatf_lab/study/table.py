"""A table of the report, which is rounded in Markdown and exact in CSV."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


def _cell(value: Any, form: str) -> str:
    if isinstance(value, str):
        return re.sub(r"([\\|<>\[\]`*_&])", r"\\\1", " ".join(value.split()))
    return "" if value != value else format(value, form)


@dataclass(frozen=True)
class Table:
    name: str  # of its CSV file
    title: str
    note: str
    columns: dict[str, str]  # heading: the format of its numbers, or "" for text
    rows: Sequence[Sequence[Any]]  # NaN is an empty cell

    def markdown(self) -> str:
        forms = self.columns.values()
        body = ([_cell(*each) for each in zip(row, forms, strict=True)] for row in self.rows)
        lines = [list(self.columns), ["---:" if form else "---" for form in forms], *body]
        return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)

    def save(self, folder: Path) -> None:
        with (folder / f"{self.name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([self.columns, *([x if x == x else "" for x in row] for row in self.rows)])
