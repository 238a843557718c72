import csv
import io
import json
from collections import Counter
from dataclasses import replace

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from geoatf import Forecaster, GeoATFError, simulate
from geoatf.messages import Alternative, Bounds
from geoatf.points import ARCHIVE_SCHEMA, SCHEMA, Points, with_plain_text
from geoatf.writers import forecast_writer


@pytest.fixture(scope="module")
def batches():
    forecaster = Forecaster("dead-reckoning")
    return [forecaster.update(reports) for reports in simulate(4, 90, batch_s=10)]


def write(path, batches, as_messages=False):
    with forecast_writer(path) as writer:
        for forecasts in batches:
            writer.write_messages(forecasts.to_json()) if as_messages else writer.write(forecasts)
    return pa.input_stream(path).read()  # which decompresses by the name


def read_table(name, content):
    if ".parquet" in name:
        return pq.read_table(io.BytesIO(content))
    options = pyarrow.csv.ConvertOptions(
        column_types=with_plain_text(SCHEMA.empty_table()).schema, strings_can_be_null=True
    )
    return pyarrow.csv.read_csv(io.BytesIO(content), convert_options=options)


@pytest.mark.parametrize("as_messages", [False, True])
@pytest.mark.parametrize("name", ["x.parquet", "x.csv", "X.CSV", "x.csv.gz", "x.csv.zst"])
def test_a_table_holds_each_point_of_each_message(batches, tmp_path, name, as_messages):
    rows = read_table(name, write(tmp_path / name, batches, as_messages)).to_pylist()
    messages = [message for forecasts in batches for message in forecasts]
    assert len(rows) == 16 * len(messages) > 0
    for number, row in enumerate(rows):
        message, step = messages[number // 16], number % 16
        assert (row["icao24"], row["time"], row["callsign"]) == (message.icao24, message.time, message.callsign)
        assert (row["rank"], row["probability"], row["ahead_s"]) == (0, 1, 15 * (step + 1))
        assert (row["lat"], row["alt_m"]) == (message.path.lat[step], message.path.alt_m[step])
        assert (row["anchor_lon"], row["bound90_alt_m"]) == (message.lon, None)


def test_alternatives_are_further_rows_and_only_the_best_guess_has_bounds(batches):
    one, other, *_ = batches[-1]
    forked = msgspec.structs.replace(
        one, alternatives=[Alternative(0.3, other.path)], bound90=Bounds([1] * 16, [2] * 16, [3] * 16), squawk="0123"
    )
    last = Points.of_messages([forked, other]).table(ARCHIVE_SCHEMA).to_pylist()[15::16]
    assert [(row["rank"], row["probability"], row["lon"], row["bound90_cross_m"], row["squawk"]) for row in last] == [
        (0, 0.7, one.path.lon[-1], 2, "0123"),
        (1, 0.3, other.path.lon[-1], None, "0123"),
        (0, 1, other.path.lon[-1], None, other.squawk),
    ]


def test_columns_and_messages_give_the_same_table(batches):
    plain, rng = batches[-1], np.random.default_rng(0)
    forecasts = replace(
        plain,
        alternatives=plain.path[:, None] + rng.random(plain.alternatives.shape),
        probabilities=np.sort(rng.uniform(-0.1, 0.2, plain.probabilities.shape))[:, ::-1].clip(0),
        bound90=100 * rng.random(plain.path.shape),
        callsign=np.resize(np.array([b"", b"AFR1 "], "S8"), len(plain)),
        alt_from_gnss=np.resize([True, False], len(plain)),
    )
    rows = Points.of(forecasts).table().to_pylist()
    assert rows == Points.of_messages(list(forecasts)).table().to_pylist() and len(rows) > 2 * 16 * len(plain)


@pytest.mark.parametrize("name", ["x.jsonl", "x", "x.txt", "x.json.gz", "x.zst"])
def test_any_other_name_gets_json_lines(batches, tmp_path, name):
    assert write(tmp_path / name, batches).splitlines() == [line for each in batches for line in each.to_json()]


@pytest.mark.parametrize("as_messages", [False, True])
def test_geojson_is_one_collection_with_a_line_for_each_path(batches, tmp_path, as_messages):
    features = json.loads(write(tmp_path / "x.geojson.gz", batches, as_messages))["features"]
    assert Counter(len(feature["geometry"]["coordinates"]) for feature in features) == {17: sum(map(len, batches))}


def test_a_file_without_forecasts_is_still_of_its_format(tmp_path):
    for name in ("x.parquet", "x.csv.zst"):
        assert read_table(name, write(tmp_path / name, [])).to_pydict() == {name: [] for name in SCHEMA.names}
    assert json.loads(write(tmp_path / "x.geojson", []))["features"] == []


@pytest.mark.parametrize("text", ["=1+1", "+SUM(A1)", "-2", "@A1", "\t=1"])
def test_text_from_a_feed_is_no_formula_in_csv(batches, tmp_path, text):
    messages = [msgspec.structs.replace(next(iter(batches[-1])), callsign=each) for each in (text, 'a,"b"\n=c')]
    with forecast_writer(tmp_path / "x.csv") as writer:
        writer.write_messages(list(map(msgspec.json.encode, messages)))
    with (tmp_path / "x.csv").open(newline="") as file:
        assert [row["callsign"] for row in csv.DictReader(file)][::16] == ["'" + text, 'a,"b"\n=c']


def test_compressed_parquet_is_refused_and_a_failed_run_leaves_nothing(batches, tmp_path):
    with pytest.raises(GeoATFError, match="compressed inside"):
        write(tmp_path / "x.parquet.gz", batches)
    for name in ("x.parquet", "x.csv.zst", "x.geojson.gz"):
        with pytest.raises(ZeroDivisionError):
            write(tmp_path / name, (batches[-1 // number] for number in (1, 0)))
    assert not list(tmp_path.iterdir())
