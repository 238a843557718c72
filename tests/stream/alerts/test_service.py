import asyncio
import itertools
import json
import signal
import subprocess
import sys
import urllib.request
from dataclasses import replace
from pathlib import Path

import msgspec
import pytest
from aiokafka import TopicPartition

from geoatf.errors import GeoATFError
from geoatf.messages import decode_heartbeat, decode_zone_event
from geoatf_stream.alerts.audit import missing
from geoatf_stream.kafka import clients
from tests.support.alerts import SCENE, has_checked, offline, publish, published, serve, service_of, until, write
from tests.support.broker import free_port
from tests.support.command import GEOATF, environment, wait_for
from tests.support.flights import BYSTANDER, EAST, T0, WEST, in_order, lives


def test_kafka_gives_the_alerts_that_a_file_does_and_bad_records_are_counted(kafka):
    asyncio.run(publish(kafka, SCENE, junk=[b"{", None, b'{"v": 1}']))
    service = service_of(kafka)
    asyncio.run(serve(service))
    assert asyncio.run(published(kafka)) == offline(SCENE) != []
    assert asyncio.run(published(kafka, decode=bool)) and service.metrics.drops == {"malformed": 3}


def test_a_flat_out_replay_with_one_partition_a_second_behind_gives_the_same_alerts(kafka):
    hour = [(replace(EAST, at_s=at_s), replace(WEST, at_s=at_s, phase_s=0), at_s) for at_s in range(300, 3600, 700)]
    eastbound = in_order(*(east.forecasts(at_s - 300, at_s + 120) for east, _, at_s in hour))
    westbound = in_order(*(west.forecasts(at_s - 300, at_s + 120) for _, west, at_s in hour))
    service = service_of(kafka, linger_s=3)
    steps = publish(kafka, westbound), asyncio.sleep(1), publish(kafka, eastbound)
    asyncio.run(serve(service, lambda: service.state == "idle", *steps))
    expected, alerts = offline(in_order(eastbound, westbound)), asyncio.run(published(kafka))
    assert alerts == expected and len(lives(alerts)) == 5
    first, *others = lives(alerts)
    assert missing(expected, itertools.chain(*others)) == first[:1] and missing(expected, alerts) == []


def test_a_partition_that_comes_minutes_late_loses_no_alert(embedded):
    service = service_of(embedded)
    early, late = EAST.forecasts() + BYSTANDER.forecasts(), WEST.forecasts()
    asyncio.run(serve(service, publish(embedded, early), has_checked(service, len(early)), publish(embedded, late)))
    (life,) = lives(asyncio.run(published(embedded)))
    assert life[0].time - T0 < 65


def test_alerts_end_when_the_whole_stream_stops(embedded, monkeypatch):
    asyncio.run(publish(embedded, SCENE[:30]))
    service = service_of(embedded)
    check = service._checker.check
    monkeypatch.setattr(service._checker, "check", lambda forecasts, waited_s: check(forecasts, 100 * waited_s))
    ended = {"kind": "alerts", "state": "end"}
    name = f"{service.metrics.namespace}_published_total"
    asyncio.run(serve(service, lambda: service.metrics.registry.get_sample_value(name, ended), finish=False))
    (life,) = lives(asyncio.run(published(embedded)))
    assert life[-1].reason == "lost"


def test_bad_records_on_its_own_topics_cannot_stop_its_start(embedded, tmp_path):
    (tmp_path / "zones.json").write_text('{"type": "Polygon", "coordinates": [[[-31, 44], [-30, 44], [-30, 46]]]}')
    good = msgspec.to_builtins(offline(SCENE)[0]) | {"id": "x", "aircraft": ["00e001", "00e002"]}
    changes = [{"aircraft": ["zz", "<b>"]}, {"aircraft": ["00e002", "00e001"]}, {"time": 1e300}, {"v": 2}, {"lat": 1e9}]
    junk = [None, b"\xff", b"[" * 5000, *(json.dumps(good | change).encode() for change in changes)]
    for role in ("alerts", "zones", "heartbeat"):
        asyncio.run(write(embedded, role, {0: junk}))
    service = service_of(embedded, zones=tmp_path / "zones.json")
    asyncio.run(serve(service, publish(embedded, SCENE)))
    alerts = [alert for alert in asyncio.run(published(embedded)) if alert and alert.id != "x"]
    assert lives(alerts) == lives(offline(SCENE)) and service.metrics.drops["bad_own_record"] >= len(junk)
    visits = lives(filter(None, asyncio.run(published(embedded, "zones", decode_zone_event))))
    assert {life[0].icao24 for life in visits if life[-1].reason == "left"} == {"00f001", "00f002"}


def test_the_heartbeat_says_what_is_checked_and_keeps_a_second_service_out(embedded, monkeypatch):
    monkeypatch.setattr("geoatf_stream.alerts.heartbeat.VALID_S", 1.5)
    service = service_of(embedded, only=["00F001,~00f009"])

    async def second():
        with pytest.raises(GeoATFError, match="another alert service"):
            await service_of(embedded).run()

    steps = lambda: service.state == "idle", second(), publish(embedded, SCENE), has_checked(service, len(SCENE))
    asyncio.run(serve(service, *steps, asyncio.sleep(0.6)))
    beats = asyncio.run(published(embedded, "heartbeat", decode_heartbeat))
    states = [state for state, _ in itertools.groupby(beat.state for beat in beats)]
    assert states == ["starting", "idle", "checking", "stopped"]
    assert (beats[0].only, beats[0].zones, beats[1].zones) == (["00f001", "~00f009"], [], None)


def test_a_check_that_hangs_is_not_called_checking(embedded, monkeypatch):
    monkeypatch.setattr("geoatf_stream.alerts.heartbeat.VALID_S", 0.5)
    service = service_of(embedded)

    async def hang():
        monkeypatch.setattr(service, "_compute", lambda *_: asyncio.Future())
        await until(lambda: service.state != "checking")
        assert service.state == "behind"

    asyncio.run(serve(service, publish(embedded, SCENE), lambda: service.state == "checking", hang(), finish=False))


async def committed(kafka):
    async with clients.admin(kafka) as admin:
        offsets = await admin.list_consumer_group_offsets(kafka.group("alerts"))
    return offsets.get(TopicPartition(kafka.topic("forecasts"), 1), (0,))[0]


def test_a_killed_service_is_carried_on_by_the_next_and_the_example_subscriber_sees_one_conflict(kafka):
    kafka, port = replace(kafka, partitions=3), free_port()
    long_ended = [msgspec.structs.replace(a, id="old", aircraft=("00e001", "00e002")) for a in offline(SCENE)]
    asyncio.run(write(kafka, "alerts", {0: map(msgspec.json.encode, long_ended)}))
    asyncio.run(publish(kafka, SCENE[:45]))
    example = [sys.executable, Path(__file__).parents[3] / "examples/subscriber.py"]
    subscriber = subprocess.Popen([*example, kafka.bootstrap_servers, kafka.topic("alerts")], stdout=subprocess.PIPE)
    command = [*GEOATF, "alerts", "--metrics-port", str(port)]
    running = [subscriber, subprocess.Popen(command, env=environment(kafka))]
    try:
        assert subscriber.stdout.readline().startswith(b"00f001 and 00f002 lose separation in ")
        assert wait_for(lambda: asyncio.run(committed(kafka)), "a commit") <= 15 - 3  # it trails by what still stands
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as answer:
            shown = answer.read().decode().splitlines()
        assert {"geoatf_alerts_ready 1.0", 'geoatf_alerts_open{kind="alerts"} 1.0'} < set(shown)
        running[-1].kill()
        asyncio.run(publish(kafka, SCENE[45:]))
        running.append(subprocess.Popen(command, env=environment(kafka)))
        assert subscriber.stdout.readline() == b"00f001 and 00f002: clear\n"
        running[-1].send_signal(signal.SIGTERM)
        assert running[-1].wait() == 0
    finally:
        for process in running:
            process.kill()
            process.communicate()
    assert asyncio.run(published(kafka)) == long_ended + offline(SCENE)
