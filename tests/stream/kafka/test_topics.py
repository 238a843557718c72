import asyncio
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.partitioner import DefaultPartitioner
from structlog.testing import capture_logs

from geoatf.errors import GeoATFError
from geoatf.reports import NON_ICAO, address_text
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.partitioning import partitions_of
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.kafka.topics import ensure_topics


@pytest.mark.parametrize("partitions", [1, 4, 7, 12])
def test_aircraft_go_where_kafkas_default_partitioner_puts_their_address(partitions):
    addresses = np.random.default_rng(0).integers(2 * NON_ICAO, size=2000).astype(np.uint32)
    every = list(range(partitions))
    expected = [DefaultPartitioner()(address_text(address).encode(), every, every) for address in addresses.tolist()]
    assert partitions_of(addresses, partitions).tolist() == expected


def test_missing_topics_are_created_with_their_retention_and_others_left_as_they_are(kafka):
    named = replace(kafka, raw_topic=f"{kafka.topic_prefix}-antenna")

    async def run():
        assert await ensure_topics(named, "raw") == {"raw": 4}
        assert await ensure_topics(replace(named, partitions=2), "raw", "forecasts") == {"raw": 4, "forecasts": 2}
        async with clients.admin(kafka) as admin:
            resource = ConfigResource(ConfigResourceType.TOPIC, named.raw_topic, {"retention.ms": None})
            return (await admin.describe_configs([resource]))[0].resources[0][-1][0][1]

    assert asyncio.run(run()) == str(24 * 3_600_000)


def test_the_tracks_topic_is_bounded_by_size_and_an_older_one_is_pointed_out(kafka):
    older = replace(kafka, tracks_topic=kafka.topic("forecasts"))  # of 6 hours, as the first release made it

    async def run():
        for settings, role in [(kafka, "tracks"), (kafka, "tracks"), (kafka, "forecasts"), (older, "tracks")]:
            await ensure_topics(settings, role)
        async with clients.admin(kafka) as admin:
            resource = ConfigResource(ConfigResourceType.TOPIC, kafka.topic("tracks"))
            return dict(entry[:2] for entry in (await admin.describe_configs([resource]))[0].resources[0][-1])

    with capture_logs() as logs:
        config = asyncio.run(run())
    assert (config["retention.ms"], config["retention.bytes"]) == ("-1", str(4 << 30))
    (warning,) = (entry for entry in logs if entry["log_level"] == "warning")
    assert warning["days"] == 0.25 and f"--topic {older.tracks_topic} --add-config retention.ms=-1" in warning["remedy"]


def test_reading_a_missing_topic_is_an_error_and_does_not_create_it(kafka):
    async def read():
        async with clients.reader(kafka, kafka.topic("alerts")):
            pass

    for _ in range(2):
        with pytest.raises(GeoATFError, match="has no topic"):
            asyncio.run(read())


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"bootstrap_servers": "kafka://host:9092"}, "HOST:PORT"),
        ({"bootstrap_servers": "host:99999"}, "HOST:PORT"),
        ({"ssl_ca_location": Path("ca.pem")}, "need --security-protocol SSL"),
        ({"sasl_username": "ops"}, "need --security-protocol SASL_SSL"),
        ({"security_protocol": "SASL_SSL", "sasl_username": "ops"}, "GEOATF_SASL_PASSWORD"),
        ({"security_protocol": "SSL", "ssl_ca_location": Path("absent.pem")}, "cannot load the CA in absent.pem"),
    ],
)
def test_settings_that_cannot_work_or_would_be_ignored_are_refused(settings, cause):
    with pytest.raises(GeoATFError, match=cause):
        Kafka(**settings).connection()


def test_topic_names_must_be_legal_and_distinct(embedded):
    with pytest.raises(GeoATFError, match="cannot name a topic"):
        Kafka(topic_prefix="my feed").topic("raw")
    with pytest.raises(GeoATFError, match="a name of its own"):
        asyncio.run(ensure_topics(replace(embedded, forecasts_topic="adsb.raw"), "raw", "forecasts"))
