"""The probes, lag and metrics that the worker and the alerts service have in common."""

import time
from collections.abc import Callable

from aiohttp import web
from aiokafka import AIOKafkaConsumer, TopicPartition
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.aiohttp import make_aiohttp_handler

from geoatf_stream.kafka import outage
from geoatf_stream.kafka.merge import Fetched

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300)


class ServiceMetrics:
    """What every reader of a topic shows. A subclass adds its own."""

    def __init__(self, namespace: str) -> None:
        self.namespace, self.registry = namespace, CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.dropped = self.counter("dropped", "Input left unused", "reason")
        self.lost = self.counter("lost_records", "Records that retention removed before they were read")
        self.reconnects = self.counter("reconnects", "Times that the connections were given up and made again")
        self.partitions = self.gauge("partitions", "Partitions being read")
        self.lag_records = self.gauge("lag_records", "Records not yet read", "partition")
        self.lag_seconds = self.gauge("lag_seconds", "How long the oldest unread record has waited")
        self.ready = self.gauge("ready", "1 while /readyz passes")
        self.healthy = self.gauge("healthy", "1 while /healthz passes")

    def counter(self, name: str, text: str, *labels: str) -> Counter:
        return Counter(name, text, labels, namespace=self.namespace, registry=self.registry)

    def gauge(self, name: str, text: str, *labels: str) -> Gauge:
        return Gauge(name, text, labels, namespace=self.namespace, registry=self.registry)

    def histogram(self, name: str, text: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
        return Histogram(name, text, labels, namespace=self.namespace, registry=self.registry, buckets=buckets)

    def value(self, name: str) -> float:
        return self.registry.get_sample_value(f"{self.namespace}_{name}") or 0


class Health:
    """`waiting_for` names what keeps the service from being ready, if anything does."""

    def __init__(self, stall_s: float, waiting_for: Callable[[], str | None]) -> None:
        self.reachable = True
        self._stall_s, self._waiting_for = stall_s, waiting_for
        self._progressed_at: float | None = None

    def progressed(self) -> None:
        """Work was done, or there was none to do."""
        self._progressed_at = time.monotonic()

    def unhealthy(self) -> str | None:
        """A restart cannot bring the brokers back, so their absence makes a service unready but not unhealthy."""
        if self.reachable and self._progressed_at is not None:
            idle_s = time.monotonic() - self._progressed_at
            return f"no progress for {idle_s:.0f} s" if idle_s > self._stall_s else None
        return None

    def unready(self) -> str | None:
        awaited = self._waiting_for() if self.reachable else "Kafka"
        return f"waiting for {awaited}" if awaited else self.unhealthy()


def endpoints(health: Health, metrics: ServiceMetrics) -> web.Application:
    async def probe(request: web.Request) -> web.Response:
        fault = health.unready() if request.path == "/readyz" else health.unhealthy()
        return web.Response(status=503 if fault else 200, text=f"{fault or 'ok'}\n")

    disable_created_metrics()  # type: ignore[no-untyped-call]
    metrics.ready.set_function(lambda: not health.unready())
    metrics.healthy.set_function(lambda: not health.unhealthy())
    app = web.Application()
    app.router.add_get("/metrics", make_aiohttp_handler(metrics.registry))
    app.router.add_get("/healthz", probe)
    app.router.add_get("/readyz", probe)
    return app


class Lag:
    """How far behind a reader is. Our commits trail by minutes on purpose, so Kafka's own figure cannot say."""

    def __init__(self, consumer: AIOKafkaConsumer, topic: str, metrics: ServiceMetrics, health: Health) -> None:
        self._consumer, self._topic, self._metrics, self._health = consumer, topic, metrics, health
        self._positions: dict[int, int] = {}
        self._ends: dict[int, int] = {}
        self._read_until_s: dict[int, float] = {}  # nothing unread is older

    def update(self, positions: dict[int, int], fetched: Fetched, worked: bool = False) -> None:
        """Call it after each round of reading. `worked` is for progress that read nothing."""
        if worked or positions != self._positions or all(at >= self._ends.get(p, 0) for p, at in positions.items()):
            self._health.progressed()
        self._positions = positions
        for partition, records in fetched.items():
            self._read_until_s[partition] = max(records[-1].timestamp / 1000, self._read_until_s.get(partition, 0))

    async def watch(self) -> None:
        """Run it beside the reading loop, so that a stalled loop shows as lag. It raises after a long outage."""
        await outage.watch(
            self._consumer, lambda: [TopicPartition(self._topic, p) for p in self._positions or [0]], self._show
        )

    def _show(self, ends: outage.Ends | None) -> None:
        if not self._health.reachable:
            self._health.progressed()  # an outage is no stall
        self._health.reachable = ends is not None
        if ends is None:
            return
        self._ends, now_s = {tp.partition: end for tp, end in ends.items()}, time.time()
        self._metrics.lag_records.clear()
        for partition, position in self._positions.items():
            unread = max(self._ends.get(partition, 0) - position, 0)
            self._metrics.lag_records.labels(partition).set(unread)
            if not unread and partition in self._ends:
                self._read_until_s[partition] = now_s
        self._read_until_s = {p: at_s for p, at_s in self._read_until_s.items() if p in self._positions}
        self._metrics.lag_seconds.set(now_s - min([now_s, *self._read_until_s.values()]))
        self._metrics.partitions.set(len(self._positions))
