from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from geoatf.reports import from_states
from geoatf_lab.data.recordings import Part, Recording, load
from geoatf_lab.evaluate import encounters_report as report
from geoatf_lab.evaluate.encounters import Encounters
from geoatf_lab.evaluate.encounters_flights import Flights, paths_of, read_trajair
from tests.support.flights import EAST, T0, WEST

TIMES_S = np.arange(0.0, 900, 3)
A, B = replace(EAST, at_s=450), replace(WEST, at_s=450)


def recording(*tracks):
    parts = [
        from_states(Counter(), time_s=T0 + TIMES_S[: len(p)], address=k + 1, lat=p[:, 0], lon=p[:, 1], alt_m=p[:, 2])
        for k, p in enumerate(tracks)
    ]
    reports = np.concatenate(parts, dtype=parts[0].dtype)
    return Recording("made", reports.take(np.argsort(reports["time_ms"], kind="stable")))


def climbing(flight, from_s, ft):
    """The flight, with a climb of 2,000 ft/min that dead reckoning cannot foresee."""
    return flight.points(TIMES_S, ft=np.clip((TIMES_S - from_s) * 2000 / 60, 0, ft))


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (B.points(TIMES_S), {"alerts": 1, "due_60": 1, "warned_60": 1, "due_120": 1, "warned_120": 1}),
        (climbing(B, 300, 3000), {"alerts": 1, "false": 1}),
        (climbing(replace(B, ft=33_000), 390, 2000), {"alerts": 1, "due_60": 1, "due_120": 1}),
        (B.points(TIMES_S[:100]), {"alerts": 1}),  # it leaves the recording, so nobody knows
    ],
)
def test_alerts_are_judged_by_where_the_aircraft_then_flew(other, expected):
    flights = Flights(recording(A.points(TIMES_S), other))
    (counts,) = Encounters(flights, "separation").scores(paths_of(flights.forecast("dead-reckoning"), exact=True))
    assert {
        name: n for name, n in counts.items() if n and name.startswith(("alerts", "false", "due", "warned"))
    } == expected
    assert counts["reached_true"] == counts["reached"] == ("due_60" in expected)
    assert counts["came_4"] == (counts["said_4"] if "due_60" in expected else 0)


def test_shifting_makes_a_conflict_of_flights_that_had_none():
    flights = Flights(recording(A.points(TIMES_S), replace(B, track_deg=0, at_s=600).points(TIMES_S)))
    assert not Encounters(flights, "separation").losses
    assert Encounters(flights, "separation", copies=8, seed=0).losses


def test_a_curve_is_read_between_its_points_and_never_beyond_them():
    curve = [(4.0, 0.9), (2.0, 0.7), (1.0, 0.5)]
    assert [report.false_rate_at(recall, curve) for recall in (0.8, 0.2)] == pytest.approx([3, 1])
    assert np.isnan(report.false_rate_at(0.95, curve))


def test_real_flights_give_tables_and_a_plot(shared, tmp_path):
    paris = Flights(load(f"{shared}/data/tracks/paris.parquet@1633615800"), Part.TEST)
    scenes = read_trajair(shared / "data/trajair/7days1-test.parquet")
    assert np.median(scenes.reports["lat"]) == pytest.approx(40.777, abs=0.01)
    butler = Flights(replace(scenes, reports=scenes.reports[:20_000]))
    rows = [report.as_flown(paris, "dead-reckoning", "cpu")]
    for flights, severity, warning_s in ((paris, "separation", 60), (butler, "collision", 30)):
        *curve, straight = report.shifted(flights, severity, ["dead-reckoning"], 1, 0, "cpu")
        assert curve[0]["false"] > straight["false"] > curve[-1]["false"]
        assert curve[0][f"warned_{warning_s}"] > curve[-1][f"warned_{warning_s}"]
        rows += [*curve, straight]
    (alone,) = Encounters(butler, "collision", 1, 0).scores(paths_of(butler.forecast("dead-reckoning")), [0.5])
    assert alone.items() <= curve[report.THRESHOLDS.index(0.5)].items()
    assert report.tables(rows).count("| paris.parquet |") == 2
    assert "| low, not level |" in report.fitted_bounds([paris])
    report.draw(rows, tmp_path / "curves.png")
    assert (tmp_path / "curves.png").stat().st_size > 10_000
