"""Hand-made messages for the map and the API, and a server that plays them with no broker."""

import asyncio
import threading
import time
from contextlib import AsyncExitStack
from dataclasses import replace

import msgspec

from geoatf.messages import Alert, Alternative, Heartbeat, ZoneEvent, ZoneOutline
from geoatf.units import FOOT_M
from geoatf_stream.api.sky import Sky
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.sending import send_keyed
from geoatf_stream.listening import listening
from geoatf_stream.map.app import build_app
from tests.support.flights import EAST, T0, WEST

TOPICS = ("forecasts", "alerts", "zones", "heartbeat")
SQUARE = [(-30.1, 44.9), (-29.9, 44.9), (-29.9, 45.1), (-30.1, 45.1), (-30.1, 44.9)]
RANGE = ZoneOutline("Range 7", [[SQUARE]], floor_ft=None, ceiling_ft=40_000, reference="sea")


def changed(message, **fields):
    return msgspec.structs.replace(message, **fields)


def with_turns(flight, time_s, *turns):
    """A forecast with an alternative for each `(degrees to the right, probability)`."""
    forecast = flight.forecast(time_s)
    here = replace(flight, origin=(forecast.lat, forecast.lon), east_nm=0, north_nm=0, at_s=time_s)
    here = replace(here, ft=forecast.alt_m / FOOT_M)
    paths = [replace(here, track_deg=flight.track_deg + degrees).forecast(time_s).path for degrees, _ in turns]
    return changed(forecast, alternatives=[Alternative(p, path) for (_, p), path in zip(turns, paths, strict=True)])


def alert(time_s=200, pair=(EAST, WEST), closest_s=300, epoch=T0, **fields):
    addresses = tuple(flight.icao24 for flight in pair)
    lat, lon, alt_m = pair[0].forecast(closest_s).lat, pair[0].forecast(closest_s).lon, pair[0].forecast(0).alt_m
    times = {"time": epoch + time_s, "loss_time": epoch + closest_s - 20, "closest_time": epoch + closest_s}
    place = {"horizontal_m": 926.0, "vertical_m": 0.0, "lat": lat, "lon": lon, "alt_m": alt_m}
    made = Alert(1, "-".join(addresses), "new", aircraft=addresses, level="alert", probability=0.9, **times, **place)
    return changed(made, **fields)


def zone_event(time_s=200, flight=EAST, **fields):
    at = flight.forecast(time_s)
    names = {"zone": RANGE.name, "icao24": at.icao24, "callsign": at.callsign, "status": "approaching"}
    place = {"lat": at.lat, "lon": at.lon, "alt_m": at.alt_m}
    return changed(ZoneEvent(1, "z1", "new", at.time, **names, entry_time=T0 + 266, probability=0.8, **place), **fields)


def heartbeat(**fields):
    return changed(Heartbeat(1, "one", time.time(), valid_s=4, state="checking", lag_s=0, open=0), **fields)


async def publish(kafka, role, messages):
    async with clients.producer(kafka) as producer:
        records = [(b"key", each if isinstance(each, bytes) else msgspec.json.encode(each)) for each in messages]
        await asyncio.gather(*await send_keyed(producer, kafka.topic(role), records))


class Thread:
    """An event loop beside a test that has none of its own, as one with Playwright cannot."""

    def __init__(self):
        self.loop, self._running = asyncio.new_event_loop(), AsyncExitStack()
        threading.Thread(target=self.loop.run_forever, daemon=True).start()

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result()

    def call(self, function, *arguments):
        async def call():
            return function(*arguments)

        return self.run(call())

    def enter(self, context):
        return self.run(self._running.enter_async_context(context))

    def leave_all(self):
        self.run(self._running.aclose())

    def close(self):
        async def cancel_all():
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        self.leave_all()
        self.run(cancel_all())
        self.loop.call_soon_threadsafe(self.loop.stop)


class Stage:
    """A served sky whose flights go on in real time from 200 s, as if Kafka and an alert service were up.

    `make(flight, time_s)` gives a forecast. Take a flight out of `flights` to silence it, and set `beat` to None to
    stop the heartbeat.
    """

    def __init__(self, thread, *flights, source=None, epoch=T0, history_s=100, make=None, port=0, **options):
        self.sky, self.flights, self.beat, self._thread = Sky(source), list(flights), heartbeat(), thread
        self._make, self._epoch = make or (lambda flight, time_s: flight.forecast(time_s)), epoch
        self._next_s = {flight.icao24: 200 - history_s + flight.phase_s for flight in flights}
        self._zero_at = time.time() - 200
        self._tick()
        self.url = thread.enter(listening(build_app(self.sky, **options), "127.0.0.1", port))
        self.port = int(self.url.strip("/").rpartition(":")[2])
        asyncio.run_coroutine_threadsafe(self._play(), thread.loop)

    def add(self, message):
        add = {Alert: self.sky.add_alert, ZoneEvent: self.sky.add_zone_event}.get(type(message), self.sky.add)
        self._thread.call(add, message, time.time())

    def _tick(self):
        now = time.time()
        for flight in list(self.flights):
            while self._zero_at + (time_s := self._next_s[flight.icao24]) <= now:
                self.sky.add(changed(self._make(flight, time_s), time=self._epoch + time_s), self._zero_at + time_s)
                self._next_s[flight.icao24] += 15
        self.sky.answered_at = dict.fromkeys(TOPICS, time.time())
        if self.beat:
            self.sky.add_heartbeat(self.beat, time.time())
        self.sky.events.flush()

    async def _play(self):
        while True:
            await asyncio.sleep(0.1)
            self._tick()
