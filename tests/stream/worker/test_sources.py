"""Several sites on one topic, through Apache Kafka, a worker that is restarted, and the alerts service."""

import subprocess
import time

import msgspec
import numpy as np

from geoatf.conflicts.monitor import Monitor
from geoatf.messages import Forecast
from geoatf.simulator import simulate
from tests.support.command import GEOATF, environment, wait_for
from tests.support.sources import beside, is_local
from tests.support.workers import messages, publish, undisturbed, wait_caught_up


def local_ones(forecasts):
    return {(f["icao24"], f["time"]): f for f in forecasts if is_local(int(f["icao24"], 16))}


def test_wrong_clocks_a_backlog_a_replay_and_spoofing_elsewhere_change_nothing_here(kafka, serve):
    start_s = int(time.time()) // 15 * 15 - 1500  # the same slots whenever it runs
    batches = list(simulate(40, 1500, batch_s=30, start_s=start_s, loss=0.7))
    mixed = list(beside(batches, start_s, 30, aircraft=30))
    first = serve("--model", "geoatf-flow", "--device", "cpu")
    alerts = subprocess.Popen([*GEOATF, "alerts", "--metrics-port", "0"], env=environment(kafka))
    try:
        publish(kafka, mixed[:35])
        wait_caught_up(kafka)
        assert first.metric("geoatf_mistimed_forecasts_total", side="ahead") > 1000
        assert len(first.logged("s ahead")) == len(first.logged("s behind")) == 1
        assert first.terminate() == 0
        second = serve("--model", "geoatf-flow", "--device", "cpu")
        wait_for(lambda: second.logged("flow memory refilled"), "the refill")
        assert second.metric("geoatf_restored_calibrations_total") > 0
        publish(kafka, mixed[35:])
        wait_caught_up(kafka)

        served, alone = local_ones(messages(kafka)), local_ones(undisturbed(batches, "geoatf-flow"))
        assert served.keys() == alone.keys()
        ends = [[[run[key]["path"][axis][-1] for axis in ("lat", "lon")] for key in alone] for run in (served, alone)]
        assert np.abs(np.subtract(*ends)).mean() < 2e-4  # degrees; memory changes paths by a hundred times as much
        # Just after the restart, bounds are far closer to an undisturbed run's than those of one that starts afresh.
        afresh = local_ones(undisturbed(batches[25:37], "geoatf-flow"))
        later = [key for key in afresh if key[1] >= start_s + 35 * 30]
        widths = [np.array([run[key]["bound90"]["alt_m"] for key in later]) for run in (served, afresh, alone)]
        assert np.abs(widths[0] / widths[2] - 1).mean() < np.abs(widths[1] / widths[2] - 1).mean() / 4

        in_order = msgspec.convert(sorted(served.values(), key=lambda f: (f["time"], f["icao24"])), list[Forecast])
        expected = sorted((alert.aircraft, alert.time) for alert in Monitor().update(in_order) if alert.state == "new")
        assert expected

        def begun():
            new = [alert for alert in messages(kafka, "alerts") if alert["state"] == "new"]
            return sorted((tuple(a["aircraft"]), a["time"]) for a in new if is_local(int(a["aircraft"][0], 16)))

        wait_for(lambda: len(begun()) >= len(expected), "the alerts")
        assert begun() == expected
    finally:
        alerts.kill()
        alerts.wait()
