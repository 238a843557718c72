"""What counts as a conflict."""

from dataclasses import dataclass

from geoatf.conflicts.areas import Area
from geoatf.errors import GeoATFError
from geoatf.reports import address_of
from geoatf.units import STEP_S, STEPS

_RANGES = {
    "threshold": (0.01, 0.99),
    "en_route_nm": (0.1, 50),
    "terminal_nm": (0.1, 50),
    "vertical_ft": (100, 10_000),
    "look_ahead_s": (1, STEP_S * STEPS),
    "floor_ft": (-2_000, 60_000),
}


@dataclass(frozen=True)
class Rules:
    """In the units that separation minima are published in."""

    threshold: float = 0.25  # the least probability that raises a separation alert; its square does for collision
    en_route_nm: float = 5.0
    terminal_nm: float = 3.0  # when both aircraft are below FL100
    vertical_ft: float = 1000.0  # doubled above FL410
    look_ahead_s: float = 240.0
    floor_ft: float = 1000.0  # lower than this above the nearby airfield, only collision risk is checked
    ignore: tuple[Area, ...] = ()
    only: frozenset[str] = frozenset()  # addresses; if there are any, a pair must hold one of them
    collision: bool = True
    separation: bool = True

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            if not low <= getattr(self, name) <= high:
                raise GeoATFError(f"{name.replace('_', '-')} must be from {low} to {high}, not {getattr(self, name)}")
        for text in self.only:
            if address_of(text) < 0:
                raise GeoATFError(f"only takes an address of six hex digits, such as 4601f5 or ~00a001, not {text!r}")
