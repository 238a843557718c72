"""Writes `report.md`, its figures, and each table as CSV."""

from collections.abc import Callable
from pathlib import Path

from matplotlib.figure import Figure

from geoatf_lab.study import error_tables, figures, setup_tables
from geoatf_lab.study.run import Results
from geoatf_lab.tables import Table, markdown

_FLIGHT = (
    "## One whole flight (Figure 4)\n\nThe test flight that has the most of its scarcest phase. Errors are means over "
    "the 240 s of each forecast, smoothed over five forecasts."
)
_EXAMPLES = "## Example forecasts (Figure 6)\n\nIn each kind of motion, the window where GeoATF's error is the median."


def write(results: Results, home: Path) -> Path:
    for name in ("csv", "figures"):
        (home / name).mkdir(parents=True, exist_ok=True)

    def section(build: Callable[[Results], Table], shown: bool = True) -> str:
        table = build(results)
        table.save(home / "csv")
        text = f"## {table.title}\n\n{table.note}"
        if table.rows:
            text += f" ([CSV](csv/{table.name}.csv))" + (f"\n\n{markdown(table.columns, table.rows)}" if shown else "")
        return text

    def picture(draw: Callable[[Figure, Results], None], size_in: tuple[float, float] = (11, 5)) -> str:
        figure, path = Figure(figsize=size_in, layout="constrained"), f"figures/{draw.__name__}.png"
        draw(figure, results)
        for axes in figure.axes:
            axes.grid(alpha=0.25)
            axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(home / path, dpi=110)
        return f"![{draw.__name__}]({path})"

    sections = [
        "# GeoATF and its baselines\n\nNumbers in brackets name the paper's tables and figures.",
        section(error_tables.headline),
        section(error_tables.by_step, shown=False),
        picture(figures.steps),
        *map(section, (setup_tables.data, setup_tables.training, error_tables.significance, error_tables.sampling)),
        *map(section, (error_tables.by_phase, error_tables.unseen, error_tables.faults, setup_tables.footprints)),
        _FLIGHT,
        picture(figures.flight),
        section(error_tables.gate, shown=False),
        picture(figures.gate, (6.5, 3.6)),
        _EXAMPLES,
        picture(figures.examples),
        section(error_tables.coordinates),
    ]
    path = home / "report.md"
    path.write_text("\n\n".join(sections) + "\n", encoding="utf-8")
    return path
