"""Flow memory files traffic by place: a band of speed, a cell of the Earth and a sector of course."""

from math import cos, floor, pi, radians

from geoatf.compiled import helper
from geoatf.geodesy import RADIUS_M

SECTORS = 8
# Circuits, terminal areas and cruise each have cells that suit their turns, and cannot crowd each other out.
CELLS_M = (3_000.0, 12_000.0, 16_000.0)
_BAND_TOPS_MPS = (62.0, 175.0)
OVERLAP = 1.2  # a pass within this factor of a band's edge is filed on both sides of it


@helper
def band_of(speed_mps: float) -> int:
    return int(speed_mps > _BAND_TOPS_MPS[0]) + int(speed_mps > _BAND_TOPS_MPS[1])


@helper
def cell_of(band: int, lat: float, lon: float, north: float, east: float) -> int:
    """The key of the cell that lies so many cells north and east of a point. Rows near a pole have fewer cells."""
    cell_rad = CELLS_M[band] / RADIUS_M
    row = floor(radians(lat + 90) / cell_rad + north)
    columns = max(floor(2 * pi * cos((row + 0.5) * cell_rad - pi / 2) / cell_rad), 1)
    column = floor((lon + 180) / 360 * columns + east) % columns
    return (band << 16 | row + 1) << 16 | column


@helper
def place_key(cell: int, sector: int) -> int:
    return cell * SECTORS + sector % SECTORS


@helper
def flight_key(cell: int, callsign: int) -> int:
    """For the passes of one callsign through a cell. The product wraps round, and mixes the two."""
    return callsign * 0x2545F4914F6CDD1D + cell
