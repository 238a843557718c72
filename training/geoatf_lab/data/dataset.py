"""Training examples, made by the code that serves: the same tracker, windows and flow memory."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from geoatf import geodesy
from geoatf.errors import GeoATFError
from geoatf.forecaster import MAX_AIRCRAFT
from geoatf.messages import Samples
from geoatf.models.network import Inputs, Network
from geoatf.models.preparer import Preparer
from geoatf.reports import Reports
from geoatf.scoring import truth
from geoatf.tracking.tracker import Tracker
from geoatf.tracking.trails import samples
from geoatf.units import Floats, Ints, Mask
from geoatf_lab.data import procedures, recordings
from geoatf_lab.data.complete import complete
from geoatf_lab.data.degrade import degrade
from geoatf_lab.data.recordings import Part, Recording

if TYPE_CHECKING:
    from geoatf.memory.flow import FlowMemory

_CHUNK_TRAILS = 4096
_MADE_UP_SHARE = 0.05
_LAP_MARGIN_MS = 600_000
_COPIED_WINDOWS = 60_000  # a recording gets degraded copies up to about this many windows


@dataclass(frozen=True)
class Examples:
    inputs: Inputs
    anchor: Floats  # [n, (lat, lon, alt_m)]
    truth_m: Floats  # [n, 16, (east_m, north_m, up_m)]
    known: Mask  # [n, 16]
    landed: Mask  # [n, 16]
    reckoned_mps: Floats  # [n, 3]: dead reckoning's velocity
    height_m: Floats  # [n], above the nearest airfield
    recording: Ints
    copy: Ints  # 0 for the recording as it is, or which degraded copy of it
    flight: Ints  # within its recording
    part: Ints

    def __len__(self) -> int:
        return len(self.anchor)

    def _columns(self) -> list[NDArray[Any]]:
        return [*self.inputs, *(getattr(self, field.name) for field in fields(self)[1:])]

    def _rebuilt(self, columns: list[NDArray[Any]]) -> Self:
        return type(self)(tuple(columns[: len(self.inputs)]), *columns[len(self.inputs) :])

    def __getitem__(self, rows: Ints | Mask | slice) -> Self:
        return self._rebuilt([column[rows] for column in self._columns()])

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        """Empties `parts` as it goes, so that the examples are never held twice."""
        end = sum(map(len, parts))
        whole = parts[0]._rebuilt([np.empty((end, *column.shape[1:]), column.dtype) for column in parts[0]._columns()])
        while parts:
            part = parts.pop()
            for into, column in zip(whole._columns(), part._columns(), strict=True):
                into[end - len(part) : end] = column
            end -= len(part)
        return whole


def _run_a_lap_before(memory: "FlowMemory", lap: Samples) -> None:
    """Fill memory with the same traffic a lap earlier, so that a recording's first flights teach as much as its last.

    Memory then reaches back a little less than a lap, so no flight meets itself.
    """
    span_ms = int(np.ptp(lap["time_ms"]))
    lap["time_ms"] -= span_ms + _LAP_MARGIN_MS
    memory.remember(lap)
    memory.max_age_s = min(memory.max_age_s, span_ms / 1000)


def examples(
    network: Network, reports: Reports, flight: Ints, part: Ints, recording: int = 0, copy: int = 0
) -> list[Examples]:
    """One example for each window that the network would be served and whose next step is known."""
    trails = Tracker(Counter(), MAX_AIRCRAFT).track(reports)
    future = truth.follow(trails, reports)
    preparer, chunks = Preparer(network), []
    if copy and preparer.memory is not None and len(trails):
        _run_a_lap_before(preparer.memory, samples(trails))
    for first in range(0, len(trails), _CHUNK_TRAILS):
        chunk = trails[first : first + _CHUNK_TRAILS]
        windows, served, inputs, _ = preparer.prepare(chunk)
        rows = first + np.flatnonzero(chunk["ready"])[served]
        anchor, reports_rows = windows.anchor[served], trails["row"][rows]
        made = Examples(
            inputs=inputs,
            anchor=anchor,
            truth_m=geodesy.to_chart(anchor[:, None], future.points[rows]).astype(np.float32),
            known=future.known[rows],
            landed=future.landed[rows],
            reckoned_mps=windows.velocity_mps[served],
            height_m=anchor[:, 2] - windows.field_alt_m[served],
            recording=np.full(len(rows), recording),
            copy=np.full(len(rows), copy),
            flight=flight[reports_rows],
            part=part[reports_rows],
        )
        chunks.append(made[made.known[:, 0] & (made.part != Part.UNUSED)])
    # Large arrays go back to the system when they are freed, and many small ones do not.
    return chunks and [Examples.join(chunks)]


def build(network: Network, sources: Sequence[Recording], seed: int, copies: int = 0) -> Examples:
    """The training and validation examples of all the recordings. With copies come made-up routes too."""
    chunks = []
    for index, recording in enumerate(sources):
        flight, part = recordings.flights(recording, seed)
        early = part != Part.TEST
        reports, flight, part = recording.reports.compress(early), flight[early], part[early]
        plain = examples(network, reports, flight, part, index)
        chunks += plain
        size = sum(map(len, plain))
        for copy in range(1, 1 + (size and min(copies, 1 + _COPIED_WINDOWS // size))):
            changed, rows = degrade(complete(reports, flight), flight, np.random.default_rng([seed, index, copy]))
            chunks += examples(network, changed, flight[rows], part[rows], index, copy)
    for wanted in (Part.TRAIN, Part.VALIDATION):
        if not any((chunk.part == wanted).any() for chunk in chunks):
            raise GeoATFError(
                f"the recordings hold no {wanted.name.lower()} window: training needs at least two flights "
                "of five minutes that end before the test part"
            )
    if copies:
        routes = min(_MADE_UP_SHARE * sum(map(len, chunks)), _COPIED_WINDOWS) / procedures.WINDOWS_A_ROUTE
        reports = procedures.procedures(math.ceil(routes), seed)
        flight = reports["address"].astype(np.int64)
        for made, rows in ((reports, np.arange(len(reports))), degrade(reports, flight, np.random.default_rng(seed))):
            chunks += examples(network, made, flight[rows], np.full(len(made), Part.TRAIN), len(sources))
    return Examples.join(chunks)
