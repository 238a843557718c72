"""Shows a source whose time is far from its arrival: a wrong clock, a backlog or a replay."""

import time
from collections import defaultdict

import numpy as np
import structlog

from geoatf.forecasts import Forecasts
from geoatf.reports import address_text
from geoatf.units import Floats
from geoatf_stream.kafka.merge import LIVE_MS
from geoatf_stream.worker.metrics import Metrics

log = structlog.get_logger()

_QUIET_S = 600  # after so long without such a source, the next one is warned of again


class ClockWatch:
    def __init__(self, metrics: Metrics, warn: bool) -> None:
        self._metrics, self._warn = metrics, warn
        self._seen_at: defaultdict[str, float] = defaultdict(lambda: -np.inf)

    def check(self, forecasts: Forecasts, arrived_ms: Floats) -> None:
        """Takes when each forecast's anchor arrived. A single wild time gives no forecast, so is not counted."""
        offset_s = forecasts.time_s - arrived_ms / 1000
        if np.abs(offset_s).max(initial=0) <= LIVE_MS / 1000:
            return
        for side, sign in (("ahead", 1), ("behind", -1)):
            if not len(rows := np.flatnonzero(sign * offset_s > LIVE_MS / 1000)):
                continue
            self._metrics.mistimed.labels(side).inc(len(rows))
            self._metrics.time_offset.labels(side).set(latest_s := abs(offset_s[rows[-1]]))
            if self._warn and time.monotonic() - self._seen_at[side] > _QUIET_S:
                log.warning(
                    f"a source's time is {latest_s:,.0f} s {side}, and its forecasts carry that time",
                    icao24=address_text(int(forecasts.address[rows[-1]])),
                    near=forecasts.anchor[rows[-1], :2].round(1).tolist(),
                    remedy="unless it is a replay or a backlog, set the clock of the site that hears this aircraft",
                )
            self._seen_at[side] = time.monotonic()
