"""What a live source gives."""

from collections.abc import AsyncGenerator, Callable
from typing import NamedTuple

from geoatf.errors import GeoATFError
from geoatf.reports import Reports


class MistakeError(GeoATFError):
    """Trying again cannot help, even if the source has worked before."""


class Piece(NamedTuple):
    reports: Reports
    stored: Callable[[], None] | None = None  # called once these reports are safely passed on


class Source(NamedTuple):
    name: str
    connect: Callable[[], AsyncGenerator[Piece, None]]  # one connection, which may fail or end
