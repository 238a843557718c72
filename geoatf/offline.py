"""Forecasts from recordings, on two cores or more."""

from collections import Counter, deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

from geoatf.forecaster import Forecaster
from geoatf.forecasts import Forecasts
from geoatf.reports import Reports

_IN_FLIGHT = 4  # batches between reading and writing, which keeps memory flat


def forecast_all(forecaster: Forecaster, batches: Iterable[Reports], write: Callable[[Forecasts], object]) -> None:
    """Like `write(forecaster.update(batch))` for each batch, with the same forecasts in the same order.

    This thread reads and tracks, a second runs memory and the network, and a third writes. They overlap because
    the kernels, the network and Arrow release the GIL.
    """
    written: deque[Future[object]] = deque()
    predicting, writing = ThreadPoolExecutor(1, "predict"), ThreadPoolExecutor(1, "write")
    try:
        for batch in batches:
            predicted = predicting.submit(forecaster.predict, forecaster.track(batch))
            written.append(writing.submit(lambda forecasts: write(forecasts.result()), predicted))
            while written and (written[0].done() or len(written) >= _IN_FLIGHT):
                written.popleft().result()
        while written:
            written.popleft().result()
    finally:
        writing.shutdown(cancel_futures=True)
        predicting.shutdown(cancel_futures=True)


def why_no_forecast(forecaster: Forecaster, dropped: Counter[str], reports: int) -> str:
    """The tracker's reason, and the reader's where it dropped more than it kept."""
    from geoatf.ingest.reasons import main_fault

    fault = None if dropped["outside_time_range"] else main_fault(dropped, more_than=reports)
    return forecaster.explain() + (f"; the input holds {fault}" if fault else "")
