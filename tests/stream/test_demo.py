"""The main job end to end: through a broker come the same forecasts as without one."""

import json
import signal
import socket
import subprocess
import time
import urllib.request
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest

from geoatf import Forecaster
from geoatf.ingest import lines
from geoatf.reports import from_states
from geoatf.simulator import START_S, simulate
from tests.support.command import GEOATF, environment, geoatf, wait_for
from tests.support.workers import Served, assert_same, messages, undisturbed, wait_caught_up

RECKON = ("--model", "dead-reckoning")


def saved(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture(scope="module", params=["simulated", "opensky-trino-japan.parquet", "helsinki_*.beast.gz"])
def recording(request, tmp_path_factory):
    """Files, and what `geoatf forecast` makes of them."""
    output = tmp_path_factory.mktemp("direct") / "out"
    if request.param == "simulated":
        files = [output.with_name("frames.csv")]
        files[0].write_bytes(b"".join(map(lines.encode, simulate(30, 300, batch_s=60))))
    else:
        files = sorted((request.getfixturevalue("shared") / "data/formats").glob(request.param))
    geoatf("forecast", *files, "-o", output, *RECKON)
    return files, saved(output)


def test_the_demo_gives_the_same_forecasts_as_forecast(recording, tmp_path):
    files, expected = recording
    geoatf("demo", *files, "--speed", "max", "-o", tmp_path / "out.jsonl", *RECKON)
    assert assert_same(saved(tmp_path / "out.jsonl"), expected) == 0


def test_replay_and_serve_give_the_same_forecasts_through_apache_kafka(recording, kafka, tmp_path):
    files, expected = recording
    worker = Served(kafka, tmp_path / "log")
    try:
        geoatf("replay", *files, "--speed", "max", kafka=kafka)
        wait_caught_up(kafka)
    finally:
        worker.kill()
    assert assert_same(messages(kafka), expected) == 0


def test_nothing_is_lost_when_input_and_output_are_far_more_than_a_partition_holds(tmp_path):
    time_s = 1.7e9 + np.arange(0, 240_000, 5.0)  # one aircraft: 9 MB each of reports and forecasts
    reports = from_states(
        Counter(), time_s=time_s, address=np.full(48_000, 0xF001), lat=0, lon=time_s % 1e6 / 2e3, alt_m=9e3
    )
    (tmp_path / "long.jsonl").write_bytes(lines.encode(reports))
    geoatf("demo", tmp_path / "long.jsonl", "-o", tmp_path / "out.jsonl", *RECKON)
    assert (tmp_path / "out.jsonl").stat().st_size > 8e6
    assert assert_same(saved(tmp_path / "out.jsonl"), undisturbed([reports])) == 0


def test_with_no_file_the_traffic_is_simulated_and_labelled_so(tmp_path):
    done = geoatf("demo", "--aircraft", 10, "--duration-s", 100, "-o", "-", *RECKON)
    assert "Simulated traffic" in done.stderr
    assert assert_same([json.loads(line) for line in done.stdout.splitlines()], undisturbed(simulate(10, 100))) == 0


def test_simulated_traffic_is_cut_by_time_and_place_and_saved_as_its_name_says(tmp_path):
    cut = "--since", "+2m", "--until", "+5m", "--bbox", "12,55,13.5,56"
    geoatf("demo", *cut, "-o", tmp_path / "out.parquet", *RECKON)
    points = pq.read_table(tmp_path / "out.parquet").to_pydict()
    assert START_S + 120 < min(points["time"]) < START_S + 180 < START_S + 280 < max(points["time"]) < START_S + 301
    assert 11.9 < min(points["anchor_lon"]) < max(points["anchor_lon"]) < 13.6


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--bbox", "0,0,1,1", "--aircraft", "1", "--speed", "max", "--port", "0"), "no report lies within --bbox"),
        (("-o", "-", "--threshold", "0.9"), "raises no alerts"),
        (("a.csv", "--duration-s", "5"), "for simulated traffic"),
    ],
)
def test_an_option_that_can_have_no_effect_is_an_error(arguments, words):
    done = geoatf("demo", *arguments, *RECKON, check=False)
    assert done.returncode == 1
    assert words in done.stderr


def test_live_traffic_is_remembered_in_a_file_by_default(tmp_path):
    batches = list(simulate(40, 1260, batch_s=60, loss=0.7, start_s=int(time.time()) - 1200))
    expected = len(undisturbed(batches[:-1]))
    with socket.create_server(("127.0.0.1", 0)) as receiver, (tmp_path / "out").open("w") as stdout:
        command = [*GEOATF, "demo", f"tcp://127.0.0.1:{receiver.getsockname()[1]}", "-o", "-"]
        demo = subprocess.Popen(command, env=environment(XDG_STATE_HOME=str(tmp_path)), stdout=stdout)
        try:
            receiver.settimeout(120)
            with receiver.accept()[0] as connection:
                connection.sendall(b"".join(map(lines.encode, batches[:-1])))
                wait_for(lambda: (tmp_path / "out").read_bytes().count(b"\n") > 0.9 * expected, "the forecasts")
                demo.send_signal(signal.SIGINT)
                assert demo.wait(10) == 0
        finally:
            demo.kill()
    memories = None, tmp_path / "geoatf/demo.memory"
    forgetful, mindful = (Forecaster(device="cpu", memory=memory).update(batches[-1]).path for memory in memories)
    assert np.abs(forgetful - mindful)[..., :2].max() > 0.01


def test_a_run_without_a_forecast_says_why(tmp_path):
    (tmp_path / "short.csv").write_bytes(lines.encode(next(simulate(2, 2, batch_s=2))))
    assert (
        "no aircraft was followed"
        in geoatf("demo", tmp_path / "short.csv", "-o", tmp_path / "out.jsonl", *RECKON).stderr
    )


def test_the_demo_serves_its_map_on_loopback_until_ctrl_c(tmp_path):
    log = tmp_path / "log"
    with log.open("w") as stderr:
        command = [*GEOATF, "demo", "--port", "0", "--duration-s", "60", "--speed", "max", *RECKON]
        demo = subprocess.Popen(command, env=environment(), stderr=stderr)
    try:
        wait_for(lambda: "the map stays up" in log.read_text() or demo.poll() is not None, "the end of the input")
        (url,) = [entry["event"].split()[-1] for entry in saved(log) if "open http" in entry["event"]]
        assert url.startswith("http://127.0.0.1:")
        assert urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).status == 200
        demo.send_signal(signal.SIGINT)
        assert demo.wait(10) == 0
    finally:
        demo.kill()
