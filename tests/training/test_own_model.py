"""examples/own_model.py, through the commands that docs/python.md gives."""

import json
from pathlib import Path

import pytest

import geoatf
from geoatf.ingest import lines
from geoatf_lab.cli import main
from tests.support.tracks import merged


def lab(*args):
    with pytest.raises(SystemExit, match=r"^0$"):
        main(list(map(str, args)))


def test_a_users_network_serves_trains_and_scores(tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    (recording := tmp_path / "traffic.csv").write_bytes(lines.encode(merged(*geoatf.simulate(60, 900, batch_s=900))))
    untrained, trained = "own_model:Corrected", f"own_model:Corrected@{tmp_path / 'model'}"
    lab("train", recording, "--model", untrained, "-o", tmp_path / "model", "--epochs", 6)

    def ratio(model):
        lab("evaluate", recording, "--model", model, "--json")
        return json.loads(capsys.readouterr().out)["middle"]["mde_km"]["240"]["ratio"]

    assert ratio(untrained) == pytest.approx(1, abs=0.01)
    assert ratio(trained) < 0.97
    assert set(geoatf.forecast(recording, model=trained)["model"].to_pylist()) == {"corrected"}
