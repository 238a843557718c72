"""Halves the wait at the first start after an install, by compiling in two processes. They share numba's cache."""

import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from geoatf.forecaster import DEAD_RECKONING, Forecaster

_REHEARSAL_S = 30


def rehearse() -> None:
    """Compiles all that lies between frames and JSON but a model's own kernels, which loading it compiles."""
    from geoatf.ingest import lines
    from geoatf.ingest.duplicates import Deduplicator
    from geoatf.simulator import simulate
    from geoatf.tracking.tracker import Tracker

    frames = lines.encode(next(simulate(1, _REHEARSAL_S, batch_s=_REHEARSAL_S)))
    reports = lines.decode([frames], [0], Counter()).reports
    trails = Tracker(Counter(), 1).track(Deduplicator(Counter())(reports))
    Forecaster(DEAD_RECKONING, device="cpu").predict(trails).to_json()


@contextmanager
def rehearsing_beside() -> Iterator[None]:
    """For loading a model in. If the other process fails, this one compiles what is missing when it needs it."""
    from geoatf.compiled import is_cached
    from geoatf.tracking.loop import track_reports

    if is_cached(track_reports):
        yield
        return
    with subprocess.Popen([sys.executable, "-P", "-m", __name__], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL):
        yield


if __name__ == "__main__":
    rehearse()
