"""What `/metrics` shows."""

import time
from collections import Counter as Tally
from collections.abc import Iterator
from contextlib import AbstractContextManager

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from geoatf.scoring.scorecard import BOUND_AXES, ERROR_AXES, HORIZONS_S, SOURCES, Scorecard
from geoatf.units import Ints

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300)
_STAGES = ("decode", "track", "model", "encode", "score", "publish", "commit", "remember")
# Present from the start, since an alert on a counter's increase misses the rise from absent.
_WATCHED_DROPS = ("wrong_partition", "too_many_aircraft")


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(name, text, labels, namespace="geoatf", registry=self.registry)

        def gauge(name: str, text: str, *labels: str) -> Gauge:
            return Gauge(name, text, labels, namespace="geoatf", registry=self.registry)

        def histogram(name: str, text: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(name, text, labels, namespace="geoatf", registry=self.registry, buckets=buckets)

        self.records = counter("records", "Raw records read")
        self.reports = counter("reports", "Frames and state vectors taken from them")
        self.dropped = counter("dropped", "Lines and reports left unused", "reason")
        self.rejected = counter("rejected_records", "Dead letters acknowledged")
        self.forecasts = counter("forecasts", "Forecasts acknowledged")
        self.rebuilt = counter("rebuilt_records", "Raw records read again to rebuild tracks")
        self.lost = counter("lost_records", "Raw records that retention removed before they were read")
        self.takeovers = counter("takeovers", "Partitions assigned, by what became of their tracks", "tracks")
        self.reconnects = counter("reconnects", "Times that the connections were given up and made again")
        self.remembered = counter("remembered_samples", "Samples read into flow memory", "source")
        self.aircraft = gauge("aircraft", "Addresses being tracked")
        self.partitions = gauge("partitions", "Raw partitions owned")
        self.lag_records = gauge("lag_records", "Raw records not yet read", "partition")
        self.lag_seconds = gauge("lag_seconds", "How long the oldest unread raw record has waited")
        self.refill_records = gauge("refill_records", "Records of the tracks topic that flow memory has yet to read")
        self.ready = gauge("ready", "1 while /readyz passes")
        self.healthy = gauge("healthy", "1 while /healthz passes")
        self.batch = histogram("batch_forecasts", "Forecasts in a batch", (1, 4, 16, 64, 256, 1024, 4096, 16384))
        self.latency = histogram("latency_seconds", "From the anchor's Kafka timestamp to the forecast's ack", _SECONDS)
        stages = histogram("stage_seconds", "Time that a batch spends in each stage", _SECONDS, "stage")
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

    def count_output(self, stamps_ms: Ints, rejected: int) -> None:
        """Takes the Kafka timestamp of each acknowledged forecast's anchor."""
        self.rejected.inc(rejected)
        if len(stamps_ms):
            self.forecasts.inc(len(stamps_ms))
            self.batch.observe(len(stamps_ms))
            for latency_s in (time.time() - stamps_ms / 1000).clip(0).tolist():
                self.latency.observe(latency_s)

    def value(self, name: str) -> float:
        return self.registry.get_sample_value(f"geoatf_{name}") or 0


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
