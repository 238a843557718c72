import numpy as np
import pytest

import geoatf
from geoatf.scoring.truth import Flown
from geoatf.tracks import decoded
from tests.geoatf.test_real_recordings import decode_every_frame
from tests.support.tracks import START_S, as_frames, distance_m, fly, merged, where


def positions_in(reports, pieces=1):
    positions = np.concatenate(list(decoded(np.array_split(reports, pieces))))
    return positions[np.lexsort((positions["time_ms"], positions["address"]))]


@pytest.mark.parametrize("form", [as_frames, np.copy], ids=["frames", "states"])
def test_every_position_is_decoded_through_a_turn_over_the_date_line(form):
    states = fly(300, at=(10, 179.8, 9000), turn_s=120, climb_mps=5)
    positions = positions_in(form(states))
    time_s = positions["time_ms"] / 1000
    assert np.isin(states["time_ms"][states["time_ms"] >= 1000 * (START_S + 35)], positions["time_ms"]).all()
    assert distance_m(positions["point"], where(states, time_s)).max() < 10
    track_deg = np.interp(time_s, states["time_ms"] / 1000, states["track_deg"])
    assert np.abs(positions["velocity"][1:, 1] - track_deg[1:]).max() < 1
    assert positions["begins"].tolist() == [True] + [False] * (len(positions) - 1)


@pytest.mark.parametrize("form", [as_frames, np.copy], ids=["frames", "states"])
def test_the_size_of_batches_changes_nothing(form):
    flights = fly(200, turn_s=60), fly(90, address=7, start_s=START_S + 50), fly(90, start_s=START_S + 900)
    reports = merged(*map(form, flights))
    whole, in_pieces = positions_in(reports), positions_in(reports, 97)
    assert whole["begins"].sum() == 3
    for name in whole.dtype.names:
        np.testing.assert_array_equal(whole[name], in_pieces[name])


def test_wild_positions_and_unconfirmed_aircraft_are_left_out():
    states = fly(120)
    states["lat"][131] += 0.1
    states["alt_m"][141] += 1000
    positions = positions_in(merged(states, fly(0.5, address=7)))
    assert set(positions["address"]) == {0xF001}
    assert np.isin(states["time_ms"][[130, 131, 141, 142]], positions["time_ms"]).tolist() == [1, 0, 0, 1]


def test_the_truth_never_comes_from_another_aircraft_or_a_later_track():
    later = fly(300, at=(50, 2, 9000), start_s=START_S + 230)
    flown = Flown(decoded([merged(fly(100), later, fly(600, address=0xF002))]))
    truth = flown.after(np.array([0xF001, 0xF001, 0xF003]), START_S + np.array([50.0, 150, 50]))
    assert truth.known.sum(1).tolist() == [3, 0, 0]


def test_a_real_capture_gives_what_decoding_every_frame_gives(shared):
    path = shared / "data/formats/helsinki_20260106_075753.beast.gz"
    theirs = {(row["icao24"], row["time"]): row["lat"] for row in decode_every_frame([path])}
    ours = {(row["icao24"], row["time"]): row["lat"] for row in geoatf.positions(path).to_pylist()}
    assert len(both := ours.keys() & theirs.keys()) > 0.95 * len(theirs)
    assert np.quantile([abs(ours[key] - theirs[key]) for key in both], 0.99) < 1e-5
