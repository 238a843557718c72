"""What the alert service's `/metrics` shows."""

from geoatf_stream.kafka.follower import FollowerMetrics
from geoatf_stream.monitoring import SECONDS


class AlertMetrics(FollowerMetrics):
    def __init__(self) -> None:
        super().__init__("geoatf_alerts")
        self.forecasts = self.counter("forecasts", "Forecasts checked")
        self.published = self.counter("published", "Messages acknowledged", "kind", "state")
        self.webhook = self.counter("webhook", "Webhook requests, and messages too old to send", "result")
        self.open = self.gauge("open", "Alerts and visits to zones that have not ended", "kind")
        self.latency = self.histogram("latency_seconds", "From a round's oldest forecast to its alerts' ack", SECONDS)
        # Present from the start, since a rule on a counter's increase misses the rise from absent.
        for kind in ("alerts", "zones"):
            self.open.labels(kind)
            for state in ("new", "update", "end"):
                self.published.labels(kind, state)
        for result in ("delivered", "retried", "refused", "expired"):
            self.webhook.labels(result)
