import json

import numpy as np
import pandas as pd
import pytest
import torch

from geoatf_lab.cli import main
from geoatf_lab.trajair.circuit import Batch, Memory
from geoatf_lab.trajair.protocol import Scenes, Windows, constant_velocity, score
from geoatf_lab.trajair.recipe import merge


def save_circles(path, scenes, turn_rad_per_s=0.025):
    """One aircraft a scene, at 40 m/s round the runway."""
    scene, second = (grid.ravel() for grid in np.meshgrid(scenes, np.arange(260), indexing="ij"))
    turned, radius_km = turn_rad_per_s * second, 0.04 / turn_rad_per_s
    place = {"x_km": 0.7 + radius_km * np.sin(turned), "y_km": -1.6 + radius_km * (1 - np.cos(turned)), "z_km": 0.7}
    ids = {"scene": scene, "second": 1000 * scene + second, "aircraft": 1}
    pd.DataFrame({**ids, **place, "wind_x_mps": 0.0, "wind_y_mps": 0.0}).to_parquet(path)
    return str(path)


def rows_of(capsys, *args):
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["trajair", *args, "--model", "dead-reckoning", "--json"])
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_the_protocol_gives_the_published_windows_and_constant_velocity_row(shared):
    windows = Windows.of(Scenes.read(shared / "data/trajair/7days1-test.parquet"))
    assert len(windows) == 69_847
    assert score(constant_velocity(windows), windows) == pytest.approx((1.776, 4.176), abs=5e-4)


def test_the_recipe_learns_a_circuit(tmp_path, capsys):
    train, test = save_circles(tmp_path / "train", range(1, 9)), save_circles(tmp_path / "test", [9])
    straight, learned, *_ = rows_of(capsys, train, test, "--members", "1", "--steps", "40")
    assert learned["windows"] == straight["windows"] == 125
    assert learned["min_ade_km"] < 0.1 * straight["min_ade_km"]


def test_a_straight_flight_comes_back_from_the_served_model_on_the_benchmarks_axes(tmp_path, capsys):
    _, served, _ = rows_of(capsys, save_circles(tmp_path / "train", range(1, 5), 1e-7), "--members", "0")
    assert served["windows"] >= 7 and served["min_fde_km"] < 0.005


def test_in_training_a_window_never_finds_its_own_scene(tmp_path):
    windows = Windows.of(Scenes.read(save_circles(tmp_path / "train", range(1, 9))))
    windows.truth_km[..., 2] = windows.scene[:, None]
    memory = Memory(batch := Batch.of(windows, torch.device("cpu")))
    for other_scenes in (True, False):
        found_km = memory.passes_km[memory.search(batch, 12, other_scenes), -1, 2]
        assert bool((found_km == batch.truth_km[:, -1:, 2]).any()) != other_scenes


def test_merging_keeps_each_way_that_the_members_agree_on():
    ways = torch.arange(5.0).repeat(3) + torch.tensor([-0.01, 0, 0.01]).repeat_interleave(5)
    merged = merge(ways[None, :, None, None].expand(1, 15, 24, 3), torch.full((1, 15), 0.2))
    assert sorted(merged[0, :, -1, 0].tolist()) == pytest.approx(range(5), abs=0.002)


def test_another_table_is_a_clear_error(tmp_path):
    pd.DataFrame({"x": [1]}).to_parquet(tmp_path / "other")
    with pytest.raises(SystemExit, match="with the columns scene, second"):
        main(["trajair", str(tmp_path / "other")])
