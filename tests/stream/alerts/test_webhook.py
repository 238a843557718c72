import asyncio
import itertools

import pytest
from aiohttp import web
from structlog.testing import capture_logs

from geoatf.errors import GeoATFError
from geoatf.messages import decode_alert
from geoatf_stream.alerts import webhook
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.listening import listening
from tests.support.alerts import SCENE, has_checked, offline, publish, serve, service_of


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(webhook, "_FIRST_RETRY_S", 0.02)


class Receiver:
    """It answers with the given statuses, and after those with 204."""

    def __init__(self, statuses):
        self.statuses, self.taken, self.requests = iter(statuses), [], []
        self.app = web.Application()
        self.app.router.add_post("/secret", self.take)

    async def take(self, request):
        self.requests.append(request.headers)
        if (status := next(self.statuses, 204)) == 204:
            self.taken.append(decode_alert(await request.read()))
        return web.Response(status=status)

    def has_the_end(self):
        return self.taken and self.taken[-1].state == "end"


def changes():
    groups = itertools.groupby(offline(SCENE), lambda alert: (alert.level, alert.severity, alert.state == "end"))
    return [next(group) for _, group in groups]


def test_a_receiver_that_is_down_holds_no_check_up_and_gets_everything_after_a_restart(embedded, monkeypatch):
    monkeypatch.setenv("GEOATF_WEBHOOK_TOKEN", "token")
    receiver = Receiver(itertools.cycle([503, 429]))

    async def run():
        async with listening(receiver.app, "127.0.0.1", 0) as url:
            first, second = (service_of(embedded, webhook=f"{url}secret") for _ in range(2))
            steps = publish(embedded, SCENE), has_checked(first, len(SCENE)), lambda: len(receiver.requests) > 3
            await serve(first, *steps)
            receiver.statuses = iter([500])
            await serve(second, receiver.has_the_end)

    with capture_logs() as logs:
        asyncio.run(run())
    assert receiver.taken == changes() and 2 < len(changes()) < len(offline(SCENE))
    assert receiver.requests[0]["Authorization"] == "Bearer token"
    assert "trying again" in str(logs) and "secret" not in str(logs)


@pytest.mark.parametrize(("statuses", "expires_s", "result"), [([404], 600, "refused"), ([], 0, "expired")])
def test_what_cannot_be_delivered_is_counted_and_the_end_still_comes(
    embedded, monkeypatch, statuses, expires_s, result
):
    monkeypatch.setattr(webhook, "_EXPIRES_S", expires_s)
    receiver = Receiver(statuses)

    async def run():
        async with listening(receiver.app, "127.0.0.1", 0) as url:
            service = service_of(embedded, webhook=f"{url}secret")
            await serve(service, publish(embedded, SCENE), receiver.has_the_end)
            return service.metrics.registry.get_sample_value("geoatf_alerts_webhook_total", {"result": result})

    assert asyncio.run(run()) >= 1
    assert receiver.taken == (changes()[1:] if result == "refused" else changes()[-1:])


@pytest.mark.parametrize("url", ["secret", "ftp://127.0.0.1/secret", "http://[secret"])
def test_a_bad_url_is_refused_and_not_repeated(url):
    with pytest.raises(GeoATFError, match="takes an http") as refusal:
        service_of(Kafka(), webhook=url)
    assert "secret" not in str(refusal.value)
