"""Whether a worker is healthy and ready, and the HTTP endpoints that say so."""

import time

from aiohttp import web
from prometheus_client import disable_created_metrics
from prometheus_client.aiohttp import make_aiohttp_handler

from geoatf_stream.worker.metrics import Metrics


class Health:
    def __init__(self, stall_s: float) -> None:
        self.waiting_for: str | None = "the model to load"
        self.reachable = True
        self._stall_s = stall_s
        self._progressed_at: float | None = None

    def progressed(self) -> None:
        """Work was done, or there was none to do."""
        self._progressed_at = time.monotonic()

    def unhealthy(self) -> str | None:
        """A restart cannot bring the brokers back, so their absence makes a worker unready but not unhealthy."""
        if self.reachable and self._progressed_at is not None:
            idle_s = time.monotonic() - self._progressed_at
            return f"no progress for {idle_s:.0f} s" if idle_s > self._stall_s else None
        return None

    def unready(self) -> str | None:
        if not self.reachable:
            return "waiting for Kafka"
        return f"waiting for {self.waiting_for}" if self.waiting_for else self.unhealthy()


def endpoints(health: Health, metrics: Metrics) -> web.Application:
    async def probe(request: web.Request) -> web.Response:
        fault = health.unready() if request.path == "/readyz" else health.unhealthy()
        return web.Response(status=503 if fault else 200, text=f"{fault or 'ok'}\n")

    disable_created_metrics()  # type: ignore[no-untyped-call]
    metrics.ready.set_function(lambda: not health.unready())
    metrics.healthy.set_function(lambda: not health.unhealthy())
    app = web.Application()
    app.add_routes(
        [
            web.get("/metrics", make_aiohttp_handler(metrics.registry)),
            web.get("/healthz", probe),
            web.get("/readyz", probe),
        ]
    )
    return app
