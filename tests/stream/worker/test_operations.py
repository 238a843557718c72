"""What an operator sees, and what bad input does."""

import asyncio
import base64
import json
import re
import zlib
from collections import defaultdict
from pathlib import Path

import confluent_kafka
import jsonschema
import numpy as np
import pytest
from aiokafka import TopicPartition
from aiokafka.admin import NewTopic, RecordsToDelete

from geoatf.ingest import lines
from geoatf.reports import address_text
from geoatf.simulator import simulate
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.partitioning import partitions_of
from tests.support.command import geoatf, wait_for
from tests.support.workers import assert_same, messages, produce, progress, publish, undisturbed, wait_caught_up

SCHEMAS = Path(__file__).parents[3] / "docs/schemas"


def as_admin(kafka, action):
    async def run():
        async with clients.admin(kafka) as admin:
            await action(admin)

    asyncio.run(run())


def frame_by_frame(reports):
    keys = [address_text(address).encode() for address in reports["address"].tolist()]
    return list(zip(keys, lines.encode(reports).splitlines(), strict=True))


def test_poison_and_oversized_records_become_dead_letters_and_the_stream_goes_on(kafka, serve):
    roomy = NewTopic(kafka.topic("raw"), 4, 1, topic_configs={"max.message.bytes": str(8 << 20)})
    as_admin(kafka, lambda admin: admin.create_topics([roomy]))
    batches = list(simulate(12, 120, batch_s=60))
    publish(kafka, batches[:1])
    poison = [b"\xff\x00\xfe", b'{"icao24": [', b"8D00F001588D03", b"A" * (5 << 20)]
    produce(kafka, {2: [(None, value) for value in poison] + [(b"tombstone", None)]})
    publish(kafka, batches[1:])
    worker = serve()
    wait_caught_up(kafka)

    forecasts = messages(kafka)
    assert assert_same(forecasts, undisturbed(batches)) == 0
    letters = [json.loads(line) for line in geoatf("tail", "rejected", "--no-follow", kafka=kafka).stdout.splitlines()]
    assert [letter["reason"] for letter in letters] == ["bad_line", "bad_line", "truncated_frame", "record_too_large"]
    assert [(letter["partition"], letter["size"]) for letter in letters] == [(2, len(value)) for value in poison]
    assert base64.b64decode(letters[0]["value"]) == poison[0]
    assert worker.metric("geoatf_rejected_records_total") == 4
    assert worker.metric("geoatf_dropped_total", reason="bad_line") == 2
    for name, message in (("rejected", letters[0]), ("forecasts", forecasts[0])):
        jsonschema.validate(message, json.loads((SCHEMAS / f"{name}.json").read_text()))


def test_an_outside_producer_may_compress_and_send_a_frame_a_record_in_transactions(kafka, serve):
    worker = serve().wait_ready()
    (reports,), (aborted,) = simulate(8, 90, batch_s=90), simulate(8, 90, batch_s=90, seed=3, start_s=1.6e9)
    config = {"bootstrap.servers": kafka.bootstrap_servers, "partitioner": "murmur2_random", "compression.type": "zstd"}
    producer = confluent_kafka.Producer(config | {"transactional.id": kafka.topic_prefix})
    producer.init_transactions(60)
    for batch, end in ((aborted, producer.abort_transaction), (reports, producer.commit_transaction)):
        producer.begin_transaction()
        for key, line in frame_by_frame(batch):
            producer.produce(kafka.topic("raw"), line, key)
        producer.flush()
        end(60)
    wait_for(lambda: worker.metric("geoatf_records_total") == len(reports), "the records to be read")
    wait_caught_up(kafka)
    assert assert_same(messages(kafka), undisturbed([reports])) == 0


def test_aircraft_on_the_wrong_partitions_get_no_forecast_and_the_remedy_is_named(kafka, serve):
    (reports,) = simulate(24, 90, batch_s=90)
    by_crc32 = defaultdict(list)  # librdkafka's default
    for key, line in frame_by_frame(reports):
        by_crc32[zlib.crc32(key) % 4].append((key, line))
    produce(kafka, by_crc32)
    worker = serve()
    wait_caught_up(kafka)
    placed = np.array([zlib.crc32(key) % 4 for key, _ in frame_by_frame(reports)])
    at_home = placed == partitions_of(reports["address"], 4)
    assert_same(messages(kafka), undisturbed([reports[at_home]]))
    assert worker.metric("geoatf_dropped_total", reason="wrong_partition") == np.count_nonzero(~at_home) > 0
    (complaint,) = worker.logged("wrong partitions")
    assert f"geoatf feed kafka://{kafka.topic('raw')}" in complaint["remedy"]


@pytest.mark.parametrize("running", [False, True])
def test_input_that_retention_removed_is_reported_and_the_stream_goes_on(kafka, serve, running):
    batches = list(simulate(12, 1500, batch_s=10))
    publish(kafka, batches[:5])
    worker = serve(fault="slow")
    wait_caught_up(kafka)
    if not running:
        worker.terminate()
    publish(kafka, batches[5:])
    cuts = {
        TopicPartition(kafka.topic("raw"), p): RecordsToDelete(end - 6) for p, (_, end) in enumerate(progress(kafka))
    }
    as_admin(kafka, lambda admin: admin.delete_records(cuts))
    worker = worker if running else serve()
    wait_caught_up(kafka)
    lost, read = worker.metric("geoatf_lost_records_total"), worker.metric("geoatf_records_total")
    assert lost == sum(entry["records"] for entry in worker.logged("retention removed input")) > 0
    assert lost + read == 4 * (150 if running else 150 - 5)
    assert max(forecast["time"] for forecast in messages(kafka)) > batches[-2]["time_ms"][0] / 1000


def test_far_behind_a_worker_catches_up_without_growing_and_scores_itself(kafka, serve):
    publish(kafka, simulate(500, 1200, batch_s=10))  # 105 MB
    worker = serve().wait_publishing()
    early = worker.metric("process_resident_memory_bytes")
    wait_caught_up(kafka)
    peak = 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{worker.process.pid}/status").read_text())[1])
    assert peak < early + 70e6
    wait_for(lambda: not worker.metric("geoatf_lag_records") and not worker.metric("geoatf_lag_seconds"), "no lag")
    assert worker.metric("geoatf_latency_seconds_count") == worker.metric("geoatf_forecasts_total") > 35_000
    assert worker.metric("geoatf_aircraft") >= 500
    assert worker.metric("geoatf_scored_total") > 1_000
    errors_m = [worker.metric("geoatf_score_error_meters_total", horizon_s=h, axis="horizontal") for h in ("15", "240")]
    assert 0 < 10 * errors_m[0] < errors_m[1]


def test_a_stalled_consumer_shows_its_lag_and_fails_healthz_while_an_idle_one_passes(kafka, serve):
    worker = serve("--stall-timeout-s", 2, fault="consumer_stalls").wait_ready()
    # Only time can show that idleness is not taken for a stall.
    wait_for(lambda: worker.metric("geoatf_stage_seconds_count", stage="commit") > 4, "some idle seconds")
    assert worker.get("/healthz") == (200, "ok\n")
    publish(kafka, simulate(12, 3))
    wait_for(lambda: worker.get("/healthz")[0] == 503, "the stall to show")
    assert not worker.ready()
    wait_for(lambda: worker.metric("geoatf_lag_records") == 12 and worker.metric("geoatf_lag_seconds") > 2, "lag")


def test_a_hung_model_fails_healthz_and_cannot_hold_up_sigterm(kafka, serve, traffic):
    worker = serve("--stall-timeout-s", 2, fault="model_hangs").wait_publishing()
    wait_for(lambda: worker.get("/healthz")[0] == 503, "the stall to show")
    assert worker.terminate() == 1
