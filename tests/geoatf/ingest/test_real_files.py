"""Recordings from real receivers and services, read from end to end."""

import gzip
import json
from collections import Counter, defaultdict

import numpy as np
import pytest
from pyModeS import PipeDecoder

from geoatf import Forecaster
from geoatf.reports import Kind, address_text
from geoatf.units import AHEAD_S, FOOT_M
from tests.support.recordings import beast, forecasts_of, reports_in, same

TOO_SHORT = {"aircraft.json", "padded-short-frames.jet1090.jsonl.gz"}


@pytest.fixture(scope="module")
def formats(shared):
    return shared / "data" / "formats"


def apart_m(lat, lon, other_lat, other_lon):
    east = ((np.subtract(lon, other_lon) + 180) % 360 - 180) * np.cos(np.radians(lat))
    return 111_195 * np.hypot(np.subtract(lat, other_lat), east)


def test_every_file_gives_sound_forecasts_or_says_why_not(formats):
    paths = sorted(formats.iterdir())
    assert len(paths) >= 19
    for path in paths:
        forecaster = Forecaster("dead-reckoning")
        forecasts = forecaster.update(reports_in(path))
        if path.name in TOO_SHORT:
            assert not len(forecasts) and "no aircraft was followed" in forecaster.explain()
            continue
        assert len(forecasts) and np.isfinite(forecasts.path).all(), path.name
        assert forecasts.velocity[:, 0].max() < 400 and forecasts.anchor[:, 2].max() < 16_000, path.name
        # Each forecast's first leg passes the aircraft's next anchor, which wrong units or clocks would spoil.
        order = np.lexsort([forecasts.time_s, forecasts.address])
        now, then = order[:-1], order[1:]
        steps = np.diff(forecasts.time_s[order]) / 15
        near = (steps < 1.5) & (np.diff(forecasts.address[order]) == 0)
        now, then = now[near], then[near]
        if path.name == "telnet-clips.avr.gz":  # its clips last for one forecast of each aircraft
            continue
        expected = forecasts.anchor[now] + (forecasts.path[now, 0] - forecasts.anchor[now]) * steps[near, None]
        miss_m = apart_m(*expected[:, :2].T, *forecasts.anchor[then, :2].T)
        climb_m = expected[:, 2] - forecasts.anchor[then, 2]
        assert np.median(miss_m) < 400 and np.median(np.abs(climb_m)) < 60, path.name


def test_noise_and_padding_make_no_aircraft(formats):
    assert len(set(reports_in(formats / "unfiltered.txt.gz")["address"])) == 4
    path = formats / "padded-short-frames.jet1090.jsonl.gz"
    squitters = {row["icao24"] for row in map(json.loads, gzip.open(path)) if row["df"] in ("17", "18")}  # noqa: SIM115
    assert {address_text(address)[-6:] for address in reports_in(path)["address"].tolist()} <= squitters


def test_the_trino_result_reads_as_the_tracks_made_from_it(formats):
    trino, tracks = reports_in(formats / "opensky-trino-japan.parquet"), reports_in(formats / "../tracks/japan.parquet")
    assert sorted(trino[["time_ms", "address"]].tolist()) == sorted(tracks[["time_ms", "address"]].tolist())


def test_anchors_from_doubled_frames_are_within_10_m_of_the_other_decoders(formats):
    theirs = reports_in(formats / "doubled-frames.sbs.gz")
    forecasts = forecasts_of(reports_in(formats / "doubled-frames.beast.gz", start_s=1522782148.148))
    assert len(forecasts) >= 10
    for forecast in forecasts:
        own = theirs.compress(theirs["address"] == int(forecast.icao24, 16))
        fix = own[np.abs(own["time_ms"] - forecast.time * 1000).argmin()]
        assert abs(fix["time_ms"] - forecast.time * 1000) < 100
        assert apart_m(forecast.lat, forecast.lon, fix["lat"], fix["lon"]) < 10
        assert forecast.alt_m == pytest.approx(fix["alt_m"], abs=0.1)


def test_anchors_from_jet1090s_frames_are_within_10_m_of_its_positions(formats):
    path = formats / "toulouse-heathrow.jet1090.jsonl.gz"
    with gzip.open(path) as file:
        rows = [json.loads(line) for line in file if b'"latitude"' in line]
    theirs = {(row["icao24"], round(round(row["timestamp"], 6) * 1000)): row for row in reversed(rows)}
    forecasts = forecasts_of(reports_in(path))
    pairs = [(ours, row) for ours in forecasts if (row := theirs.get((ours.icao24, round(ours.time * 1000))))]
    assert len(pairs) > 0.97 * len(forecasts) > 250
    assert max(apart_m(ours.lat, ours.lon, row["latitude"], row["longitude"]) for ours, row in pairs) < 10


@pytest.fixture(scope="module")
def helsinki(formats):
    return reports_in(*formats.glob("helsinki_*"))


def true_tracks(reports):
    """Every position frame through pyModeS's own tracker."""
    decoder, tracks = PipeDecoder(), defaultdict(list)
    for time_ms, frame in reports.compress(reports["kind"] <= Kind.ODD)[["time_ms", "frame"]].tolist():
        fix = decoder.decode(frame.tobytes().hex(), timestamp=time_ms / 1000)
        if fix.get("latitude") is not None and fix.get("altitude") is not None:
            tracks[fix["icao"].lower()].append((time_ms / 1000, fix["latitude"], fix["longitude"], fix["altitude"]))
    return {icao24: np.array(rows) for icao24, rows in tracks.items()}


def errors_m(forecasts, tracks):
    """The mean distance over 240 s of each forecast whose future was recorded."""
    errors = []
    for forecast in forecasts:
        track, times = tracks.get(forecast.icao24, np.zeros((1, 4))), forecast.time + AHEAD_S
        after = np.searchsorted(track[:, 0], times)
        if after[0] > 0 and after[-1] < len(track) and (track[after, 0] - track[after - 1, 0]).max() < 31:
            lat, lon, alt_ft = (np.interp(times, track[:, 0], track[:, axis]) for axis in (1, 2, 3))
            flat_m = apart_m(forecast.path.lat, forecast.path.lon, lat, lon)
            errors.append(np.hypot(flat_m, forecast.path.alt_m - alt_ft * FOOT_M).mean())
    return errors


def degraded(reports, seed):
    """30% lost, 5% with one to three bits flipped, and half heard again up to half a second later."""
    random = np.random.default_rng(seed)
    reports = reports.compress(random.random(len(reports)) >= 0.3)
    spoiled = np.flatnonzero(random.random(len(reports)) < 0.05)
    for rows in (spoiled, spoiled[::2], spoiled[::3]):
        reports["frame"][rows, random.integers(0, 14, len(rows))] ^= (1 << random.integers(0, 8, len(rows))).astype(
            "u1"
        )
    again = np.flatnonzero(random.random(len(reports)) < 0.5)
    reports = reports.take(np.append(np.arange(len(reports)), again))
    reports["time_ms"][-len(again) :] += random.integers(0, 500, len(again))
    return reports.take(np.argsort(reports["time_ms"], kind="stable"))


def test_loss_corruption_and_duplicates_cost_under_5_percent_and_make_no_phantom(saved, helsinki):
    dropped, spoiled = Counter(), degraded(helsinki, seed=0)
    path = saved(beast(spoiled, (spoiled["time_ms"] - 946_684_800_000) * 12_000))
    tracks = true_tracks(helsinki)
    clean, dirty = (list(Forecaster().update(reports)) for reports in (helsinki, reports_in(path, dropped=dropped)))
    before, after = errors_m(clean, tracks), errors_m(dirty, tracks)
    print(f"{np.mean(before):.0f} m of {len(before)} forecasts, then {np.mean(after):.0f} m of {len(after)}")
    assert dropped["bad_parity"] > 3000 and dropped["duplicate"] > 30_000
    assert {forecast.icao24 for forecast in dirty} <= {forecast.icao24 for forecast in clean}
    assert len(after) > 0.95 * len(before) > 1000
    assert np.mean(after) < 1.05 * np.mean(before)


def test_the_captures_read_alike_as_three_files_or_as_one(saved, formats, helsinki):
    assert same(
        reports_in(saved(b"".join(map(type(formats).read_bytes, sorted(formats.glob("helsinki_*")))))), helsinki
    )
