import csv
import json
import re

import pytest

from geoatf_lab.cli import main
from geoatf_lab.study import scoring, systems
from geoatf_lab.train import checkpoint, loop
from tests.support import study

TINY = ["--budget", "8", "--batch-size", "4", "--flightbert-width", "16", "--device", "cpu"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    home = study.write(folder / "home.parquet", study.columns(9, interval_s=1))
    away = study.write(folder / "away|b.parquet", study.columns(1, origin=(-17.0, 179.5)))
    return [f"{home}@{study.START_S + 6 * study.APART_S}", f"{away}@0"]


@pytest.fixture(autouse=True)
def _few_priming_windows(monkeypatch):
    monkeypatch.setattr(loop, "_PRIMING_WINDOWS", 8)


def compare(*args):
    with pytest.raises(SystemExit) as ended:
        main(["compare", *map(str, args)])
    return ended.value.code  # or the message of an error


def table(home, name):
    with (home / "csv" / f"{name}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_one_command_writes_every_table_and_figure(files, tmp_path, monkeypatch):
    monkeypatch.setattr(scoring, "_REPLAYED_REPORTS", 1000)
    assert compare(*files, "-o", tmp_path, *TINY) == 0

    report = (tmp_path / "report.md").read_text(encoding="utf-8")
    links = re.findall(r"\]\((.+?)\)", report)
    assert len(links) == 16
    assert all((tmp_path / link).stat().st_size > 50 for link in links)
    for name in ("mde", "steps", "coordinates", "significance", "sampling", "phases", "unseen", "faults", "gate"):
        # A NaN is written as an empty cell
        cells = [cell for row in table(tmp_path, name) for head, cell in row.items() if "paper" not in head]
        assert cells
        assert not {"", "inf"} & set(cells), name
    assert r"| away\|b.parquet | 0 | 0 | 0 | 1 |" in report
    assert "| home.parquet | 5 | 1 | 3 | 0 |" in report

    mde = {row["System"]: row for row in table(tmp_path, "mde")}
    assert len(mde) == len(systems.SYSTEMS)
    assert {"FlightBERT++, width 16", "geoatf-flow, other budget"} <= set(mde)
    assert float(mde["Constant turn"]["240 s"]) < 0.1 < 1 < float(mde["Dead reckoning, reported"]["240 s"])
    assert float(mde["geoatf-flow, other budget"]["15 s"]) < 0.5
    assert {row["Windows"] for row in table(tmp_path, "training")} == {"8"}
    assert sum(row["Family"] == "baseline" for row in table(tmp_path, "significance")) == 24
    assert len(table(tmp_path, "sampling")) == 9
    assert all(0.1 <= float(row["Mean"]) <= 0.9 for row in table(tmp_path, "gate"))
    assert all(float(row["Memory, MB"]) > 0 for row in table(tmp_path, "resources"))
    faults = next(row for row in table(tmp_path, "faults") if row["System"] == "Constant turn")
    assert float(faults["Clean"]) < 0.1 < float(faults["Times off by up to 1 s"])
    # Across the antimeridian
    assert float(next(row for row in table(tmp_path, "unseen") if row["System"] == "Constant turn")["240 s"]) < 0.1


def test_a_stopped_study_goes_on_to_the_same_model_and_then_redoes_nothing(files, tmp_path, monkeypatch, capsys):
    def run(folder, *more):
        return compare(files[0], "-o", tmp_path / folder, *TINY, "--system=geoatf", "--sampling-budget=0", *more)

    def save_and_stop(*args, save=checkpoint.save):
        save(*args)
        raise KeyboardInterrupt

    monkeypatch.setattr("geoatf_lab.study.resources.measure", lambda network, device: None)
    monkeypatch.setattr("geoatf_lab.study.report.write", lambda results, home: home)
    assert run("unbroken") == 0
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "save", save_and_stop)
        assert run("stopped") != 0
    capsys.readouterr()
    assert run("stopped") == 0
    assert re.findall(r"epoch \d", capsys.readouterr().err) == ["epoch 2"]
    assert len({path.read_bytes() for path in tmp_path.glob("*/models/geoatf/weights.safetensors")}) == 1

    monkeypatch.setattr(loop, "fit", None)
    monkeypatch.setattr(scoring.loop, "outputs", None)
    assert run("stopped") == 0
    assert "was trained with other epochs" in run("stopped", "--budget=16")
    assert "other recordings or cuts" in run("stopped", "--val-from", study.START_S + 3 * study.APART_S)


def test_trials_choose_the_rate_with_the_least_validation_error(files, tmp_path, monkeypatch):
    monkeypatch.setattr("geoatf_lab.study.report.write", lambda results, home: home)
    assert compare(files[0], "-o", tmp_path, *TINY, "--system=geoatf", "--sampling-budget=0", "--trial-budget=4") == 0
    final, *trials = (json.loads(path.read_bytes()) for path in sorted(tmp_path.glob("models/geoatf/**/run.json")))
    assert len(trials) >= 3
    assert final["run"]["learning_rate"] == min(trials, key=lambda trial: min(trial["errors"]))["run"]["learning_rate"]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--system=gru", "no system 'gru': give one of lstm"),
        ("--flightbert-width=12", "multiple of 8"),
        ("--trial-budget=8 --learning-rate=0.1", "chooses the learning rates"),
        ("--val-from=0", "no train flight"),
        ("--val-from=2040-01-01", "no validation flight"),
    ],
)
def test_a_study_that_cannot_run_says_why_and_writes_nothing(files, tmp_path, option, message):
    assert message in compare(*files, "-o", tmp_path / "study", *option.split())
    assert not list(tmp_path.iterdir())
