"""What `/metrics` shows."""

import time
from collections import Counter as Tally
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager

from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from geoatf.scoring.scorecard import BOUND_AXES, ERROR_AXES, HORIZONS_S, SOURCES, Scorecard
from geoatf_stream.monitoring import SECONDS, ServiceMetrics

_STAGES = ("decode", "track", "model", "encode", "score", "publish", "commit", "remember")
# Present from the start, since an alert on a counter's increase misses the rise from absent.
_WATCHED_DROPS = ("wrong_partition", "too_many_aircraft")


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
        self.aircraft = gauge("aircraft", "Addresses being tracked")
        self.refill_records = gauge("refill_records", "Records of the tracks topic that flow memory has yet to read")
        self.batch = histogram("batch_forecasts", "Forecasts in a batch", (1, 4, 16, 64, 256, 1024, 4096, 16384))
        self.latency = histogram("latency_seconds", "From the anchor's Kafka timestamp to the forecast's ack", SECONDS)
        stages = histogram("stage_seconds", "Time that a batch spends in each stage", SECONDS, "stage")
        self._stages = {stage: stages.labels(stage) for stage in _STAGES}
        for reason in _WATCHED_DROPS:
            self.dropped.labels(reason)

    def stage(self, name: str) -> AbstractContextManager[object]:
        return self._stages[name].time()

    def count_input(self, records: int, reports: int, dropped: Tally[str]) -> None:
        self.records.inc(records)
        self.reports.inc(reports)
        for reason, count in dropped.items():
            self.dropped.labels(reason).inc(count)

    def count_output(self, stamps_ms: Sequence[int], rejected: int) -> None:
        """Takes the Kafka timestamp of each acknowledged forecast's anchor."""
        self.rejected.inc(rejected)
        if len(stamps_ms):
            self.forecasts.inc(len(stamps_ms))
            self.batch.observe(len(stamps_ms))
            now_s = time.time()
            for stamp_ms in stamps_ms:
                self.latency.observe(max(now_s - stamp_ms / 1000, 0))


class ScoreCollector(Collector):
    def __init__(self, card: Scorecard) -> None:
        self._card = card

    def collect(self) -> Iterator[CounterMetricFamily]:
        card = self._card
        yield CounterMetricFamily("geoatf_scored", "Forecasts scored against what then happened", card.scored)
        yield CounterMetricFamily("geoatf_scored_with_bounds", "Those of them that had bounds", card.bounded)
        errors = CounterMetricFamily(
            "geoatf_score_error_meters", "Sum of their errors", labels=["source", "axis", "horizon_s"]
        )
        inside = CounterMetricFamily(
            "geoatf_score_inside", "Those whose truth lay inside bound90", labels=["axis", "horizon_s"]
        )
        for step, horizon in enumerate(f"{horizon_s:.0f}" for horizon_s in HORIZONS_S):
            for source, by_axis in zip(SOURCES, card.error_m[..., step].tolist(), strict=True):
                for axis, error_m in zip(ERROR_AXES, by_axis, strict=True):
                    errors.add_metric([source, axis, horizon], error_m)
            for axis, count in zip(BOUND_AXES, card.inside[:, step].tolist(), strict=True):
                inside.add_metric([axis, horizon], count)
        yield errors
        yield inside
