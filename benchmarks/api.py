"""The CPU of `geoatf map` with many event streams open on Apache Kafka, and the time of its lists. Linux only.

python -m benchmarks.api [--aircraft 20000] [--streams 200]

Live traffic plays for 15 s to fill the server, and then for 15 s with each kind of stream. Five more clients never
read. One aircraft in three has two alternatives.
"""

import argparse
import asyncio
import itertools
import logging
import subprocess
import tempfile
import time
from collections import Counter

import aiohttp
import msgspec
import numpy as np

from benchmarks.alerts import records, usage
from geoatf.messages import Alternative, decode_forecast
from geoatf.units import STEP_S
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.sending import send_keyed
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.kafka.topics import ensure_topics
from tests.support.broker import Broker, free_port
from tests.support.command import GEOATF, environment

TICKS, STALLED = 150, 5
LISTS = ("/00000a", "?bbox=1,48,4,50", "", "?format=geojson")


def with_alternatives(key, value):
    forecast = decode_forecast(value, Counter())
    forecast.alternatives = [Alternative(0.2, forecast.path)] * 2 if int(key, 16) % 3 == 0 else []
    return key, msgspec.json.encode(forecast)


class Reader(asyncio.BufferedProtocol):
    """Only counts bytes, so as to leave the cores to the server. It starts from an event id, with no snapshot."""

    buffer = bytearray(1 << 20)

    def __init__(self, query):
        self.query, self.bytes = query, 0

    def connection_made(self, transport):
        transport.write(f"GET /v1/events?{self.query} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())

    def get_buffer(self, _):
        return self.buffer

    def buffer_updated(self, size):
        self.bytes += size


async def play(producer, topic, messages):
    began_at = time.monotonic()
    for tick in range(TICKS):
        await send_keyed(producer, topic, messages[tick * len(messages) // TICKS : (tick + 1) * len(messages) // TICKS])
        await asyncio.sleep(began_at + (tick + 1) * STEP_S / TICKS - time.monotonic())


async def last_id(http):
    return (await (await http.get("/v1/alerts")).json())["last_event_id"]


async def check(http, event_id, wanted):
    """One more stream, which is read properly. Gives when it had every forecast."""
    async with http.get("/v1/events", headers={"Last-Event-ID": event_id}) as response:
        async for line in response.content:
            assert line != b"event: reset\n", "the server fell behind"
            if (wanted := wanted - (line == b"event: forecast\n")) == 0:
                return time.monotonic()
    raise AssertionError("the stream ended early")


async def measure(kafka, port, server, rounds, streams):
    loop, topic = asyncio.get_running_loop(), kafka.topic("forecasts")
    corners = np.random.default_rng(0).integers([-10, 36], [20, 50], (streams, 2))
    boxes = [f"bbox={west},{south},{west + 10},{south + 10}&" for west, south in corners]
    kinds = {"no streams": [], "streams of 10 by 10 degrees": boxes, "streams of everything": [""] * streams}
    async with clients.producer(kafka) as producer, aiohttp.ClientSession(f"http://127.0.0.1:{port}") as http:
        await play(producer, topic, next(rounds))
        for (kind, queries), messages in zip(kinds.items(), rounds, strict=False):
            await asyncio.sleep(2)
            event_id = await last_id(http)
            readers = [Reader(f"{query}last_event_id={event_id}") for query in queries + queries[:STALLED]]
            links = [(await loop.create_connection(lambda r=r: r, "127.0.0.1", port))[0] for r in readers]
            for link in links[len(queries) :]:
                link.pause_reading()
            checking, before_s = asyncio.create_task(check(http, event_id, len(messages))), usage(server)[0]
            await play(producer, topic, messages)
            played_at = time.monotonic()
            late_s = await asyncio.wait_for(checking, 60) - played_at
            cpu_s, megabytes = usage(server)
            sent = sum(reader.bytes for reader in readers) / 1e6 / STEP_S
            print(
                f"{len(queries) or ''} {kind}: {(cpu_s - before_s) / STEP_S:.2f} of a core, {megabytes:.0f} MB, "
                f"{sent:.0f} MB/s sent, the last forecast {late_s:.1f} s after it was published".strip()
            )
            for link in links:
                link.abort()
        for query in LISTS:
            times_s = []
            for _ in range(3):
                began_at = time.perf_counter()
                body = await (await http.get("/v1/forecasts" + query, raise_for_status=True)).read()
                times_s.append(time.perf_counter() - began_at)
            print(f"/v1/forecasts{query}: {len(body) / 1e3:,.0f} kB in {1000 * min(times_s):.1f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--aircraft", type=int, default=20_000)
    parser.add_argument("--streams", type=int, default=200)
    options = parser.parse_args()
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it reports each retry on a new topic
    messages = itertools.starmap(with_alternatives, records(options.aircraft, "europe"))
    rounds = [list(itertools.islice(messages, options.aircraft)) for _ in range(4)]
    with tempfile.TemporaryDirectory() as folder, Broker(folder) as broker:
        kafka, port = Kafka(broker.address), free_port()
        asyncio.run(ensure_topics(kafka, "forecasts", "alerts"))
        server = subprocess.Popen([*GEOATF, "map", "--port", str(port)], env=environment(kafka))
        try:
            asyncio.run(measure(kafka, port, server, iter(rounds), options.streams))
        finally:
            server.terminate()
            server.wait()


if __name__ == "__main__":
    main()
