import asyncio
import gzip
import json
import time
from collections import Counter
from contextlib import asynccontextmanager

import numpy as np
import pytest
from structlog.testing import capture_logs

from geoatf import GeoATFError
from geoatf.ingest.live import LiveClock
from geoatf.ingest.order import join
from geoatf.ingest.parsed import Clock, Parsed, Reading
from geoatf.ingest.parser import Parser
from geoatf.reports import REPORT, Kind
from geoatf_stream.feed import Live, is_url, listen
from tests.support.recordings import avr, beast, forecasts_of, frames, gps_ticks_of, hexes, reports_in, ticks_of

NOW_MS = 1_800_000_000_000


class Connection:
    def __init__(self):
        self.parser, self.clock = Parser(Reading(live=True)), LiveClock(Reading(live=True))

    def push(self, data, now_ms):
        return self.clock.push(self.parser.push(data), now_ms)


@asynccontextmanager
async def receiver(*connections):
    """A port that gives each connection in turn its bytes and stays silent. None hangs up at once."""
    script, writers = iter(connections), []

    async def serve(_, writer):
        writers.append(writer)
        if (content := next(script, b"")) is None:
            writer.close()
        else:
            writer.write(content)

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    try:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        server.close()
        for writer in writers:
            writer.close()


@pytest.mark.parametrize(
    ("scheme", "name"), [("beast", "helsinki_20260106_075753.beast.gz"), ("sbs", "doubled-frames.sbs.gz")]
)
def test_a_real_capture_over_tcp_gives_the_files_reports(shared, hear, scheme, name):
    path = shared / "data" / "formats" / name
    expected = reports_in(path)

    async def run():
        async with receiver(gzip.decompress(path.read_bytes())) as place:
            return await hear([f"{scheme}://{place}"], lambda heard: len(heard) >= 0.998 * len(expected))

    heard, _ = asyncio.run(run())
    assert abs(heard["time_ms"][0] / 1000 - time.time()) < 1000
    assert np.ptp(heard["time_ms"]) == pytest.approx(np.ptp(expected["time_ms"]), abs=2000)
    assert len(forecasts_of(heard)) == pytest.approx(len(forecasts_of(expected)), rel=0.05, abs=8)


def test_real_avr_with_banners_and_a_reset_goes_on_in_time(shared):
    path = shared / "data" / "formats" / "telnet-clips.avr.gz"
    content, parser = gzip.decompress(path.read_bytes()), Connection()
    heard = join([parser.push(content[start : start + 1400], NOW_MS) for start in range(0, len(content), 1400)])
    assert len(heard) > len(reports_in(path)) and np.diff(heard["time_ms"]).min() >= 0


def test_overlapping_receivers_are_merged_without_duplicates(hear):
    sent = frames(duration_s=30)
    sent = sent.compress(sent["kind"] <= Kind.ODD)
    first = np.delete(sent, np.s_[1:-1:3])

    async def run():
        async with receiver(beast(first)) as one, receiver(avr(sent, ticks_of(sent, 9999))) as two:
            return await hear([f"beast://{one}", f"avr://{two}"], lambda heard: len(heard) >= len(sent))

    Connection().push(avr(sent), 0), Connection().push(beast(sent), 0)
    heard, dropped = asyncio.run(run())
    assert sorted(hexes(heard)) == sorted(hexes(sent)) and dropped["duplicate"] >= len(first) - 10


def test_it_reconnects_after_hang_ups_and_silence_backing_off(hear):
    sent = frames(duration_s=10)

    async def run():
        async with receiver(None, None, b"", *[beast(sent)] * 9) as place:
            return await hear([place], len, Live(silence_timeout=0.3))

    with capture_logs() as logs:
        asyncio.run(run())
    lost = [(entry["cause"], entry["retry_s"]) for entry in logs if entry["event"] == "source lost"]
    assert lost[:3] == [
        ("closed by the other end", 0.02),
        ("closed by the other end", 0.04),
        ("silent for 0.3 s", 0.08),
    ]


def test_one_dead_receiver_does_not_hold_up_another(hear):
    async def run():
        async with receiver(*[None] * 99) as dead, receiver(beast(frames(duration_s=10))) as alive:
            return await hear([dead, alive], len)

    assert len(asyncio.run(run())[0])


def test_frames_without_a_clock_are_timed_by_arrival():
    sent = frames(duration_s=3)
    for content in (beast(sent, [0xFF004D4C4154] * len(sent)), "".join(f"*{text};\n" for text in hexes(sent)).encode()):
        assert Connection().push(content, NOW_MS)["time_ms"].tolist() == [NOW_MS] * len(sent)


@pytest.mark.parametrize("clock", [ticks_of, lambda sent: gps_ticks_of(sent, 86_390)])
def test_a_receivers_intervals_outlast_uneven_delivery(clock):
    sent, parser, heard = frames(duration_s=30), Connection(), []
    for number, part in enumerate(np.array_split(sent, 40)):
        heard.append(parser.push(beast(part, clock(part)), int(part["time_ms"][-1]) + number % 2 * 300))
    heard = join(heard)
    late_ms = heard["time_ms"][[0, 50, -1]] - sent["time_ms"][[0, 50, -1]]
    assert len(heard) >= len(sent) - 2 and abs(late_ms[1] - late_ms[0]) < 10 and np.abs(late_ms).max() <= 600


def live_times(*batches, kind=Clock.LOCAL):
    """Each batch is (our time, the receiver's times)."""
    clock, times = LiveClock(Reading(live=True)), []
    for now_ms, clock_ms in batches:
        reports, rows = np.zeros(len(clock_ms), REPORT), np.arange(len(clock_ms))
        times += clock.push(Parsed.of((reports, rows), np.divide(clock_ms, 1000), kind), NOW_MS + now_ms)[
            "time_ms"
        ].tolist()
    return [time_ms - NOW_MS for time_ms in times]


def test_a_drifting_crystal_stays_on_our_clock():
    assert live_times(*[(second * 1000, [round(second * 1000.2)]) for second in range(0, 7200, 5)])[
        -1
    ] == pytest.approx(7_195_000, abs=5)


def test_a_wild_clock_costs_its_frame_and_a_reset_none():
    clock_ms = [[90_000 + 1000 * second] for second in range(10)] + [[1000 * second] for second in range(10)]
    clock_ms[6].insert(0, 10**12)
    assert live_times(*zip(range(0, 20_000, 1000), clock_ms, strict=True)) == list(range(0, 20_000, 1000))


@pytest.mark.parametrize("kind", [Clock.LOCAL, Clock.UNIX])
@pytest.mark.parametrize("whose", ["host", "receiver"])
@pytest.mark.parametrize("step_ms", [600_000, -600_000, 30_000])
def test_after_either_clock_steps_times_are_right_within_seconds(kind, whose, step_ms):
    true_ms = np.arange(0, 60_000, 500)
    stepped_ms = true_ms + step_ms * (true_ms >= 20_000)
    host_ms, own_ms = (stepped_ms, true_ms) if whose == "host" else (true_ms, stepped_ms)
    times = live_times(*zip(host_ms.tolist(), NOW_MS + own_ms[:, None], strict=True), kind=kind)
    wrong_ms = true_ms[np.abs(times - host_ms) > 50]
    assert ((wrong_ms >= 20_000) & (wrong_ms < 23_000)).all()


@pytest.mark.parametrize("kind", [Clock.LOCAL, Clock.UNIX])
def test_a_backlog_keeps_its_times(kind):
    true_ms = np.arange(0, 200_000, 500)
    arrival_ms = np.where(true_ms < 20_000, true_ms, np.maximum(true_ms, 100_000 + true_ms // 10))
    times = live_times(*zip(arrival_ms.tolist(), NOW_MS + true_ms[:, None], strict=True), kind=kind)
    assert np.abs(times - true_ms).max() < 50


@pytest.mark.parametrize("fast_s", [0, 600])
def test_a_replys_clock_is_its_own_time_and_not_that_of_its_old_positions(fast_s):
    reading = Reading(live=True)
    parser, clock = Parser(reading), LiveClock(reading)
    for now_ms in range(NOW_MS, NOW_MS + 5000, 1000):
        plane = {"hex": "abcdef", "lat": 1, "lon": 2, "alt_baro": 9000, "seen_pos": 25}
        reply = json.dumps({"now": now_ms / 1000 + fast_s, "aircraft": [plane]}).encode()
        heard = clock.push(parser.push_reply(reply), now_ms)
    assert heard["time_ms"].tolist() == [now_ms - 25_000]


def test_a_port_that_mixes_clocks_is_timed_by_arrival():
    times = live_times(*[(second * 1000, [second * 1000, 10**9 + second * 1000]) for second in range(60)])
    assert times[-4:] == [58_000, 58_000, 59_000, 59_000]


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("capture.beast", "geoatf replay"),
        ("ftp://me:secret@127.0.0.1", "'ftp://127.0.0.1' is not a live source"),
        ("beast://127.0.0.1:99999", "bad host or port"),
        ("kafka://127.0.0.1:9/topic", "only a topic"),
    ],
)
def test_a_bad_url_fails_at_once(url, message):
    with pytest.raises(GeoATFError, match=message):
        listen([url], Counter())


def test_urls_are_told_from_files():
    assert [is_url(text) for text in ("beast://pi", "opensky://", "beast", "C:\\log.csv")] == [True, True, False, False]
