"""The alert service's options, which `geoatf alerts` and `geoatf demo` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from geoatf.conflicts.areas import read_areas
from geoatf.conflicts.rules import Rules

if TYPE_CHECKING:
    from geoatf.conflicts.zones import Zone


def _option(help: str, metavar: str | None = None) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="Alerts")


@dataclass(frozen=True)
class AlertSettings:
    threshold: Annotated[float, _option("Least probability that raises an alert.")] = Rules.threshold
    en_route_nm: Annotated[float, _option("Horizontal minimum.")] = Rules.en_route_nm
    terminal_nm: Annotated[float, _option("Horizontal minimum when both are below FL100.")] = Rules.terminal_nm
    vertical_ft: Annotated[float, _option("Vertical minimum. It doubles above FL410.")] = Rules.vertical_ft
    look_ahead_s: Annotated[float, _option("How far ahead to look, up to 240.")] = Rules.look_ahead_s
    floor_ft: Annotated[float, _option("Below this height, only collision risk is checked.")] = Rules.floor_ft
    ignore: Annotated[Path | None, _option("GeoJSON areas in which nothing is a conflict.", "FILE")] = None
    only: Annotated[
        list[str] | None, _option("Keep the alerts of this vehicle. Repeat it, or use commas.", "ADDRESS")
    ] = None
    zones: Annotated[Path | None, _option("GeoJSON zones: say who will enter which.", "FILE")] = None
    webhook: Annotated[str | None, _option("POST here when an alert begins, changes level or ends.", "URL")] = None

    def rules(self) -> Rules:
        return Rules(
            threshold=self.threshold,
            en_route_nm=self.en_route_nm,
            terminal_nm=self.terminal_nm,
            vertical_ft=self.vertical_ft,
            look_ahead_s=self.look_ahead_s,
            floor_ft=self.floor_ft,
            ignore=read_areas(self.ignore) if self.ignore else (),
            only=frozenset(address.strip().lower() for given in self.only or () for address in given.split(",")),
        )

    def read_zones(self) -> "list[Zone]":
        from geoatf.conflicts.zones import read_zones

        return read_zones(self.zones) if self.zones else []
