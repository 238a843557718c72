"""Accuracy on real recordings, by a scorer that shares no code with GeoATF."""

import importlib.util
import json
from collections import defaultdict

import pandas as pd
import pytest
from pyModeS import PipeDecoder

import geoatf
from geoatf.units import FOOT_M, FOOT_PER_MINUTE_MPS, KNOT_MPS

CARRIED = {
    "groundspeed": ("velocity", KNOT_MPS),
    "track": ("heading", 1),
    "vertical_rate": ("vertrate", FOOT_PER_MINUTE_MPS),
    "selected_altitude": ("selected_altitude", FOOT_M),
}


@pytest.fixture(scope="module")
def score(shared):
    spec = importlib.util.spec_from_file_location("score", shared / "tools/score.py")
    spec.loader.exec_module(scorer := importlib.util.module_from_spec(spec))

    def score(paths, tracks, model="geoatf-flow", after=0):
        forecaster = geoatf.Forecaster(model)
        messages = [message for batch in geoatf.read(*paths) for message in forecaster.update(batch).to_json()]
        return scorer.score(map(json.loads, messages), pd.read_parquet(tracks), after)

    return score


@pytest.mark.parametrize(("model", "most"), [("dead-reckoning", 1.01), ("geoatf", 1.07), ("geoatf-flow", 0.85)])
def test_each_model_keeps_its_place_beside_dead_reckoning(shared, score, model, most):
    path = shared / "data/tracks/japan.parquet"
    figures = score([path], path, model)
    assert figures["share_of_due"] >= 0.95
    assert figures["ratio"]["mde_240s"] <= most


@pytest.mark.parametrize(("name", "test_from", "most"), [("paris", 1633615800, 0.405), ("helsinki", 1767697200, 0.365)])
def test_the_terminal_areas_keep_their_accuracy_and_honest_bounds(shared, score, name, test_from, most):
    path = shared / f"data/tracks/{name}.parquet"
    figures = score([path], path, after=test_from)
    assert figures["share_of_due"] >= 0.98
    assert figures["ratio"]["mde_240s"] <= most
    assert all(0.86 <= share <= 0.94 for shares in figures["inside_bound90"].values() for share in shares)


def decode_every_frame(paths):
    decoder, latest = PipeDecoder(), defaultdict(dict)
    for batch in geoatf.read(*paths):
        for time_ms, frame in zip(batch["time_ms"].tolist(), batch["frame"], strict=True):
            fields = decoder.decode(frame.tobytes().hex(), timestamp=time_ms / 1000)
            state = latest[fields["icao"]]
            state |= {name: fields[key] * unit for key, (name, unit) in CARRIED.items() if fields.get(key) is not None}
            state["callsign"] = fields.get("callsign") or state.get("callsign")
            if fields["bds"] == "0,5" and None not in (fields.get("latitude"), fields["altitude"]):
                place = {
                    "lat": fields["latitude"],
                    "lon": fields["longitude"],
                    "baroaltitude": fields["altitude"] * FOOT_M,
                }
                yield {"time": time_ms / 1000, "icao24": fields["icao"].lower(), "onground": False, **place, **state}


def test_decoding_only_at_anchors_costs_no_accuracy(shared, score, tmp_path):
    captures, tracks = sorted(shared.glob("data/formats/helsinki_*.beast.gz")), tmp_path / "tracks.parquet"
    pd.DataFrame(decode_every_frame(captures)).to_parquet(tracks)
    ours, full = score(captures, tracks), score([tracks], tracks)
    print({name: (figures["scored"], figures["forecast"]) for name, figures in (("ours", ours), ("full", full))})
    assert ours["scored"] >= 0.99 * full["scored"]
    assert ours["forecast"]["mde_240s"] <= 1.01 * full["forecast"]["mde_240s"]
