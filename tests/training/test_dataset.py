import numpy as np
import pytest

from geoatf import Forecaster, GeoATFError
from geoatf.models.flow import Flow, FlowConfig
from geoatf.models.paper import GeoATF, PaperConfig
from geoatf.scoring import truth
from geoatf.units import AHEAD_S
from geoatf_lab.data import dataset, recordings
from geoatf_lab.data.recordings import Part, Recording
from tests.support.tracks import START_S, as_frames, distance_m, fly, merged, where


def flights(count, seconds=600):
    return merged(*(fly(seconds, address=n % 4, start_s=START_S + 500 * n, interval_s=2) for n in range(count)))


@pytest.mark.parametrize("val_from_s", [None, START_S + 5000])
def test_no_flight_is_in_two_parts_and_none_in_the_air_at_the_cut_is_trained_on(val_from_s):
    recording = Recording("flights", flights(20), START_S + 7550, val_from_s)
    flight, part = recordings.flights(recording, 0)
    train, validation, test = (set(flight[part == which]) for which in (Part.TRAIN, Part.VALIDATION, Part.TEST))
    assert len(set(flight)) == 20
    assert (len(train), len(validation), len(test)) in (
        [(10, 4, 6)] if val_from_s else [(n, 14 - n, 6) for n in (11, 12, 13)]
    )
    assert len(train | validation | test) == 20
    assert (recording.reports["time_ms"][part == Part.TEST] >= (START_S + 7550) * 1000).all()


@pytest.mark.parametrize("heard", [np.copy, as_frames])
def test_the_truth_is_where_the_aircraft_went_and_unknown_past_its_end_and_in_gaps(heard):
    states = fly(900, at=(50, 179, 9000), turn_s=300)
    reports = heard(np.r_[states[:1200], states[1300:]])
    trails = Forecaster("dead-reckoning").track(reports)
    future, ahead_s = truth.follow(trails, reports), trails["time_ms"][:, None] / 1000 + AHEAD_S - START_S
    assert distance_m(future.points, where(states, START_S + ahead_s))[future.known].max() < 20
    assert future.known[ahead_s < 580].all()
    assert not future.known[(ahead_s > 900) | ((ahead_s > 601) & (ahead_s < 649))].any()


def test_a_landing_is_told_from_a_track_that_fades():
    for alt_m, landed in ((1500, True), (5000, False)):
        reports = fly(380, at=(52.06, 4.76, alt_m), speed_mps=72, course_deg=0, climb_mps=-3.8)
        assert truth.follow(Forecaster("dead-reckoning").track(reports), reports).landed[-1].all() == landed


def test_no_copy_of_a_recording_lets_a_flight_meet_itself_in_memory():
    lone = merged(*(fly(900, address=n, at=(10 * n, 2, 9000), turn_s=400) for n in range(4)))
    examples = dataset.build(Flow(FlowConfig()), [Recording("lone", lone)], 0, copies=3)
    assert set(examples.copy) == {0, 1, 2, 3}
    assert not examples.inputs[1][examples.recording == 0].any()
    assert examples.inputs[1][examples.recording == 1].any()


def test_too_little_data_is_an_error_that_says_so():
    with pytest.raises(GeoATFError, match="at least two flights"):
        dataset.build(GeoATF(PaperConfig()), [Recording("short", flights(3, 100))], 0)


@pytest.mark.parametrize("cuts", [("", None), (None, "")])
def test_an_empty_cut_is_an_error_and_not_a_run_on_the_test_part(cuts):
    with pytest.raises(GeoATFError, match="is not a time"):
        recordings.load_all([], *cuts)
