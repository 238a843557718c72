import numpy as np
import pytest

from geoatf import geodesy
from geoatf_lab.data.recordings import Part
from geoatf_lab.study import cases, flights
from geoatf_lab.study.flights import Phase
from geoatf_lab.study.protocol import Protocol, best_rate
from geoatf_lab.study.scoring import Errors
from geoatf_lab.study.systems import TRAINED
from tests.support import study


def at(flight):
    return study.START_S + flight * study.APART_S


def parts(windows):
    return [set(windows.part[windows.flight == flight].tolist()) for flight in np.unique(windows.flight)]


@pytest.fixture(scope="module")
def data():
    return flights.prepare([study.recording(study.columns(12, interval_s=1))])


def test_with_no_cuts_the_last_flights_test_and_those_before_validate(data):
    assert parts(data.windows) == [{Part.TRAIN}] * 8 + [{Part.VALIDATION}] * 2 + [{Part.TEST}] * 2


def test_screening_counts_each_flight_that_it_leaves_out():
    table = study.columns(7)
    since_s, flight = (table["time_s"] - study.START_S) % study.APART_S, table["address"] & 0xFF
    table["alt_m"] = np.where(flight == 1, 1000 + 62 * since_s, table["alt_m"])
    heard = ~((flight == 2) & (since_s > 280) & (since_s < 350))
    table = {name: column[heard] for name, column in table.items()}
    data = flights.prepare([study.recording(table, val_from_s=at(4), test_from_s=at(5) + 590)])
    assert data.rejected == {"too short": 1, "implausible": 1, "at the cut": 1}
    assert parts(data.windows) == [{Part.TRAIN}, {Part.TRAIN}, {Part.VALIDATION}, {Part.TEST}]


def test_a_stride_counts_within_each_flight(data):
    windows = data.windows.every(5)
    assert windows.flights == 12
    assert set(np.diff(windows.time_s)[np.diff(windows.flight) == 0]) == {75}


def test_phases_follow_the_vertical_rate_and_the_flights_top(data):
    assert (data.windows.phase == data.windows.flight % 3).all()
    alt_m = np.array([2000, 10_000, 9500, 2000.0])
    found = flights.phases(np.zeros(4), alt_m, np.arange(4.0), np.zeros(4, int))
    assert found.tolist() == [Phase.CLIMB, Phase.CRUISE, Phase.CRUISE, Phase.DESCENT]


def test_every_interval_samples_the_same_flight_around_the_same_anchor(data):
    fine, middle, coarse = cases.resampled(data).values()
    assert [each.inputs[0].shape[1] for each in (fine, middle, coarse)] == [48, 24, 16]
    served = data.windows[np.isin(data.windows.row, coarse.row)]
    assert np.abs(geodesy.to_chart(served.inputs[0], fine.inputs[0][:, 2::3])).max() < 20
    assert fine.truth_m[:, 2::3] == pytest.approx(served.truth_m)
    assert middle.truth_m == pytest.approx(fine.truth_m[:, 1::2])


def test_a_source_at_ten_seconds_is_not_passed_off_as_five():
    data = flights.prepare([study.recording(study.columns(3, interval_s=10))])
    assert cases.resampled(data) == {}


@pytest.mark.parametrize(("fault", "heard"), list(zip(cases.FAULTS, (0.5, 0.2, 0.75, 1), strict=True)))
def test_a_fault_changes_histories_and_spares_anchors_and_truths(data, fault, heard):
    clean = cases.clean("clean", data, data.windows[data.windows.flight > 0].every(8))
    faulty, survivors = cases.faulty(fault, clean, seed=0)
    before, after = clean.windows[survivors], faulty.windows
    assert len(faulty.reports[0]) / len(clean.reports[0]) == pytest.approx(heard, abs=0.06)
    assert len(after) > len(clean.windows) / 3
    assert after.inputs[0][:, -1] == pytest.approx(before.anchor)
    assert (after.truth_m == before.truth_m).all()
    assert np.abs(geodesy.to_chart(before.inputs[0], after.inputs[0])).max() > 10


def test_errors_are_means_over_every_step_up_to_the_horizon(data):
    windows = data.windows[:3]
    errors = Errors.of(windows.truth_m + np.outer(np.arange(1, 17), [0, 0, 100]), windows)
    assert errors.mde_km(4) == pytest.approx(0.25)
    assert errors.mae(4) == pytest.approx([0, 0, 250])
    assert errors.rmse(4) == pytest.approx([0, 0, 100 * 7.5**0.5])
    north = Errors.of(windows.truth_m + np.array([0, 1112, 0]), windows)
    assert north.mae(1) == pytest.approx([0, 0.01, 0], abs=1e-4)


def test_the_default_protocol_is_the_papers_and_a_budget_is_equal():
    def settings(protocol):
        return {name: protocol.settings(system, 35_000, 4000) for name, system in TRAINED.items() if name != "imm"}

    own = settings(Protocol())
    assert {(s.epochs, s.patience, s.seed, s.epoch_windows) for s in own.values()} == {(100, 30, 2021, 35_000)}
    rates = [(own[name].learning_rate, own[name].batch_size) for name in ("geoatf", "lstm", "flightbert")]
    assert rates == [(3.5e-4, 512), (1e-4, 512), (1e-4, 2048)]
    drawn = {
        s.epochs * -(-s.epoch_windows // s.batch_size) * s.batch_size for s in settings(Protocol(budget=10**6)).values()
    }
    assert len(drawn) == 1
    assert drawn.pop() == pytest.approx(10**6, rel=0.02)


def test_windows_are_the_same_when_a_recording_is_shared_out(data, monkeypatch):
    monkeypatch.setattr(flights, "_SHARE_REPORTS", 1500)
    whole, shared = data.windows.every(3), flights.prepare(data.recordings).windows.every(3)
    for name in ("row", "flight", "part", "phase", "truth_m"):
        np.testing.assert_array_equal(getattr(shared, name), getattr(whole, name))


@pytest.mark.parametrize(("ideal", "chosen", "trials"), [(1e-6, 3e-5, 5), (1.2e-3, 1e-3, 3), (8e-3, 1e-2, 5)])
def test_the_search_for_a_rate_goes_downhill_and_tries_none_twice(ideal, chosen, trials):
    tried = []
    assert best_rate(lambda rate: tried.append(rate) or abs(np.log(rate / ideal))) == chosen
    assert len(tried) == trials
