"""Three brokers, of which each fails in its turn: so do every partition's leader and the group's coordinator."""

import asyncio
import signal
import subprocess

import msgspec
import pytest

from geoatf.conflicts.monitor import Monitor
from geoatf.messages import Forecast
from geoatf.simulator import simulate
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.kafka.topics import ensure_topics
from tests.support.broker import cluster
from tests.support.command import GEOATF, environment, wait_for
from tests.support.workers import Feeder, messages, undisturbed, wait_caught_up


@pytest.fixture
def brokers(broker, tmp_path):
    """`broker` skips or fails where there is no Kafka."""
    with cluster(tmp_path / "kafka") as brokers:
        yield brokers


@pytest.mark.timeout(600)  # it starts six JVMs and four workers
def test_forecasts_and_alerts_go_on_while_any_one_broker_is_down(brokers, serve):
    kafka = Kafka(",".join(broker.address for broker in brokers), partitions=4)
    traffic = Feeder(kafka, simulate(24, batch_s=10), at_once=60, every_s=0.2)
    lasting = serve("--model", "geoatf-flow", kafka=kafka).wait_publishing()
    alerts = subprocess.Popen([*GEOATF, "alerts", "--metrics-port", "0"], env=environment(kafka))
    try:
        for broker in brokers:
            hangs = broker is brokers[-1]  # as a host that lost power seems to
            broker.process.send_signal(signal.SIGSTOP if hangs else signal.SIGKILL)
            for _ in range(1 if hangs else 3):  # as every command starts, while the broker is still listed
                assert asyncio.run(ensure_topics(kafka, "raw")) == {"raw": 4}
            fed = traffic.count
            wait_for(lambda: traffic.count > fed + 2, "input to be acknowledged")  # noqa: B023
            lasting.wait_publishing()
            joined = serve("--model", "geoatf-flow", kafka=kafka).wait_publishing()
            assert joined.terminate() == 0
            broker.kill()
            broker.start()
        traffic.finish(more=5)
        wait_caught_up(kafka)
        forecasts = sorted(messages(kafka), key=lambda forecast: forecast["time"])
        due = {alert.aircraft for alert in Monitor().update(msgspec.convert(forecasts, list[Forecast]))}
        assert due
        wait_for(lambda: due <= {tuple(alert["aircraft"]) for alert in messages(kafka, "alerts")}, "every alert")
    finally:
        alerts.kill()
        alerts.wait()
    published, expected = ({(f["icao24"], f["time"]) for f in run} for run in (forecasts, undisturbed(traffic.sent)))
    assert published == expected
