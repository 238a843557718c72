"""Makes training examples with the code that serves: the same tracker, windows and flow memory."""

import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from geoatf import geodesy
from geoatf.errors import GeoATFError
from geoatf.forecaster import MAX_AIRCRAFT
from geoatf.messages import Samples
from geoatf.models.network import Network
from geoatf.models.preparer import Preparer
from geoatf.reports import Reports
from geoatf.rows import as_rows
from geoatf.scoring import truth
from geoatf.tracking.tracker import Tracker
from geoatf.tracking.trails import TRAIL, Trails, samples
from geoatf.units import STEP_S, Ints
from geoatf_lab.data import procedures, recordings
from geoatf_lab.data.complete import complete
from geoatf_lab.data.degrade import degrade
from geoatf_lab.data.examples import Examples as Examples
from geoatf_lab.data.examples import map_file, scratch
from geoatf_lab.data.recordings import Part, Recording

if TYPE_CHECKING:
    from geoatf.memory.flow import FlowMemory

_CHUNK_REPORTS, _CHUNK_TRAILS = 50_000, 4096
_MADE_UP_SHARE = 0.05
_LAP_MARGIN_MS = 600_000
_COPIED_WINDOWS = 60_000  # a recording gets degraded copies up to about this many windows
_MOST_COPIED_WINDOWS = 500_000  # and one as large as this has variety enough without
_REPORTS_WORTH_PROCESSES = 500_000


class _Job(NamedTuple):
    """One recording, or one degraded copy of it, with each report's flight and `Part`."""

    reports: Reports
    flight: Ints
    part: Ints
    recording: int
    copy: int = 0


def _run_a_lap_before(memory: "FlowMemory", lap: Samples) -> None:
    """Fill memory with the same traffic a lap earlier, so that a recording's first flights teach as much as its last.

    Memory then reaches back a little less than a lap, so no flight meets its own next ten minutes.
    """
    span_ms = int(np.ptp(lap["time_ms"]))
    lap["time_ms"] -= span_ms + _LAP_MARGIN_MS
    memory.remember(lap)
    memory.max_age_s = min(memory.max_age_s, span_ms / 1000)


def _track(reports: Reports, path: Path) -> Trails:
    tracker = Tracker(Counter(), MAX_AIRCRAFT)
    with path.open("wb") as file:
        for first in range(0, len(reports), _CHUNK_REPORTS):
            trails = tracker.track(reports[first : first + _CHUNK_REPORTS])
            trails["row"] += first
            file.write(trails.tobytes())
    return Trails(as_rows(map_file(path, np.empty(0, TRAIL))))


def _examples(network: Network, job: _Job, trails: Trails) -> Iterator[Examples]:
    """One example for each window that the network would be served and whose next step is known."""
    future, preparer = truth.follow(trails, job.reports), Preparer(network)
    if job.copy and preparer.memory is not None and trails["sound"].any():
        _run_a_lap_before(preparer.memory, samples(trails).compress(trails["sound"]))
    for first in range(0, max(len(trails), 1), _CHUNK_TRAILS):
        chunk = trails[first : first + _CHUNK_TRAILS]
        windows, served, inputs = preparer.prepare(chunk)
        rows = first + np.flatnonzero(chunk["ready"])[served]
        anchor, reports_rows = windows.anchor[served], trails["row"][rows]
        made = Examples(
            inputs=inputs,
            anchor=anchor,
            truth_m=geodesy.to_chart(anchor[:, None], future.points[rows]).astype(np.float32),
            known=future.known[rows],
            landed=future.landed[rows],
            reckoned_mps=windows.velocity_mps[served],
            height_m=windows.height_m[served],
            recording=np.full(len(rows), job.recording),
            copy=np.full(len(rows), job.copy),
            flight=job.flight[reports_rows],
            part=job.part[reports_rows],
        )
        yield made[made.known[:, 0] & (made.part != Part.UNUSED)]


def _write(network: Network, job: _Job, seed: int, folder: Path) -> Examples:
    """Writes a job's examples into a folder, and gives none of them, to show their form."""
    if job.copy:
        rng = np.random.default_rng([seed, job.recording, job.copy])
        reports, rows = degrade(complete(job.reports, job.flight), job.flight, rng)
        job = job._replace(reports=reports, flight=job.flight[rows], part=job.part[rows])
    folder.mkdir()
    for made in _examples(network, job, _track(job.reports, folder / "trails")):
        made.append_to(folder)
    (folder / "trails").unlink()
    return made[:0]


def _count_windows(job: _Job) -> int:
    """Roughly how many a job will give: the steps in which each of its flights was heard."""
    return len(np.unique(job.flight << 32 | job.reports["time_ms"] // (1000 * STEP_S)))


def _jobs(sources: Sequence[Recording], seed: int, copies: int) -> Iterator[_Job]:
    total = 0
    for index, recording in enumerate(sources):
        flight, part = recordings.flights(recording, seed)
        early = part != Part.TEST
        job = _Job(recording.reports.compress(early), flight[early], part[early], index)
        windows = _count_windows(job)
        own_copies = min(copies, 1 + _COPIED_WINDOWS // windows) if 0 < windows < _MOST_COPIED_WINDOWS else 0
        yield from (job._replace(copy=copy) for copy in range(1 + own_copies))
        total += windows * (1 + own_copies)
    if copies:
        routes = min(_MADE_UP_SHARE * total, _COPIED_WINDOWS) / procedures.WINDOWS_A_ROUTE
        reports = procedures.procedures(max(math.ceil(routes), 1), seed)
        flight = reports["address"].astype(np.int64)
        for made, rows in ((reports, np.arange(len(reports))), degrade(reports, flight, np.random.default_rng(seed))):
            yield _Job(made, flight[rows], np.full(len(made), Part.TRAIN), len(sources))


def build(
    network: Network, sources: Sequence[Recording], seed: int, copies: int = 0, within: Path | None = None
) -> Examples:
    """The training and validation examples of all the recordings. With copies come made-up routes too.

    They lie in nameless files in the folder `within`, or else in the system's temporary one.
    """
    large = sum(len(recording.reports) for recording in sources) > _REPORTS_WORTH_PROCESSES
    with scratch(within) as name, ProcessPoolExecutor(os.cpu_count()) if large else ThreadPoolExecutor(1) as pool:
        written = {}
        for number, job in enumerate(_jobs(sources, seed, copies)):
            folder = Path(name, str(number))
            written[folder] = pool.submit(_write, network, job, seed, folder)
        examples = Examples.join((form.result().stored_in(folder) for folder, form in written.items()), within)
    real = examples.recording < len(sources)
    for wanted in (Part.TRAIN, Part.VALIDATION):
        if not (real & (examples.part == wanted)).any():
            raise GeoATFError(
                f"the recordings hold no {wanted.name.lower()} window: training needs at least two flights "
                "of five minutes that end before the test part"
            )
    return examples
