import numpy as np

from geoatf import Forecaster
from geoatf.simulator import simulate
from tests.support.command import wait_for
from tests.support.workers import messages, publish, undisturbed, wait_caught_up

FLOW = ("--model", "geoatf-flow", "--device", "cpu")


def ends(forecasts, since_s):
    return {
        (f["icao24"], f["time"]): (f["path"]["lat"][-1], f["path"]["lon"][-1])
        for f in forecasts
        if f["time"] >= since_s
    }


def test_workers_share_flow_memory_and_a_new_one_refills_it(kafka, serve):
    batches = list(simulate(40, 1860, batch_s=30, loss=0.7))
    past, coming = batches[:60], batches[60:]
    pair = serve(*FLOW), serve(*FLOW)
    wait_for(lambda: all(worker.metric("geoatf_partitions") == 2 and worker.ready() for worker in pair), "two owners")
    publish(kafka, past)
    wait_caught_up(kafka)
    samples = Forecaster("dead-reckoning").track(np.concatenate(past))["sound"].sum()
    wait_for(
        lambda: sum(w.metric("geoatf_remembered_samples_total", source="live") for w in pair) == samples, "sharing"
    )
    for worker in pair:
        worker.terminate()

    heir = serve(*FLOW)
    wait_for(lambda: heir.logged("flow memory refilled"), "the refill")
    assert heir.metric("geoatf_remembered_samples_total", source="refill") == samples
    publish(kafka, coming)
    wait_caught_up(kafka)

    since_s = coming[0]["time_ms"][0] / 1000
    expected = ends(undisturbed(batches, "geoatf-flow"), since_s)
    served, forgetful = ends(messages(kafka), since_s), ends(undisturbed(batches[45:], "geoatf-flow"), since_s)
    assert served.keys() == expected.keys()
    miss = [
        np.mean([np.abs(np.subtract(run[key], end)) for key, end in expected.items()]) for run in (served, forgetful)
    ]
    assert miss[0] < miss[1] / 20
