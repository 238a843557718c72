from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from geoatf import Forecaster, geodesy
from geoatf.reports import from_states
from geoatf.scoring.scorecard import HORIZONS_S, Scorecard

SPEED_MPS = 200.0


def flight(time_s, turn_deg_per_s=0.0, address=0xF001):
    """Level and eastbound at first, over the date line at the equator."""
    rate = np.deg2rad(turn_deg_per_s) or 1e-12
    turned = rate * time_s
    offsets_m = SPEED_MPS / rate * np.stack([np.sin(turned), np.cos(turned) - 1, 0 * turned], -1)
    lat, lon, alt_m = geodesy.from_chart(np.array([0, 179.8, 9000.0]), offsets_m).T
    return from_states(
        Counter(),
        time_s=1.7e9 + time_s,
        address=np.full(len(time_s), address),
        lat=lat,
        lon=lon,
        alt_m=alt_m,
        speed_mps=SPEED_MPS,
        track_deg=(90 + np.rad2deg(turned)) % 360,
        vertical_rate_mps=0,
    )


def score(reports, change=lambda forecasts: forecasts, pieces=7, **options):
    forecaster, card = Forecaster("dead-reckoning"), Scorecard(**options)
    for batch in np.array_split(reports, pieces):
        trails = forecaster.track(batch)
        card.update(trails, change(forecaster.predict(trails)))
    card.settle()
    return card


@pytest.mark.parametrize("pieces", [1, 300])
def test_dead_reckonings_error_in_a_steady_turn_is_that_of_geometry(pieces):
    card = score(flight(np.arange(1500.0), 0.3), pieces=pieces)
    turned, radius_m = np.deg2rad(0.3) * HORIZONS_S, SPEED_MPS / np.deg2rad(0.3)
    assert card.scored == 6
    assert card.error_m[1, 0] / card.scored == pytest.approx(
        radius_m * np.hypot(turned - np.sin(turned), 1 - np.cos(turned)), rel=0.02
    )
    assert card.ratio == pytest.approx(1, abs=1e-3)
    assert card.bounded == 0


def test_a_models_miss_is_measured_apart_from_dead_reckoning_and_against_each_bound():
    def off_to_the_north_and_high(forecasts):
        bound90 = np.ones_like(forecasts.path) * [200, 200, 80]
        bound90[:, 0] = 1e4
        path = geodesy.from_chart(forecasts.path, np.array([0, 500.0, 50]))
        return replace(forecasts, path=path, bound90=bound90)

    card = score(flight(np.arange(1500.0)), off_to_the_north_and_high)
    assert card.error_m[0] / card.scored == pytest.approx(np.array([[500] * 4, [50] * 4]), abs=2)
    assert card.error_m[1].max() / card.scored < 2
    assert (card.inside / card.bounded).tolist() == [[1, 1, 1, 1], [1, 0, 0, 0], [1, 1, 1, 1]]


def test_a_forecast_is_not_scored_across_a_gap_or_a_jump_in_time():
    assert score(flight(np.r_[0:120.0, 180:290.0])).scored == 0
    assert score(flight(np.r_[9000:9200.0, 0:200.0])).scored == 0


def test_another_aircrafts_clock_changes_no_score():
    own, others = flight(np.arange(1500.0), 0.3), [flight(np.arange(100.0) + 1e6, address=n) for n in range(9)]
    card = score(np.concatenate([own[:400], *others, own[400:]]), pieces=50)
    assert card.error_m == pytest.approx(score(own).error_m)


def test_aircraft_that_left_are_forgotten():
    visits = [flight(1000 * number + np.arange(0, 60.0, 5), address=number) for number in range(200)]
    assert len(score(np.concatenate(visits), pieces=200, capacity=5)._waiting) == 5
