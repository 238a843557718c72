import gzip
import json
import random

import msgspec
import pytest

from geoatf.conflicts.monitor import Monitor
from geoatf.conflicts.zones import ZoneMonitor, read_zones
from geoatf.messages import decode_alert
from geoatf_stream.cli.main import main
from tests.support.flights import BYSTANDER, EAST, WEST, in_order, json_lines, lives

SCENE = in_order(EAST.forecasts(), WEST.forecasts(), BYSTANDER.forecasts())


@pytest.fixture
def run(tmp_path, capsys):
    """Gives the exit status or message, the alerts and the log."""
    source, output = tmp_path / "forecasts.jsonl", tmp_path / "alerts.jsonl"

    def run(content, *options):
        source.write_bytes(content)
        with pytest.raises(SystemExit) as stop:
            main(["alerts", "--from", str(source), "-o", str(output), *map(str, options)])
        alerts = list(map(decode_alert, output.read_bytes().splitlines())) if output.exists() else None
        return stop.value.code, alerts, capsys.readouterr().err

    return run


def test_a_file_gives_the_same_alerts_in_any_order_and_however_it_was_saved(run):
    shuffled = random.Random(0).sample(SCENE * 2, 2 * len(SCENE))
    for content in (json_lines(SCENE), gzip.compress(b"\xef\xbb\xbf" + json_lines(shuffled).replace(b"\n", b"\r\n"))):
        assert run(content)[:2] == (0, Monitor().update(SCENE))


def test_the_message_has_the_documented_fields(run, tmp_path):
    run(json_lines(SCENE))
    first, *_, last = map(json.loads, (tmp_path / "alerts.jsonl").read_text().splitlines())
    fields = "v id state time aircraft level loss_time closest_time horizontal_m vertical_m lat lon alt_m probability"
    assert set(first) - {"severity"} == {*fields.split(), "callsigns", "positions"}
    assert set(last) - set(first) <= {"reason", "severity"} and last["reason"] == "clear"


def test_the_end_of_a_file_ends_its_alerts(run):
    (life,) = lives(run(json_lines(SCENE[:40]))[1])
    assert life[-1].reason == "lost"


def test_malformed_lines_are_counted_and_skipped(run):
    good = msgspec.to_builtins(EAST.forecast(100))
    changes = [{"v": 2}, {"icao24": "<b>"}, {"step_s": 0}, {"path": None}, {"lat": 91}, {"lon": 120}, {"time": 1e300}]
    bad = [b"{", b"\xff\xfe", b"[" * 5000, *(json.dumps(good | change).encode() for change in changes)]
    status, alerts, log = run(json_lines(SCENE[:20]) + b"\n".join([*bad, b""]) + json_lines(SCENE[20:]))
    assert (status, alerts) == (0, Monitor().update(SCENE))
    assert json.loads(log)["dropped"] == {"malformed": 6, "unknown_version": 1, "out_of_range": 2, "bad_time": 1}


def test_a_file_of_something_else_is_refused_and_writes_nothing(run):
    status, alerts, _ = run(b"1767000000,8D00F005593E0664204C695D2078\n")
    assert alerts is None and "no line is a forecast" in status


def test_options_reach_the_rules(run, tmp_path):
    ring = [[-31, 44], [-29, 44], [-29, 46], [-31, 46]]
    (tmp_path / "area.json").write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    assert run(json_lines(SCENE), "--ignore", tmp_path / "area.json")[:2] == (0, [])
    assert 85 < max(a.loss_time - a.time for a in run(json_lines(SCENE), "--look-ahead-s", 100)[1]) <= 100
    assert run(json_lines(SCENE), "--only", "00f003,~00f001")[:2] == (0, [])
    assert run(json_lines(SCENE), "--only", "00f003", "--only", "00F001")[:2] == (0, Monitor().update(SCENE))


def test_zone_events_follow_the_alerts_whatever_the_files_order(run, tmp_path):
    (tmp_path / "zones.json").write_text('{"type": "Polygon", "coordinates": [[[-30.2, 44], [-30, 44], [-30, 46]]]}')
    _, alerts, _ = run(
        json_lines(random.Random(0).sample(SCENE * 2, 2 * len(SCENE))), "--zones", tmp_path / "zones.json"
    )
    expected = ZoneMonitor(read_zones(tmp_path / "zones.json")).update(SCENE)
    assert alerts == [*Monitor().update(SCENE), *[None] * len(expected)] and expected
    assert (tmp_path / "alerts.jsonl").read_bytes().endswith(json_lines(expected))
