from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geoatf import GeoATFError
from geoatf.ingest.clock import EPOCH_MS
from geoatf.ingest.formats.beast import BeastParser
from geoatf.ingest.order import join
from geoatf.ingest.parsed import Parsed
from tests.support.recordings import (
    START_S,
    avr,
    beast,
    beast_frame,
    forecasts_of,
    gps_ticks_of,
    hexes,
    reports_in,
    same,
    ticks_of,
)

FRAME = bytes.fromhex("8D00F0015809670448D60D4EC20D")
quick = settings(derandomize=True, deadline=None, max_examples=150, database=None)
awkward = st.sampled_from(b"\x1a\x1a123\x00")
both_forms = pytest.mark.parametrize("form", [beast, avr])


def body(size):
    return st.lists(awkward, min_size=size, max_size=size).map(bytes)


def parse(data, cuts):
    dropped = Counter()
    parser = BeastParser(dropped)
    edges = [0, *sorted(cut % (len(data) + 1) for cut in cuts), len(data)]
    return Parsed.joined([parser.push(data[start:end]) for start, end in pairwise(edges)]), dropped


@quick
@given(
    st.lists(st.tuples(body(6), st.sampled_from([(b"1", 2), (b"2", 7), (b"4", 14), (b"3", 0)]), body(14)), max_size=8),
    st.lists(st.integers(0, 400), max_size=6),
)
def test_long_frames_are_found_among_others_through_escapes_and_any_split(items, cuts):
    data = b"".join(
        beast_frame(int.from_bytes(clock), filler[:size] if size else FRAME, kind)
        for clock, (kind, size), filler in items
    )
    reports, dropped = parse(data, cuts)
    assert reports.stamps.tolist() == [int.from_bytes(clock) for clock, (_, size), _ in items if not size]
    assert set(dropped) <= {"not_adsb"}


@quick
@given(st.lists(awkward, max_size=60).map(bytes) | st.binary(max_size=60), st.lists(st.integers(0, 400), max_size=4))
def test_garbage_costs_at_most_the_next_frame_however_it_is_split(garbage, cuts):
    data = garbage + beast_frame(1, FRAME) + beast_frame(2, FRAME) + beast_frame(3, FRAME)
    (reports, dropped), (whole, whole_dropped) = parse(data, cuts), parse(data, [])
    assert reports.stamps.tolist()[-2:] == [2, 3]
    assert same(reports.reports, whole.reports) and dropped == whole_dropped


@both_forms
def test_time_is_a_fixed_epoch_plus_the_clock_unless_the_start_is_given(saved, sent, clean_frames, form):
    path = saved(form(sent))
    assert (reports_in(path)["time_ms"] == clean_frames["time_ms"] - START_S * 1000 + EPOCH_MS + 100_000).all()
    assert same(reports_in(path, start_s=sent["time_ms"][0] / 1000), clean_frames)


def test_a_start_time_is_refused_for_files_that_have_their_own(saved, table):
    with pytest.raises(GeoATFError, match="has its own times"):
        reports_in(saved(table.to_csv()), start_s=START_S)


@both_forms
@pytest.mark.parametrize("second_of_day", [40_000, 86_350])
def test_a_gps_clock_keeps_its_intervals_also_over_midnight(saved, sent, clean_frames, form, second_of_day):
    reports = reports_in(saved(form(sent, gps_ticks_of(sent, second_of_day))))
    assert (reports["time_ms"] == clean_frames["time_ms"] - START_S * 1000 + EPOCH_MS + second_of_day * 1000).all()


@both_forms
def test_after_a_reset_time_goes_on_and_tracks_restart(saved, sent, clean_frames, form):
    reports = reports_in(saved(form(sent, ticks_of(sent, 5000)) + form(sent, ticks_of(sent, 3))))
    first, second = np.split(reports, 2)
    assert np.diff(reports["time_ms"]).min() >= 0
    assert (np.diff(second["time_ms"]) == np.diff(clean_frames["time_ms"])).all()
    after = [forecast.time for forecast in forecasts_of(reports) if forecast.time * 1000 > first["time_ms"][-1]]
    assert after == [forecast.time for forecast in forecasts_of(second)] != []


@both_forms
@pytest.mark.parametrize("marker", [0xFF004D4C4154, 0xFF004D4C4155, 0])
def test_a_marker_is_not_a_time(saved, sent, form, marker):
    ticks = ticks_of(sent)
    ticks[200:210] = ticks[5::7] = marker
    dropped = Counter()
    reports = reports_in(saved(form(sent, ticks)), dropped=dropped)
    assert np.ptp(reports["time_ms"]) <= 100_000 and "wild_time" not in dropped


@both_forms
@pytest.mark.parametrize(("row", "ticks"), [(0, 2**47), (300, 2**47), (300, 1), (300, 12_000_000 * 170)])
def test_one_wild_clock_costs_only_its_frame(saved, sent, form, row, ticks):
    clock, dropped = ticks_of(sent), Counter()
    clock[row] = ticks
    assert same(reports_in(saved(form(sent, clock)), dropped=dropped), reports_in(saved(form(np.delete(sent, row)))))
    assert dropped["wild_time"] == 1


def test_doubled_and_swapped_frames_read_as_once_and_in_order(saved, sent):
    unique = reports_in(saved(beast(sent)), start_s=START_S)
    unique = unique.take(np.unique(unique["time_ms"], return_index=True)[1])
    twice = join([unique, unique])
    arrival = twice["time_ms"] + np.random.default_rng(0).integers(0, 900, len(twice))
    assert same(reports_in(saved(beast(twice.take(np.argsort(arrival))))), reports_in(saved(beast(unique))))


def test_the_clocks_of_several_receivers_in_one_file_are_refused(saved, sent):
    ticks = ticks_of(sent) + np.arange(len(sent)) // 10 % 2 * 10**12
    with pytest.raises(GeoATFError, match="mixes the clocks of several receivers"):
        reports_in(saved(beast(sent, ticks)))


def test_frames_with_no_clock_are_refused_with_the_remedy(saved, sent):
    for content in (beast(sent, np.zeros(len(sent))), "".join(f"*{text};\n" for text in hexes(sent))):
        with pytest.raises(GeoATFError, match="no timestamp; record Beast"):
            reports_in(saved(content))


def test_a_feed_with_zero_parity_gets_one_message_that_says_so(saved, sent):
    stripped = sent.copy()
    stripped["frame"][:, -3:] = 0
    with pytest.raises(GeoATFError, match="parity is all zero"):
        reports_in(saved(beast(stripped)))
