"""What `/metrics` shows."""

import math
import time
from bisect import bisect_left
from collections import Counter as Tally
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import accumulate

from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from geoatf.forecaster import DEFAULT_MODEL
from geoatf.scoring.scorecard import BOUND_AXES, ERROR_AXES, HORIZONS_S, SOURCES, Scorecard
from geoatf_stream.monitoring import SECONDS, ServiceMetrics

_STAGES = ("decode", "track", "model", "encode", "score", "publish", "commit", "remember")
# Present from the start, since an alert on a counter's increase misses the rise from absent.
_WATCHED_DROPS = ("wrong_partition", "too_many_aircraft", "model_not_finite")


class _Latency(Collector):
    """A histogram that takes a batch at a time, as prometheus_client's own cannot."""

    def __init__(self) -> None:
        self._counts, self._sum_s = [0] * (len(SECONDS) + 1), 0.0

    def observe(self, stamps_ms: Sequence[int]) -> None:
        now_s = time.time()
        for stamp_ms, count in Tally(stamps_ms).items():
            latency_s = max(now_s - stamp_ms / 1000, 0)
            self._counts[bisect_left(SECONDS, latency_s)] += count
            self._sum_s += count * latency_s

    def collect(self) -> Iterator[HistogramMetricFamily]:
        buckets = list(zip(map(floatToGoString, (*SECONDS, math.inf)), accumulate(self._counts), strict=True))
        text = "From the anchor's Kafka timestamp to the forecast's ack"
        yield HistogramMetricFamily("geoatf_latency_seconds", text, buckets, self._sum_s)


class Metrics(ServiceMetrics):
    def __init__(self) -> None:
        super().__init__("geoatf")
        counter, gauge, histogram = self.counter, self.gauge, self.histogram
        self.records = counter("records", "Raw records read")
        self.reports = counter("reports", "Frames and state vectors taken from them")
        self.rejected = counter("rejected_records", "Dead letters acknowledged")
        self.forecasts = counter("forecasts", "Forecasts acknowledged")
        self.rebuilt = counter("rebuilt_records", "Raw records read again to rebuild tracks")
        self.takeovers = counter("takeovers", "Partitions assigned, by what became of their tracks", "tracks")
        self.remembered = counter("remembered_samples", "Samples read into flow memory", "source")
        self.calibrations = counter("restored_calibrations", "Calibration records read back at the start")
        self.aircraft = gauge("aircraft", "Addresses being tracked")
        self.refill_records = gauge("refill_records", "Records of the tracks topic that flow memory has yet to read")
        self.mistimed = counter("mistimed_forecasts", "Forecasts whose time is over a minute from its arrival", "side")
        self.time_offset = gauge("time_offset_seconds", "How far the latest of those was", "side")
        self.batch = histogram("batch_forecasts", "Forecasts in a batch", (1, 4, 16, 64, 256, 1024, 4096, 16384))
        self.latency = _Latency()
        self.registry.register(self.latency)
        stages = histogram("stage_seconds", "Time that a batch spends in each stage", SECONDS, "stage")
        self._stages = {stage: stages.labels(stage) for stage in _STAGES}
        self._drops: Tally[str] = Tally()
        for reason in _WATCHED_DROPS:
            self.dropped.labels(reason)
        for side in ("ahead", "behind"):
            self.mistimed.labels(side)

    def stage(self, name: str) -> AbstractContextManager[object]:
        return self._stages[name].time()

    def count_drops(self, totals: Tally[str]) -> None:
        for reason, count in (totals - self._drops).items():
            self.dropped.labels(reason).inc(count)
            self._drops[reason] += count

    def count_output(self, stamps_ms: Sequence[int], rejected: int) -> None:
        """Takes the Kafka timestamp of each acknowledged forecast's anchor."""
        self.rejected.inc(rejected)
        if len(stamps_ms):
            self.forecasts.inc(len(stamps_ms))
            self.batch.observe(len(stamps_ms))
            self.latency.observe(stamps_ms)


class ScoreCollector(Collector):
    """The scorecard, labelled by model so that a shadow run can be set beside the live one."""

    def __init__(self, card: Scorecard, model: str = DEFAULT_MODEL) -> None:
        self._card, self._model = card, model

    def collect(self) -> Iterator[CounterMetricFamily]:
        def family(name: str, text: str, *labels: str) -> CounterMetricFamily:
            return CounterMetricFamily(f"geoatf_{name}", text, labels=["model", *labels])

        card, model = self._card, self._model
        scored = family("scored", "Forecasts scored against what then happened")
        bounded = family("scored_with_bounds", "Those of them that had bounds")
        errors = family("score_error_meters", "Sum of their errors", "source", "axis", "horizon_s")
        inside = family("score_inside", "Those whose truth lay inside bound90", "axis", "horizon_s")
        scored.add_metric([model], card.scored)
        bounded.add_metric([model], card.bounded)
        for step, horizon in enumerate(f"{horizon_s:.0f}" for horizon_s in HORIZONS_S):
            for source, by_axis in zip(SOURCES, card.error_m[..., step].tolist(), strict=True):
                for axis, error_m in zip(ERROR_AXES, by_axis, strict=True):
                    errors.add_metric([model, source, axis, horizon], error_m)
            for axis, count in zip(BOUND_AXES, card.inside[:, step].tolist(), strict=True):
                inside.add_metric([model, axis, horizon], count)
        yield from (scored, bounded, errors, inside)
