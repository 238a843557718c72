import gc
import os
import uuid
from pathlib import Path

import pytest

from geoatf_stream.kafka.embedded import embedded_broker
from geoatf_stream.kafka.settings import Kafka
from tests.support.broker import Broker, Unavailable

SHARED = Path(__file__).parents[2] / "shared"


def pytest_collection_modifyitems(items):
    for item in items:
        if "start_broker" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.kafka)


def pytest_sessionfinish():
    gc.unfreeze()  # commands that ran in this process froze what training had loaded, which Triton calls a leak


def cannot_run(why):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(why)


@pytest.fixture(scope="session")
def shared():
    """The folder of real recordings and tools that lies beside the checkout."""
    if not (SHARED / "data").is_dir():
        cannot_run("the real recordings are not at ../shared")
    return SHARED


@pytest.fixture(scope="session")
def start_broker(tmp_path_factory):
    """Starts an Apache Kafka with the options of `Broker`. It runs until the tests end."""
    started = []

    def start(**options):
        try:
            broker = Broker(tmp_path_factory.mktemp("kafka"), **options)
            broker.start()
        except Unavailable as why:
            cannot_run(str(why))
        started.append(broker)
        return broker

    yield start
    for broker in started:
        broker.kill()


@pytest.fixture(scope="session")
def broker(start_broker):
    return start_broker()


@pytest.fixture
def kafka(broker):
    """Settings for Apache Kafka, with a topic prefix that no other test has."""
    return Kafka(broker.address, topic_prefix=f"t{uuid.uuid4().hex[:8]}", partitions=4)


@pytest.fixture
def embedded():
    """Settings for a fresh embedded broker, which starts at once."""
    with embedded_broker() as settings:
        yield settings
