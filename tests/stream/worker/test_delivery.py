"""Each fault lands while traffic flows, and what comes out is compared with an undisturbed run."""

import asyncio
import signal
import sys
from collections import Counter

import numpy as np
import pytest

from geoatf.ingest import read
from geoatf.simulator import simulate
from geoatf_stream.kafka import clients
from geoatf_stream.monitoring import Health
from tests.support.command import wait_for
from tests.support.workers import Feeder, assert_same, messages, progress, publish, undisturbed, wait_caught_up

SHORT_SESSION = ("--session-timeout-ms", 3000)


def mid_stream(kafka, worker):
    """Waits until the worker is publishing, and has committed rebuild offsets past the start of the topic."""
    worker.wait_publishing()
    wait_for(lambda: all(0 < at.rebuild < at.published for at, _ in progress(kafka)), "a commit mid-stream")
    return worker.wait_publishing()


def duplicates_at_end(kafka, traffic, model="dead-reckoning"):
    assert traffic.is_alive()
    traffic.finish(more=5)
    wait_caught_up(kafka)
    return assert_same(messages(kafka), undisturbed(traffic.sent, model))


def wait_partitions(*workers):
    share = 4 // len(workers)
    wait_for(lambda: all(w.metric("geoatf_partitions") == share and w.ready() for w in workers), "an even share")
    for worker in workers:
        worker.wait_publishing()


def test_two_crashes_in_a_row_lose_nothing_when_the_second_is_during_the_rebuild(kafka, serve, traffic):
    mid_stream(kafka, serve(*SHORT_SESSION)).kill()
    second = serve(*SHORT_SESSION, fault="slow")
    wait_for(lambda: second.metric("geoatf_rebuilt_records_total") >= 4, "the rebuild to be under way")
    assert second.get("/readyz") == (503, "waiting for tracks to be rebuilt\n")
    second.kill()
    third = serve().wait_publishing()
    assert third.metric("geoatf_takeovers_total", tracks="rebuilt") == 4
    assert duplicates_at_end(kafka, traffic) < len(messages(kafka)) / 4


def test_sigterm_hands_over_with_no_duplicate(kafka, serve, traffic):
    assert mid_stream(kafka, serve()).terminate() == 0
    assert serve().wait_publishing().metric("geoatf_takeovers_total", tracks="rebuilt") == 4
    assert duplicates_at_end(kafka, traffic) == 0


def test_one_two_and_four_workers_joining_and_leaving_publish_each_forecast_once(kafka, serve, traffic):
    first = mid_stream(kafka, serve())
    second = serve()
    wait_partitions(first, second)
    assert first.metric("geoatf_takeovers_total", tracks="kept") == 2
    assert first.metric("geoatf_rebuilt_records_total") == 0
    others = [serve(), serve()]
    wait_partitions(first, second, *others)
    assert [first.terminate(), second.terminate()] == [0, 0]
    wait_partitions(*others)
    assert duplicates_at_end(kafka, traffic) == 0


def test_a_worker_frozen_past_its_session_loses_nothing_and_comes_back(kafka, serve, traffic):
    frozen, other = serve(*SHORT_SESSION), serve()
    wait_partitions(frozen, other)
    mid_stream(kafka, frozen).process.send_signal(signal.SIGSTOP)
    wait_partitions(other)
    rebuilt = other.metric("geoatf_takeovers_total", tracks="rebuilt")
    frozen.process.send_signal(signal.SIGCONT)
    wait_partitions(frozen, other)
    assert rebuilt >= 2
    assert frozen.metric("geoatf_takeovers_total", tracks="rebuilt") >= 2
    duplicates_at_end(kafka, traffic)


def test_workers_wait_out_a_broker_restart_unready_but_healthy(broker, kafka, serve, traffic):
    worker, impatient = serve(), serve(*SHORT_SESSION, fault="impatient")
    wait_partitions(worker, impatient)
    mid_stream(kafka, worker)
    before = worker.metric("process_resident_memory_bytes")
    broker.kill()
    try:
        wait_for(lambda: worker.get("/readyz") == (503, "waiting for Kafka\n"), "the outage to show")
        wait_for(lambda: impatient.metric("geoatf_reconnects_total") > 1, "new connections to be tried")
        assert worker.get("/healthz")[0] == impatient.get("/healthz")[0] == 200
    finally:
        broker.start()
    assert worker.metric("process_resident_memory_bytes") < before + 50e6
    wait_partitions(worker, impatient)
    duplicates_at_end(kafka, traffic)


def test_a_worker_makes_a_deleted_forecasts_topic_again_and_goes_on(kafka, serve, traffic):
    worker = serve(*SHORT_SESSION, fault="impatient").wait_publishing()

    async def delete():
        async with clients.admin(kafka) as admin:
            await admin.delete_topics([kafka.topic("forecasts")])

    asyncio.run(delete())
    wait_for(lambda: worker.metric("geoatf_reconnects_total"), "new connections")
    worker.wait_publishing()
    assert messages(kafka)


def test_absent_brokers_are_never_taken_for_a_stall():
    health = Health(stall_s=-1, waiting_for=lambda: None)
    health.progressed()
    assert health.unhealthy()
    health.reachable = False
    assert (health.unhealthy(), health.unready()) == (None, "waiting for Kafka")


def test_sigterm_ends_a_worker_within_ten_seconds_though_the_broker_hangs(broker, kafka, serve, traffic):
    worker = mid_stream(kafka, serve(*SHORT_SESSION))
    broker.process.send_signal(signal.SIGSTOP)
    try:
        worker.terminate()
    finally:
        broker.process.send_signal(signal.SIGCONT)
    serve().wait_publishing()
    duplicates_at_end(kafka, traffic)


def test_a_model_failure_ends_the_process_with_nothing_committed_past_it(kafka, serve, traffic):
    failing = serve(fault="model_raises")
    assert failing.process.wait(120) == 1
    assert "fallen off the bus" in failing.logged("the model failed")[0]["exception"]
    assert messages(kafka)
    assert any(at.published < end for at, end in progress(kafka))
    serve().wait_publishing()
    duplicates_at_end(kafka, traffic)


def test_start_latest_skips_the_past_and_a_crash_does_not_move_the_start(kafka, serve):
    batches = list(simulate(12, 240, batch_s=60))
    publish(kafka, batches[:2])
    serve("--start", "latest", *SHORT_SESSION, fault="first_commits_fail").wait_ready().kill()
    publish(kafka, batches[2:])
    serve("--start", "latest")
    wait_caught_up(kafka)
    assert assert_same(messages(kafka), undisturbed(batches[2:])) == 0


@pytest.mark.parametrize("pattern", ["helsinki_*.beast.gz", "opensky-trino-japan.parquet"])
def test_real_recordings_miss_no_slot_across_a_crash(kafka, serve, shared, pattern):
    reports = np.concatenate(list(read(sorted((shared / "data/formats").glob(pattern)), Counter())))
    pieces = np.array_split(reports, 200)
    first = serve(*SHORT_SESSION).wait_ready()
    feeder = Feeder(kafka, pieces[:170], at_once=80, every_s=0.1)
    wait_for(lambda: any(at.rebuild > 0 for at, _ in progress(kafka)), "a commit past the start")
    first.kill()
    feeder.finish(more=sys.maxsize)
    publish(kafka, pieces[170:])
    assert serve().wait_publishing().metric("geoatf_rebuilt_records_total")
    wait_caught_up(kafka)
    assert_same(messages(kafka), undisturbed(pieces))
