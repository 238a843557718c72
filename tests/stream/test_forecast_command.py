import json
import os
import subprocess
import sys
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest

import geoatf
from geoatf.ingest import lines
from geoatf_stream.cli.main import main
from geoatf_stream.cli.recordings import Input
from tests.support.recordings import START_S, beast, forecasts_of, frames, in_traffic_names, reports_in, states
from tests.support.tracks import fly


@pytest.fixture
def run(capsys):
    """Runs a command in this process, and gives its exit status or message, its stdout and its stderr."""

    def run(*args):
        with pytest.raises(SystemExit) as end:
            main(list(map(str, args)))
        return end.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def forecast(run):
    return lambda *args: run("forecast", "--model", "dead-reckoning", *args)


@pytest.fixture
def recording(tmp_path):
    (path := tmp_path / "states.csv").write_text(states(200).to_csv())
    return path


def test_forecasts_go_to_stdout_or_to_the_file_and_logs_to_neither(forecast, recording, tmp_path):
    status, out, err = forecast(recording)
    assert status == 0 and '"event": "done"' in err
    assert [json.loads(line)["time"] for line in out.splitlines()] == [
        f.time for f in forecasts_of(reports_in(recording))
    ]
    assert forecast(recording, "-o", tmp_path / "out.jsonl")[:2] == (0, "")
    assert (tmp_path / "out.jsonl").read_text() == out != ""


def test_cutting_a_recording_short_changes_no_earlier_forecast(forecast, tmp_path):
    content = beast(frames(duration_s=200))
    (tmp_path / "whole").write_bytes(content)
    (tmp_path / "part").write_bytes(content[: len(content) // 2])
    whole, part = forecast(tmp_path / "whole")[1], forecast(tmp_path / "part")[1]
    assert whole.startswith(part) and len(whole) > len(part) > len(whole) / 4


def test_a_failed_run_leaves_the_old_output_and_no_litter(forecast, recording, tmp_path):
    (out := tmp_path / "out.jsonl").write_text("precious")
    (tmp_path / "cut.parquet").write_bytes(states().to_parquet()[:-9])
    status, _, _ = forecast(recording, tmp_path / "cut.parquet", "-o", out)
    assert "cut.parquet: it is damaged" in status and out.read_text() == "precious"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cut.parquet", "out.jsonl", "states.csv"]


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_the_output_never_overwrites_an_input(forecast, recording, tmp_path, link):
    before = recording.read_bytes()
    link(recording, tmp_path / "alias")
    for source, output in [(recording, recording), (recording, tmp_path / "alias"), (tmp_path, recording)]:
        assert "is one of the inputs" in forecast(source, "-o", output)[0]
    assert recording.read_bytes() == before


def test_a_folder_can_hold_its_own_earlier_forecasts(forecast, recording, tmp_path):
    outputs = [
        (forecast(tmp_path, "-o", tmp_path / "out.jsonl")[0], (tmp_path / "out.jsonl").read_text()) for _ in "12"
    ]
    assert outputs == [(0, forecast(recording)[1])] * 2


def test_an_unwritable_output_is_one_clear_error(forecast, recording, tmp_path):
    assert "cannot write" in forecast(recording, "-o", tmp_path / "no" / "out.jsonl")[0]


def test_a_run_with_no_forecast_says_why(forecast, tmp_path):
    (tmp_path / "short.csv").write_text(states(1).to_csv())
    status, out, err = forecast(tmp_path / "short.csv")
    assert (status, out) == (0, "") and "no aircraft was followed" in err


@pytest.mark.parametrize("since", ["+1m", str(START_S + 59.75), "2023-11-14T23:14:19.750+01:00"])
def test_a_time_range_keeps_what_is_in_it(recording, since):
    source, dropped = Input(since=since, until="2023-11-14 22:15"), Counter()
    times = np.concatenate([batch["time_ms"] for batch in source.select(source.open([recording], dropped), dropped)])
    assert (times.min(), times.max()) == (START_S * 1000 + 59_750, START_S * 1000 + 99_750)


def test_a_box_keeps_the_aircraft_in_it_also_from_raw_frames_and_over_the_date_line(forecast, recording, tmp_path):
    assert {json.loads(line)["icao24"] for line in forecast(recording, "--bbox=170,0,2.505,50")[1].splitlines()} == {
        "004321"
    }
    (tmp_path / "raw").write_bytes(lines.encode(frames(12, 150)))
    everything = [json.loads(line) for line in forecast(tmp_path / "raw")[1].splitlines()]
    north = float(np.median([row["lat"] for row in everything]))
    boxed = [json.loads(line) for line in forecast(tmp_path / "raw", f"--bbox=-180,-90,180,{north}")[1].splitlines()]
    assert max(row["lat"] for row in boxed) <= north and len(boxed) > 0.35 * len(everything)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--since=soon", "not a time"),
        ("--until=2001-01-01", "no report lies"),
        ("--bbox=1,2,3", "WEST,SOUTH"),
        ("--bbox=10,10,11,11", "within --bbox"),
    ],
)
def test_a_bad_or_empty_selection_is_an_error(forecast, recording, option, message):
    assert message in forecast(recording, option)[0]


def test_inspect_tells_format_units_span_aircraft_and_losses(run, tmp_path):
    table = in_traffic_names(states(), feet=True)
    table.loc[:4, "latitude"] = None
    table.to_csv(path := tmp_path / "odd\x1b[2Jname", sep=";")
    status, out, _ = run("inspect", path)
    assert status == 0 and "\x1b" not in out
    for fact in ("CSV", "traffic", "ft, kt, ft/min", "2023-11-14 22:13:20Z", "3 heard", "TEST0", "5  no_position"):
        assert fact in out
    facts = json.loads(run("inspect", path, "--json")[1])
    assert facts["forecasts"] == len(forecasts_of(reports_in(path))) and facts["dropped"] == {"no_position": 5}


def test_inspect_explains_a_file_of_which_nothing_is_usable(run, tmp_path):
    (tmp_path / "bare").write_text("*8D00F0015809670448D60D4EC20D;\n" * 9)
    status, out, _ = run("inspect", tmp_path / "bare")
    assert status == 0 and "AVR" in out and "9 frames with no timestamp" in out


@pytest.mark.parametrize("truth", [False, True])
def test_a_parquet_file_holds_the_table_that_python_gives(forecast, recording, tmp_path, truth):
    assert forecast(recording, "-o", tmp_path / "x.parquet", *["--truth"] * truth)[0] == 0
    assert pq.read_table(tmp_path / "x.parquet") == geoatf.forecast(recording, model="dead-reckoning", truth=truth)


def test_the_truth_needs_a_table(forecast, recording):
    assert ".parquet or .csv" in forecast(recording, "--truth")[0]


@pytest.mark.parametrize("name", ["x.parquet", "x.csv.gz", "x.jsonl"])
def test_decoded_tracks_are_a_recording_of_the_same_positions(run, tmp_path, name):
    (tmp_path / "raw").write_bytes(beast(frames(3, 100)))
    assert run("tracks", tmp_path / "raw", "-o", tmp_path / name)[0] == 0
    expected, again = geoatf.positions(tmp_path / "raw"), reports_in(tmp_path / name)
    assert len(expected) > 3 * 100
    assert sorted(again["lat"]) == sorted(expected["lat"].to_pylist())
    assert sorted(again["alt_m"]) == pytest.approx(sorted(expected["baroaltitude"].to_pylist()))


def test_memory_is_kept_in_a_file_from_one_run_to_the_next(run, tmp_path):
    def paths(day, *options):
        (path := tmp_path / "day").write_bytes(lines.encode(fly(500, turn_s=300, start_s=START_S + 86_400 * day)))
        return [json.loads(line)["path"] for line in run("forecast", path, *options)[1].splitlines()]

    first = paths(0, "--memory", tmp_path / "memory")
    assert paths(1) == first != paths(1, "--memory", tmp_path / "memory")


def test_the_output_never_takes_the_place_of_the_memory_file(forecast, recording, tmp_path):
    assert "same file" in forecast(recording, "-o", tmp_path / "x.parquet", "--memory", tmp_path / "x.parquet")[0]


def test_a_small_run_loads_only_what_it_needs_and_says_when_it_compiles(tmp_path):
    (recording := tmp_path / "capture").write_bytes(beast(frames()))
    code = f"""
import sys
from geoatf_stream.cli.main import main
try:
    main(["forecast", "{recording}", "-o", "{tmp_path}/x.jsonl"])
finally:
    print({{"aiohttp", "aiokafka", "confluent_kafka", "matplotlib", "pyarrow", "pyproj", "torch"}} & set(sys.modules))
    sys.modules["numba"].njit(lambda: 1)()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout == "set()\n" and "compiling" in done.stderr
