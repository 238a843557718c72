"""`Options` as the `geoatf` and `geoatf-lab` commands show them."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import structlog
import typer

from geoatf.ingest.options import DateOrder, Options, Units

if TYPE_CHECKING:
    from geoatf.ingest.recording import Recording


def _option(help: str, metavar: str | None = None) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="Input")


UnitsOption = Annotated[Units | None, _option("m and m/s, or ft, kt and ft/min. For tables that leave it unclear.")]
DateOrderOption = Annotated[DateOrder | None, _option("For dates such as 01/02/2024.")]
BoxOption = Annotated[str | None, _option("Keep only what is in this box, in degrees.", "WEST,SOUTH,EAST,NORTH")]


@dataclass(frozen=True)
class Input(Options):
    since: Annotated[
        str | None, _option("Skip what is earlier: a date, Unix time, or +10m into the input.", "TIME")
    ] = None
    until: Annotated[str | None, _option("Stop at this time, written as for --since.", "TIME")] = None
    bbox: BoxOption = None
    clock_start: Annotated[str | None, _option("When Beast or AVR files begin. They have no date.", "TIME")] = None
    units: UnitsOption = None
    date_order: DateOrderOption = None

    def open(self, sources: Any, dropped: Counter[str]) -> "Recording":
        recording = super().open(sources, dropped)
        for why in recording.skipped:
            structlog.get_logger().warning("skipped", why=why[:300])
        return recording
