"""Trying a model on live traffic."""

import asyncio
from dataclasses import replace

import pytest
from structlog.testing import capture_logs

from geoatf.errors import GeoATFError
from geoatf.simulator import simulate
from geoatf_stream.worker import rivals
from tests.support.command import wait_for
from tests.support.workers import assert_same, messages, produce, publish, scan, undisturbed, wait_caught_up


def test_a_shadow_is_scored_by_model_and_touches_no_live_topic(kafka, serve):
    batches = list(simulate(12, 600, batch_s=60))
    publish(kafka, batches[:1])
    live = serve(GEOATF_METRICS_PORT="").wait_ready()
    shared = {"GEOATF_METRICS_PORT": "", "GEOATF_GROUP_ID": kafka.group("serve")}  # as from the live one's settings
    shadow = serve("--shadow", "trial", "--model", "geoatf-flow", **shared).wait_ready()
    produce(kafka, {0: [(None, b"noise")]})
    publish(kafka, batches[1:])
    wait_caught_up(kafka)
    expected = undisturbed(batches[1:])
    wait_for(lambda: shadow.metric("geoatf_forecasts_total") == len(expected), "the shadow's forecasts")

    assert assert_same(messages(kafka), undisturbed(batches)) == 0
    trial = messages(replace(kafka, forecasts_topic=f"{kafka.topic('forecasts')}.trial"))
    assert {forecast["model"] for forecast in trial} == {"geoatf-flow"}
    assert len(messages(kafka, "rejected")) == 1
    scan(kafka, "tracks", lambda records: pytest.fail("the shadow wrote samples"))
    assert live.metric("geoatf_scored_total", model="dead-reckoning") > 0
    # Scores are added up at each commit, and only the live worker's was waited for.
    wait_for(lambda: shadow.metric("geoatf_scored_total", model="geoatf-flow") > 0, "the shadow's scores")


def test_another_group_publishes_to_the_live_topic_only_when_told_to_take_it_over(kafka, serve, monkeypatch):
    monkeypatch.setattr(rivals, "_LOOK_S", 60)

    def check(group, kafka=kafka):
        asyncio.run(rivals.refuse_second_writer(kafka, group, 4))

    live = serve().wait_ready()
    wait_caught_up(kafka)
    other = serve("--group-id", "other")
    assert other.process.wait(60) == 1
    assert f"the group {kafka.group('serve')} publishes to {kafka.topic('forecasts')}" in other.text()
    assert "--shadow NAME" in other.text()
    check(kafka.group("serve"))
    elsewhere = replace(kafka, forecasts_topic=f"{kafka.topic_prefix}.elsewhere")
    produce(elsewhere, {}, "forecasts")
    check("other", elsewhere)
    produce(elsewhere, {0: [(None, b"{}")]}, "forecasts")  # by a group that we may not look at
    with pytest.raises(GeoATFError, match="another group publishes"):
        check("other", elsewhere)

    live.terminate()
    heir = f"{kafka.topic_prefix}.heir"
    running = serve("--group-id", heir, "--take-over").wait_ready()
    check(heir)
    with pytest.raises(GeoATFError, match=f"the running group {heir}"):
        check(kafka.group("serve"))
    with monkeypatch.context() as patch, capture_logs() as logs:
        patch.setattr(rivals, "_LOOK_S", 0)
        check(kafka.group("serve"))
    assert any("did not say in time" in entry["event"] for entry in logs)
    assert running.terminate() == 0
    check(kafka.group("serve"))
