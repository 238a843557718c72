"""The conflict and zone monitors, with the messages that they have given and Kafka has not yet acknowledged."""

from collections.abc import Iterable

from geoatf.conflicts.monitor import Monitor, compile_kernels
from geoatf.conflicts.zones import ZoneMonitor, entry
from geoatf.messages import Alert, Forecast, ZoneEvent
from geoatf_stream.alerts.metrics import AlertMetrics
from geoatf_stream.alerts.settings import AlertSettings


class Checker:
    """It knows nothing of Kafka, and runs on a thread of its own so that the probes and the heartbeat go on."""

    def __init__(self, settings: AlertSettings, metrics: AlertMetrics) -> None:
        self.rules = settings.rules()
        self.monitor, self.zone_monitor = Monitor(self.rules), ZoneMonitor(settings.read_zones(), self.rules)
        self.unsent: list[Alert | ZoneEvent] = []
        self._metrics = metrics

    def restore(self, alerts: Iterable[Alert], events: Iterable[ZoneEvent]) -> None:
        compile_kernels()
        if self.zone_monitor.zones:
            entry.compile_kernels()
        self._keep(self.monitor.restore(alerts), self.zone_monitor.restore(events))

    def check(self, forecasts: list[Forecast], waited_s: float) -> None:
        """`waited_s` is for how long, since the last call, every forecast was read as it came."""
        self._keep(self.monitor.waited(waited_s), self.zone_monitor.waited(waited_s))
        if forecasts:
            self._keep(self.monitor.update(forecasts), self.zone_monitor.update(forecasts))
            self._metrics.forecasts.inc(len(forecasts))
        self._metrics.count_drops(self.monitor.dropped)
        self.monitor.dropped.clear()

    def close(self) -> None:
        self._keep(self.monitor.close(), self.zone_monitor.close())

    def _keep(self, alerts: list[Alert], events: list[ZoneEvent]) -> None:
        self.unsent += [*alerts, *events]
        self._metrics.open.labels("alerts").set(self.monitor.open)
        if events:
            self._metrics.open.labels("zones").set(self.zone_monitor.open)
