import asyncio
import json
import subprocess
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from aiokafka import AIOKafkaProducer

from geoatf import GeoATFError
from geoatf.ingest import lines
from geoatf.ingest.clock import timed
from geoatf.ingest.live import TopicClock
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
    in_traffic_names,
    reports_in,
    same,
    states,
    text_of,
)


def parse(values, times_ms):
    parsed = Parser(Reading(live=True)).push_records(values).parsed
    return timed(parsed.reports, TopicClock().times(parsed, np.array(times_ms) / 1000), Counter())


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


@pytest.mark.parametrize("late_s", [0, 40, 200])
@pytest.mark.parametrize("hours", [1, -7, 5.5])
def test_each_record_of_sbs_is_read_in_its_own_zone(hours, late_s):
    table = states(20, ["000001", "000002"])
    local = table.assign(lastposupdate=table.lastposupdate + (table.icao24 == "000001") * hours * 3600)
    written_ms = np.repeat(table.time * 1000, 3) + (np.arange(3 * len(table)) < 3) * late_s * 1000
    reports = parse(as_sbs(local).splitlines(), written_ms)
    assert (reports["time_ms"] / 1000).tolist() == table.lastposupdate.tolist() and np.isfinite(
        reports["speed_mps"]
    ).all()


@pytest.mark.parametrize("hours", [0, 1, 4])
def test_a_backlog_of_sbs_keeps_its_zone(hours):
    table = states(2400, ["000001"])[::20]
    local = table.assign(lastposupdate=table.lastposupdate + hours * 3600)
    written_ms = np.where(table.index == 0, table.time, table.time.max()) * 1000
    reports = parse(as_sbs(local).splitlines(), np.repeat(written_ms, 3))
    assert (reports["time_ms"] / 1000).tolist() == table.lastposupdate.tolist()


@pytest.mark.parametrize(
    "bad",
    [
        b"MSG,3,1,1,ABCDEF,1,01/02/2024,12:00:00.000,,,,9000,,,1,2,,,,,,0",
        b"MSG,3,1,1,ABCDEF,1,soon,now,,,,high,,,here,there,,,,,,0",
        b'{"timestamp": 1700000000, "icao24": "abcdef", "latitude": 1, "longitude": 2, "altitude": 9000}',
        b'{"level": "info", "time": "today"}',
        b"01/02/2024 12:00:00,8D00F0015809670448D60D4EC20D",
    ],
)
def test_unreadable_records_cost_no_others(bad):
    table, sent = states(5), frames(duration_s=5)
    planes = [
        json.dumps(plane | {"now": reply["now"]}).encode()
        for reply in as_aircraft_json(table)
        for plane in reply["aircraft"]
    ]
    loose = [f"{text} {time_ms}".encode() for text, time_ms in zip(hexes(sent), sent["time_ms"], strict=True)]
    good = as_sbs(table).splitlines() + planes + loose + text_of(sent)
    written_ms = [int(table.time.max()) * 1000] * (len(good) + 200)
    assert same(parse([bad] * 200 + good, written_ms), parse(good, written_ms))
    assert len(parse(good, written_ms)) == 2 * len(table) + 2 * len(sent)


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


def test_records_wait_for_a_needed_option_and_unreadable_ones_are_kept(kafka, hear):
    topic = f"{kafka.topic_prefix}.theirs"
    rows = in_traffic_names(states(1), feet=True).to_json(orient="records", lines=True, date_format="iso")

    async def run():
        await ensure_topics(replace(kafka, raw_topic=topic), "raw")
        async with clients.producer(kafka) as producer:  # the other partitions stay silent
            await asyncio.gather(
                *[await producer.send(topic, value, partition=0) for value in (rows.encode(), b"junk")]
            )
        with pytest.raises(GeoATFError, match="Pass --units"):
            await hear([f"kafka://{topic}"], len, kafka=kafka)
        heard, _ = await hear([f"kafka://{topic}"], len, kafka=kafka, units="aviation")
        async with clients.reader(kafka, kafka.topic("rejected"), "earliest") as consumer:
            return heard, json.loads((await consumer.getone()).value)

    heard, letter = asyncio.run(run())
    assert heard["alt_m"].tolist() == [3048] * 3
    assert (letter["reason"], letter["topic"], letter["offset"]) == ("bad_line", topic, 1)


def test_an_open_transaction_holds_up_no_other_partition(kafka, hear):
    topic, sent = f"{kafka.topic_prefix}.theirs", frames(duration_s=5)

    async def run():
        await ensure_topics(replace(kafka, raw_topic=topic), "raw")
        async with AIOKafkaProducer(bootstrap_servers=kafka.bootstrap_servers, transactional_id=topic) as stuck:
            await stuck.begin_transaction()
            await stuck.send_and_wait(topic, b"never committed", partition=1)
            async with clients.producer(kafka) as producer:
                await producer.send_and_wait(topic, lines.encode(sent), partition=0)
            heard, _ = await hear([f"kafka://{topic}"], len, kafka=kafka)
            await stuck.abort_transaction()
        return heard

    assert asyncio.run(run())["time_ms"][0] == sent["time_ms"][0]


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
