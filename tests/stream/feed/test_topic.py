import asyncio
import json
import subprocess
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from geoatf import GeoATFError
from geoatf.ingest import lines
from geoatf.ingest.clock import TopicClock
from geoatf.ingest.parsed import Reading
from geoatf.ingest.parser import Parser
from geoatf_stream.feed import listen
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.kafka.topics import ensure_topics
from tests.support.command import GEOATF, environment, geoatf, wait_for
from tests.support.recordings import (
    as_aircraft_json,
    as_sbs,
    forecasts_of,
    frames,
    hexes,
    reports_in,
    same,
    states,
    text_of,
)


def parse(values, times_ms):
    parsed = Parser(Reading(live=True)).push_records(values).parsed
    return TopicClock(Counter()).push(parsed, np.array(times_ms) / 1000)


@pytest.mark.parametrize(
    "line",
    [
        "{hex}",
        "*{hex};",
        "@0000DEADBEEF{hex};",
        "{ms},{hex}",
        "{iso} {hex}",
        '{{"timestamp": {s}, "frame": "{hex}"}}',
    ],
)
def test_records_of_frames_are_read_in_every_line_format(line):
    sent = frames(duration_s=5)
    times = sent["time_ms"].tolist()
    values = [
        line.format(hex=text, ms=ms, s=ms / 1000, iso=pd.Timestamp(ms, unit="ms").isoformat()).encode()
        for text, ms in zip(hexes(sent), times, strict=True)
    ]
    assert same(parse([*values, None, b"junk"], [*times, 0, 0]), sent)


def test_records_of_positions_are_read_in_every_line_format(tmp_path):
    table = states(5)
    table.to_csv(tmp_path / "clean")
    written_ms = int(table.time.max()) * 1000
    for values in (
        table.to_json(orient="records", lines=True).encode().splitlines(),
        [json.dumps(reply).encode() for reply in as_aircraft_json(table)],
        as_sbs(table).splitlines(),
        [b"\nSTA,,1,1,ABCDEF,1,,,,,RM\n" + line for line in as_sbs(table).lower().splitlines()],
        as_sbs(table.assign(lastposupdate=table.lastposupdate + 2 * 3600)).splitlines(),  # in local time
    ):
        assert same(parse(values, [written_ms] * len(values)), reports_in(tmp_path / "clean"))


def test_a_feed_may_not_read_the_topic_that_it_writes():
    with pytest.raises(GeoATFError, match="also where this feed writes"):
        listen(["kafka://adsb.raw"], Counter(), kafka=Kafka())


async def produce_unkeyed(kafka, topic, reports):
    """One line a record, in turn on each partition, as a producer that knows nothing of aircraft would."""
    await ensure_topics(replace(kafka, raw_topic=topic), "raw")
    async with clients.producer(kafka) as producer:
        acks = [
            await producer.send(topic, line, partition=n % kafka.partitions) for n, line in enumerate(text_of(reports))
        ]
        await asyncio.gather(*acks)


def test_a_backlog_is_merged_in_order_and_a_restart_loses_nothing(kafka, hear, tmp_path, monkeypatch):
    monkeypatch.setattr("geoatf_stream.feed.topic._HELD_RECORDS", 100)
    topic = f"{kafka.topic_prefix}.theirs"
    (tmp_path / "all").write_bytes(lines.encode(frames(10, 120)))
    sent = reports_in(tmp_path / "all")
    early, late = sent[:2000], sent[2000:]

    async def run(reports):
        await produce_unkeyed(kafka, topic, reports)
        last = text_of(reports[-1:])[0]
        return (await hear([f"kafka://{topic}"], lambda heard: last in text_of(heard[-9:]), kafka=kafka))[0]

    first = asyncio.run(run(early))
    assert first["time_ms"].tolist() == early["time_ms"].tolist()
    assert set(text_of(first) + text_of(asyncio.run(run(late)))) == set(text_of(sent))


def test_an_unkeyed_topic_through_feed_and_two_workers_gives_the_files_forecasts(kafka, tmp_path):
    topic = f"{kafka.topic_prefix}.theirs"
    (tmp_path / "all").write_bytes(lines.encode(frames(16, 120)))
    sent = reports_in(tmp_path / "all")
    expected = {(forecast.icao24, forecast.time) for forecast in forecasts_of(sent)}
    asyncio.run(ensure_topics(kafka, "raw", "forecasts"))
    asyncio.run(produce_unkeyed(kafka, topic, sent))

    def start(*args):
        return subprocess.Popen([*GEOATF, *args], env=environment(kafka), stderr=subprocess.DEVNULL)

    async def members():
        async with clients.admin(kafka) as admin:
            (reply,) = await admin.describe_consumer_groups([kafka.group("serve")])
            _, _, state, _, _, joined, *_ = reply.groups[0]
            return len(joined) if state == "Stable" else 0

    async def committed():
        async with clients.admin(kafka) as admin:
            offsets = await admin.list_consumer_group_offsets(kafka.group(f"feed.{topic}"))
            return sum(offset.offset for offset in offsets.values())

    def published():
        rows = map(json.loads, geoatf("tail", "--no-follow", kafka=kafka).stdout.splitlines())
        found = {(row["icao24"], row["time"]) for row in rows}
        return len(found) >= len(expected) and found

    running = [start("serve", "--model", "dead-reckoning", "--metrics-port", "0") for _ in range(2)]
    try:
        wait_for(lambda: asyncio.run(members()) == 2, "both workers")
        running.append(feed := start("feed", f"kafka://{topic}"))
        wait_for(lambda: asyncio.run(committed()) == len(sent), "the feed's commit")
        assert wait_for(published, "the forecasts") == expected
        feed.terminate()
        assert feed.wait(30) == 0
    finally:
        for process in running:
            process.kill()
            process.wait()
