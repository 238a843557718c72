import json

import numpy as np
import pandas as pd
import pytest

import geoatf
from geoatf.writers import forecast_writer
from geoatf_lab.cli import main
from geoatf_lab.evaluate import saved
from tests.support.recordings import START_S, in_traffic_names, states


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    states(700).to_parquet(path := tmp_path_factory.mktemp("recording") / "states.parquet")
    return path


@pytest.fixture(scope="module")
def points(recording):
    """Another model's table, with only the columns that are needed. It is 100 m too high."""
    table = geoatf.forecast(recording, model="dead-reckoning").to_pandas()
    return table[["icao24", "time", "ahead_s", "lat", "lon"]].assign(alt_m=table.alt_m + 100)


@pytest.fixture
def evaluate(recording, capsys):
    def evaluate(*args, recording=recording):
        with pytest.raises(SystemExit) as end:
            main(["evaluate", str(recording), "--json", *map(str, args)])
        return end.value.code or json.loads(capsys.readouterr().out)["middle"]

    return evaluate


@pytest.mark.parametrize("name", ["x.jsonl", "x.jsonl.zst", "x.parquet", "x.csv.gz"])
def test_a_file_scores_as_the_model_that_wrote_it(recording, evaluate, tmp_path, name):
    with forecast_writer(tmp_path / name) as writer:
        writer.write(geoatf.Forecaster("dead-reckoning").update(np.concatenate(list(geoatf.read(recording)))))
    from_file, from_model = evaluate("--forecasts", tmp_path / name), evaluate("--model", "dead-reckoning")
    assert from_file["forecasts"] == from_model["forecasts"] > 40
    assert from_file["mde_km"]["240"] == pytest.approx(from_model["mde_km"]["240"])


def test_best_of_energy_and_reliability_are_those_of_the_geometry(points, evaluate, tmp_path):
    right = points.assign(rank=1, probability=0.3, alt_m=points.alt_m - 100)
    wrong = points.assign(rank=2, probability=0.05, alt_m=points.alt_m + 400)
    pd.concat([points.assign(rank=0), right, wrong]).to_parquet(tmp_path / "x.parquet")
    figures = evaluate("--forecasts", tmp_path / "x.parquet")
    spread_km = 0.65 * 0.3 * 0.1 + 0.65 * 0.05 * 0.4 + 0.3 * 0.05 * 0.5
    assert figures["mde_km"]["240"]["model"] == pytest.approx(0.1, abs=1e-3)
    assert figures["best_of_km"]["model"] < 1e-3 and figures["paths"] == 3
    assert figures["energy_km"]["model"] == pytest.approx(0.65 * 0.1 + 0.05 * 0.5 - spread_km, abs=1e-3)
    bands = [(round(band["probability"], 2), band["came_closest"]) for band in figures["closest"]]
    assert bands == [(0.05, 0), (0.3, 1)]


def test_a_table_scores_the_same_however_it_was_saved(points, evaluate, tmp_path, monkeypatch):
    points.to_parquet(tmp_path / "clean")
    dated = points.assign(time=pd.to_datetime(points.time, unit="s", utc=True)).rename(columns=str.upper)
    text = pd.concat([dated, dated[:50]]).sample(frac=1, random_state=0).to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "untidy").write_text(f"My model\n\n{text};;;;;\n")
    expected = evaluate("--forecasts", tmp_path / "clean")
    assert evaluate("--forecasts", tmp_path / "untidy") == expected
    monkeypatch.setattr(saved, "_HELD_ROWS", 100)
    assert evaluate("--forecasts", tmp_path / "clean")["alt_mae_m"] == pytest.approx(expected["alt_mae_m"])


def test_json_lines_need_only_a_path_and_a_repeat_counts_once(points, evaluate, tmp_path):
    lines = [
        json.dumps({"icao24": icao24, "time": time, "path": rows[["lat", "lon", "alt_m"]].to_dict("list")}) + "\n"
        for (icao24, time), rows in points.groupby(["icao24", "time"])
    ]
    (tmp_path / "once").write_text("".join(lines))
    (tmp_path / "twice").write_text("".join(lines * 2))
    once = evaluate("--forecasts", tmp_path / "once")
    assert once == evaluate("--forecasts", tmp_path / "twice")
    assert once["alt_mae_m"]["model"] == pytest.approx(100, abs=0.2)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.drop(columns="lat"), "it has no lat"),
        (lambda table: table[1:], "lacks points"),
        (lambda table: table.assign(lat=np.nan), "not on the Earth"),
        (lambda table: table.assign(rank=5), "a rank from 0 to 4"),
        (lambda table: pd.concat([table.assign(rank=rank) for rank in (0, 1)]), "probabilities are missing"),
        (lambda table: table.assign(time=table.time + 1e5), "has an icao24 and a time of its tracks"),
    ],
)
def test_a_table_that_cannot_be_scored_says_why(points, evaluate, tmp_path, spoil, message):
    spoil(points).to_csv(tmp_path / "x.csv")
    assert message in evaluate("--forecasts", tmp_path / "x.csv")


def test_the_lab_takes_the_input_options(evaluate, tmp_path):
    in_traffic_names(states(700), feet=True).drop(columns="groundspeed").to_csv(path := tmp_path / "unclear.csv")
    options = "--model", "dead-reckoning", "--units", "aviation"
    whole, part = (evaluate(*options, *more, recording=path) for more in ([], ["--until", START_S + 600]))
    assert 0 < part["forecasts"] < whole["forecasts"]
