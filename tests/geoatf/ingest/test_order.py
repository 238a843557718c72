import tracemalloc
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geoatf.ingest import lines, order, read, recording
from geoatf.ingest.duplicates import Deduplicator
from geoatf.reports import REPORT
from tests.support.recordings import START_S, beast, reports_in, same, states, text_of, ticks_of

quick = settings(derandomize=True, deadline=None, max_examples=100, database=None)


def at(times_ms):
    reports = np.zeros(len(times_ms), REPORT)
    reports["time_ms"], reports["address"] = times_ms, np.arange(len(times_ms)) % 3
    return reports


@pytest.fixture(params=["small files", "large files"])
def any_size(request, monkeypatch):
    """Makes small inputs take the path of large ones."""
    if request.param == "large files":
        monkeypatch.setattr(recording, "_SMALL_BYTES", 0)
        monkeypatch.setattr(recording, "_TOGETHER_BYTES", 0)
        monkeypatch.setattr("geoatf.ingest.content.BLOCK_BYTES", 1000)
        monkeypatch.setattr("geoatf.ingest.formats.csv._RUN_BYTES", 3000)
        for name, rows in {"BATCH_ROWS": 20, "_RUN_ROWS": 50, "_SLICE_ROWS": 8}.items():
            monkeypatch.setattr(order, name, rows)


@quick
@given(
    st.lists(st.sampled_from([0, 1, 300, -400, 1500, -3000, 50_000, -50_000, 10**10]), max_size=40),
    st.lists(st.integers(0, 40), max_size=8),
)
def test_no_step_depends_on_where_batches_are_cut(steps_ms, cuts):
    reports = at(10**12 + np.cumsum(steps_ms, dtype=np.int64))

    def through(batches):
        dropped = Counter()
        kept = map(Deduplicator(dropped), order.sort_nearby(order.drop_wild(batches, dropped)))
        return order.join(list(kept))[["time_ms", "address"]].tolist(), dropped

    kept, dropped = through([reports])
    assert through(np.split(reports, sorted(cuts))) == (kept, dropped)
    assert len(kept) + dropped.total() == len(reports)


def test_gaps_and_lasting_jumps_are_not_wild():
    times_ms = [0, 60_000, 10**7, *range(10**8, 10**8 + 9), *range(5, 15)]
    assert len(order.join(list(order.drop_wild([at(times_ms)], Counter())))) == len(times_ms)


def test_files_that_overlap_are_merged_in_whatever_order_they_are_named(saved, table, clean_states, any_size):
    by_aircraft = table[table.time < START_S + 60].sort_values(["icao24", "time"], ascending=False)
    reports = reports_in(saved(table[150:].to_csv()), saved(by_aircraft.to_csv()), saved(table[90:200].to_parquet()))
    assert np.diff(reports["time_ms"]).min() >= 0
    assert sorted(text_of(reports)) == sorted(text_of(clean_states))


def test_a_file_that_opens_with_a_late_aircraft_still_takes_its_place(saved, table, any_size):
    late_first = pd.concat([states(addresses=["00000f"], start_s=START_S + 5000), table])
    other = states(addresses=["000001", "000002"], start_s=START_S + 1000)
    assert np.diff(reports_in(saved(other.to_csv()), saved(late_first.to_csv()))["time_ms"]).min() >= 0


@pytest.mark.parametrize("kind", ["to_parquet", "to_csv"])
def test_a_file_with_a_later_period_first_is_merged_in_order(saved, table, any_size, kind, monkeypatch):
    monkeypatch.setattr("geoatf.ingest.formats.parquet._BATCH_ROWS", 100)
    late_first = pd.concat([states(start_s=START_S + 11_000), table])
    other = states(addresses=["000001", "000002"], start_s=START_S + 1000)
    reports = reports_in(saved(other.to_csv()), saved(getattr(late_first, kind)()))
    assert len(reports) == len(late_first) + len(other) and np.diff(reports["time_ms"]).min() >= 0


def test_two_receivers_are_merged_and_one_wild_time_upsets_nothing(saved, sent, clean_frames, any_size):
    ticks = ticks_of(sent[:900])
    ticks[[0, 450, 899]] = 2**47
    paths = saved(beast(sent[:900], ticks)), saved(beast(sent[::2])), saved(beast(sent[1::2]))
    reports = reports_in(*paths, start_s=sent["time_ms"][0] / 1000)
    assert sorted(text_of(reports)) == sorted(text_of(clean_frames))


def test_frames_sorted_by_aircraft_are_given_in_time_order(saved, sent, clean_frames, any_size):
    reports = reports_in(saved(lines.encode(sent.take(np.argsort(sent["address"], kind="stable")))))
    assert same(
        reports.take(np.lexsort([reports["address"], reports["time_ms"]])),
        clean_frames.take(np.lexsort([clean_frames["address"], clean_frames["time_ms"]])),
    )
    assert np.diff(reports["time_ms"]).min() >= 0


def test_ten_files_need_no_more_memory_than_one(tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "_SMALL_BYTES", 0)
    monkeypatch.setattr(order, "_RUN_ROWS", 30_000)
    hour = states(1500, [f"{number:06x}" for number in range(100)])
    for number in range(10):
        later = {name: hour[name] + 1500 * number for name in ("time", "lastposupdate")}
        hour.assign(**later).to_parquet(tmp_path / f"{number}.parquet", compression=None)

    def peak(path):
        tracemalloc.start()
        count = sum(map(len, read([path], Counter())))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return count, most

    reports_in(tmp_path / "0.parquet")  # loads the compiled loops
    (rows, one), (all_rows, ten) = peak(tmp_path / "0.parquet"), peak(tmp_path)
    assert all_rows == 10 * rows and ten < 1.5 * one
