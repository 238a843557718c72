import subprocess
import sys
from collections import Counter
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest

import geoatf
from geoatf.points import SCHEMA
from tests.support.recordings import START_S, states


def test_every_public_name_is_there_and_none_is_loaded_before_it_is_used():
    assert all(getattr(geoatf, name).__name__ == name for name in geoatf.__all__)
    with pytest.raises(AttributeError, match="nothing"):
        _ = geoatf.nothing
    code = "import sys, geoatf; print({'numpy', 'numba', 'torch', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.fixture
def table():
    return states(400)


def forecast(*sources, **options):
    return geoatf.forecast(*sources, model="dead-reckoning", **options)


def test_paths_and_every_kind_of_table_give_the_same_points(table, tmp_path):
    table.to_parquet(path := tmp_path / "states.parquet")
    expected = forecast(path)
    assert len(expected) > 3 * 20 * 16 and expected.column_names == SCHEMA.names
    for source in (str(path), [path], tmp_path.glob("*.parquet"), table, pa.table(table), polars.from_pandas(table)):
        assert forecast(source) == expected


def test_the_input_options_and_the_count_of_what_is_dropped_are_there(table):
    dropped = Counter()
    points = forecast(table, since="+100s", bbox=(2.505, 0, 2.515, 60), dropped=dropped).to_pandas()
    assert set(points.icao24) == {"4e1234"} and points.time.min() > START_S + 99
    assert dropped["outside_time_range"] == 300


def test_the_truth_and_the_errors_are_joined_where_the_recording_has_them(table):
    table.loc[table.time > START_S + 200, "baroaltitude"] = 3048 + 7.62 * 200  # it levels off, but says that it climbs
    points = forecast(table, truth=True).to_pandas()
    at_s = points.time + points.ahead_s - START_S
    assert (points.error_m.isna() == (at_s > 398.75)).all()
    known = points[(points.time < START_S + 200) & points.error_m.notna()]
    above_m = 7.62 * (at_s[known.index] - 199.75).clip(lower=0)
    for name in ("error_m", "alt_error_m", "dead_reckoning_error_m"):
        assert known[name].to_numpy() == pytest.approx(above_m, abs=3)
    assert (known.true_alt_m + above_m).to_numpy() == pytest.approx(known.alt_m, abs=3)
    assert known.cross_error_m.max() < 1 and above_m.max() > 1000


def test_no_forecast_is_an_empty_table_and_a_warning_that_says_why():
    with pytest.warns(UserWarning, match="no forecast: no aircraft"):
        assert forecast(states(1), truth=True).num_rows == 0


@pytest.mark.parametrize("wrong", [lambda: states(2), lambda: pa.table(states(2)), lambda: Path("a.csv"), lambda: [1]])
def test_parse_refuses_what_is_not_text(wrong):
    with pytest.raises(geoatf.GeoATFError, match=r"geoatf\.read takes files and tables"):
        geoatf.parse(wrong())


def test_a_plot_shows_one_flight_with_its_paths_and_bounds():
    matplotlib.use("agg")
    points = forecast(states(100)).to_pandas().assign(bound90_along_m=9.0, bound90_cross_m=500.0, bound90_alt_m=9.0)
    others = points.assign(rank=1, probability=0.25, lon=points.lon + 0.1, bound90_cross_m=None)
    above, _ = geoatf.plot(pd.concat([others, points]).astype({"bound90_cross_m": float}), "test1").axes
    flown, best, other = (line.get_xdata() for line in above.lines)
    assert [flown[-1], best[-1], other[-1]] == pytest.approx([2.51, 2.51, 2.61])
    assert np.ptp(above.patches[0].get_xy()[:, 0]) == pytest.approx(1000 / 111_195 / np.cos(np.deg2rad(48.4)), rel=0.02)
    assert "4e1234" in geoatf.plot(states(100), "4E1234", model="dead-reckoning").axes[0].get_title()
    with pytest.raises(geoatf.GeoATFError, match="no forecast to plot for 'nobody'"):
        geoatf.plot(points, "nobody")
