"""Forecasts from recordings, on two cores or more."""

import sys
from collections import Counter, deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

from geoatf.forecaster import Forecaster
from geoatf.forecasts import Forecasts
from geoatf.reports import Reports
from geoatf.tracking.trails import Trails

_PIECE_TRAILS, _IN_FLIGHT = 1024, 6  # pieces between tracking and writing, which keeps memory flat
# A thread that comes back from a kernel waits this long for the GIL. Python's 5 ms would be most of its time.
_SWITCH_INTERVAL_S = 0.000_05


def forecast_all(forecaster: Forecaster, batches: Iterable[Reports], write: Callable[[Forecasts], object]) -> None:
    """Like `write(forecaster.update(batch))` for each batch, with the same forecasts in the same order.

    This thread reads and tracks, a second searches memory, a third runs the network, and a fourth finishes and writes.
    They overlap because the kernels, the network and Arrow release the GIL.
    """
    predictor, written = forecaster.predictor, deque[Future[object]]()
    stages = searching, inferring, writing = [ThreadPoolExecutor(1, name) for name in ("search", "infer", "write")]

    def start(trails: Trails) -> Future[object]:
        prepared = searching.submit(lambda: list(predictor.prepare(trails)))
        inferred = inferring.submit(lambda: list(map(predictor.infer, prepared.result())))
        return writing.submit(lambda: write(predictor.finish(trails, inferred.result())))

    switch_interval_s = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    try:
        for trails in map(forecaster.track, batches):
            for first in range(0, len(trails), _PIECE_TRAILS):
                written.append(start(trails[first : first + _PIECE_TRAILS]))
                while written and (written[0].done() or len(written) >= _IN_FLIGHT):
                    written.popleft().result()
        while written:
            written.popleft().result()
    finally:
        for stage in stages:
            stage.shutdown(cancel_futures=True)
        sys.setswitchinterval(switch_interval_s)


def why_no_forecast(forecaster: Forecaster, dropped: Counter[str], reports: int) -> str:
    """The tracker's reason, and the reader's where it dropped more than it kept."""
    from geoatf.ingest.reasons import main_fault

    fault = None if dropped["outside_time_range"] else main_fault(dropped, more_than=reports)
    return forecaster.explain() + (f"; the input holds {fault}" if fault else "")
