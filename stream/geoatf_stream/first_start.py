"""Shortens the wait at the first start after an install, by compiling in two processes. They share numba's cache."""

import gc
import os
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from subprocess import DEVNULL, PIPE

from geoatf.forecaster import DEAD_RECKONING
from geoatf.forecasts import Forecasts

_REHEARSAL_S = 30


def rehearse() -> None:
    """Compiles all that lies between frames and JSON but a model's own kernels, which loading it compiles."""
    from geoatf.ingest import lines
    from geoatf.ingest.duplicates import Deduplicator
    from geoatf.simulator import simulate
    from geoatf.tracking.tracker import Tracker

    lines.decode([b"1700000000,8D4840D6202CC371C32CE0576098"], [0], Counter())
    reports = Deduplicator(Counter())(next(simulate(1, _REHEARSAL_S, batch_s=_REHEARSAL_S)))
    # Made up, since loading a model compiles the kernels that would fill them in
    forecasts = Forecasts.for_trails(Tracker(Counter(), 1).track(reports))
    forecasts.anchor[:] = forecasts.velocity[:] = forecasts.path[:] = 0
    forecasts.model.extend([(DEAD_RECKONING, DEAD_RECKONING)] * len(forecasts))
    forecasts.to_json()


@contextmanager
def rehearsing_beside() -> Iterator[None]:
    """For loading a model in. If the other process fails, this one compiles what is missing when it needs it."""
    from geoatf.compiled import is_cached
    from geoatf.tracking.loop import track_reports

    if is_cached(track_reports):
        yield
        return
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL) as other:
        yield
        other.wait()


def _end_with_the_first_process() -> None:
    """It closes our input, on an error or however it dies."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_first_process, daemon=True).start()
    gc.disable()
    rehearse()
    gc.freeze()  # or the collection at exit would keep the first process waiting
