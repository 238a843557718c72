import pytest

from geoatf_stream.alerts import heartbeat
from geoatf_stream.kafka import follower


@pytest.fixture(autouse=True)
def quick_timers(monkeypatch):
    monkeypatch.setattr(follower, "_LOOK_EVERY_S", 0.25)
    monkeypatch.setattr(heartbeat, "_EVERY_S", 0.25)
