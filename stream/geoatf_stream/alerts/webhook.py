"""POSTs alerts and zone events to a URL, in order and at least once.

It reads them back from their topic. So a receiver that is slow or down delays no check, and a restart loses nothing.
"""

import asyncio
import os
import time
from collections import deque
from http import HTTPStatus

import aiohttp
import structlog
from aiokafka import ConsumerRecord
from yarl import URL

from geoatf.errors import GeoATFError
from geoatf.messages import Alert, decode_alert, decode_zone_event
from geoatf_stream.alerts.metrics import AlertMetrics
from geoatf_stream.kafka.follower import Follower, FollowerMetrics
from geoatf_stream.kafka.settings import Kafka, Role

log = structlog.get_logger()

_ANSWER_S, _FIRST_RETRY_S, _LONGEST_RETRY_S = 10.0, 0.5, 30.0
_EXPIRES_S = 600  # older news is of no use, but an `end` is always sent
_WORTH_RETRYING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_EARLY, HTTPStatus.TOO_MANY_REQUESTS)


def _parse_url(text: str) -> URL:
    """The error does not repeat the URL, which often holds a secret."""
    try:
        url = URL(text)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise GeoATFError("--webhook takes an http:// or https:// URL")
    return url


class Webhook:
    """For one topic. Of the updates, it sends only those that change the level, the severity or the status."""

    def __init__(self, kafka: Kafka, role: Role, url: str, group: str, metrics: AlertMetrics) -> None:
        self._url, self._role, self._results = _parse_url(url), role, metrics.webhook
        self._headers = {"Content-Type": "application/json", "GeoATF-Topic": role}
        if token := os.environ.get("GEOATF_WEBHOOK_TOKEN", "").strip():
            if self._url.user or not token.isprintable():
                raise GeoATFError("GEOATF_WEBHOOK_TOKEN must be one line, and does not go with a user in the URL")
            self._headers["Authorization"] = f"Bearer {token}"
        self.follower = Follower(kafka, kafka.topic(role), FollowerMetrics("webhook"), start="latest", group=group)
        self._queue: deque[ConsumerRecord] = deque()
        self._sent: dict[str, tuple[str, ...]] = {}  # what the receiver was last told of each open id

    async def run(self) -> None:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_ANSWER_S), trust_env=True) as session:
            await self.follower.run(lambda: self._work(session))

    async def _work(self, session: aiohttp.ClientSession) -> None:
        while True:
            while self._queue:
                record = self._queue[0]
                posted = await self._deliver(session, record)
                self._queue.popleft()
                if posted or not self._queue:
                    await self.follower.commit({record.partition: record.offset + 1})
            self._queue += await self.follower.fetch(1.0)

    async def _deliver(self, session: aiohttp.ClientSession, record: ConsumerRecord) -> bool:
        message = decode_alert(record.value) if self._role == "alerts" else decode_zone_event(record.value)
        if message is None:
            return False
        news = (message.level, message.severity) if isinstance(message, Alert) else (message.status,)
        if message.state == "update" and self._sent.get(message.id) == news:
            return False
        retry_s = _FIRST_RETRY_S
        while message.state == "end" or time.time() - record.timestamp / 1000 < _EXPIRES_S:
            if (wait_s := await self._post(session, record.value, retry_s)) is None:
                self._sent[message.id] = news
                if message.state == "end":
                    del self._sent[message.id]
                return True
            await asyncio.sleep(wait_s)
            retry_s = min(2 * retry_s, _LONGEST_RETRY_S)
        self._results.labels("expired").inc()
        return False

    async def _post(self, session: aiohttp.ClientSession, body: bytes, retry_s: float) -> float | None:
        """How long to wait before trying again, or None if the message is done with."""
        try:
            # A redirect is not followed: most would turn the POST into a GET, and lose the message.
            async with session.post(self._url, data=body, headers=self._headers, allow_redirects=False) as answer:
                status, asked = answer.status, answer.headers.get("Retry-After", "")
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = type(error).__name__
        else:
            if status < HTTPStatus.MULTIPLE_CHOICES:
                self._results.labels("delivered").inc()
                return None
            if status < HTTPStatus.INTERNAL_SERVER_ERROR and status not in _WORTH_RETRYING:
                log.error("the webhook refused a message", host=self._url.host, status=status)
                self._results.labels("refused").inc()
                return None
            cause = f"status {status}"
            if asked.isdecimal():
                retry_s = max(retry_s, min(float(asked), _EXPIRES_S))
        log.warning("the webhook failed; trying again", host=self._url.host, cause=cause, in_s=retry_s)
        self._results.labels("retried").inc()
        return retry_s
