import asyncio
import json
import math
import time
from collections import Counter

import numpy as np
import pytest

from geoatf.ingest import lines
from geoatf.ingest.order import join
from geoatf.reports import REPORT
from geoatf_stream.kafka.raw import raw_publisher
from geoatf_stream.replay import paced
from tests.support.command import geoatf
from tests.support.recordings import START_S, beast, frames, reports_in, text_of


def play(times_ms, speed, **options):
    """Each report's time, and the seconds after which it was given."""
    reports = np.zeros(len(times_ms), REPORT)
    reports["time_ms"] = times_ms

    async def run():
        started = time.monotonic()
        batches = paced(np.array_split(reports, 2), speed, **options)
        return [
            (time_ms, time.monotonic() - started) async for batch in batches for time_ms in batch["time_ms"].tolist()
        ]

    return zip(*asyncio.run(asyncio.wait_for(run(), 30)), strict=True)


def test_no_report_is_given_before_its_time():
    times_ms, waits_s = play(range(0, 5000, 250), speed=10)
    assert times_ms == tuple(range(0, 5000, 250))
    assert all(wait_s >= time_ms / 10_000 - 0.002 for time_ms, wait_s in zip(times_ms, waits_s, strict=True))


@pytest.mark.parametrize("odd_ms", [100_000, 10**12, -(10**9)])
def test_a_wild_time_is_not_waited_for(odd_ms):
    sent = (0, 100, odd_ms, 200, 300, 400, 500, 600)
    times_ms, waits_s = play(sent, speed=1)
    assert times_ms == sent and waits_s[-1] > 0.45


def test_a_jump_in_time_is_not_waited_out_and_pacing_goes_on():
    _, waits_s = play([0, 100, 86_400_000, 86_400_200, 50, 250], speed=1)
    assert waits_s[-1] >= 0.498


def test_shifting_to_now_keeps_the_intervals():
    before = time.time()
    times_ms, _ = play([5000, 5250, 900_000], math.inf, shift_to_now=True)
    assert before - 0.001 <= times_ms[0] / 1000 <= time.time() + 0.001 and np.diff(times_ms).tolist() == [250, 894_750]


def test_replay_sends_the_files_reports_but_not_into_live_traffic_unless_forced(kafka, tmp_path):
    (path := tmp_path / "capture").write_bytes(beast(frames()))

    def replay(*options):
        return geoatf("replay", path, "--speed", "max", *options, kafka=kafka, check=False)

    def topic():
        records = geoatf("tail", "raw", "--no-follow", kafka=kafka).stdout.splitlines()
        return [json.loads(record)["value"].encode() for record in records]

    async def go_live():
        live = frames(2, 3)
        live["time_ms"] += round((time.time() - START_S) * 1000)
        async with raw_publisher(kafka) as publisher:
            await publisher.publish(live)
        return live

    assert replay().returncode == replay().returncode == 0  # an earlier replay is not live traffic
    live = asyncio.run(go_live())
    refusal = replay()
    assert refusal.returncode == 1 and "carries live traffic" in refusal.stderr and "--force" in refusal.stderr
    assert replay("--force").returncode == 0
    records = topic()
    found = lines.decode(records, [0] * len(records), Counter()).reports
    assert sorted(text_of(found)) == sorted(text_of(join([reports_in(path)] * 3 + [live])))
