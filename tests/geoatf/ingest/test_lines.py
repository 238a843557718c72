import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geoatf.ingest import lines
from geoatf.ingest.order import join
from geoatf.reports import NON_ICAO, Kind, from_states
from tests.support.recordings import frames, same

FRAME = b"8D00F0015809670448D60D4EC20D"
quick = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def decode(*records, timestamp_ms=5000):
    dropped = Counter()
    return lines.decode(records, [timestamp_ms] * len(records), dropped), dropped


@quick
@given(st.lists(st.integers(0, 2**40 * 1000 // 128), min_size=1, max_size=20))
def test_frames_come_back_exactly_at_any_time(times_ms):
    reports = decode(*[FRAME] * len(times_ms))[0].reports
    reports["time_ms"] = times_ms
    assert same(decode(lines.encode(reports))[0].reports, reports)


@quick
@given(
    st.integers(0, 4 * 10**12),
    st.integers(0, 2 * NON_ICAO - 1),
    st.floats(-90, 90),
    st.floats(-180, 180),
    st.floats(-500, 20_000),
    st.floats(0, 400) | st.just(np.nan),
    st.sampled_from([b"", b"A", b"KLM1234X"]),
    st.booleans(),
)
def test_state_vectors_come_back_exactly(time_ms, address, lat, lon, alt_m, other, callsign, on_ground):
    state = from_states(
        Counter(),
        time_s=[time_ms / 1000],
        address=[address],
        lat=lat,
        lon=lon,
        alt_m=alt_m,
        callsign=callsign,
        on_ground=on_ground,
        **dict.fromkeys(["speed_mps", "track_deg", "vertical_rate_mps", "selected_alt_m"], other),
    )
    (back,) = decode(lines.encode(state))[0].reports
    for name in state.dtype.names:
        np.testing.assert_array_equal(back[name], state[name][0])


def test_frames_and_states_keep_their_order_and_their_records():
    sent = frames(2, 5)
    state = from_states(Counter(), time_s=[7], address=[1], lat=1, lon=2, alt_m=3)
    mixed = join([sent[:3], state, sent[3:5], state])
    decoded, _ = decode(lines.encode(mixed[:4]), None, b"", b"junk\n" + lines.encode(mixed[4:]).rstrip())
    assert same(decoded.reports, mixed)
    assert decoded.record.tolist() == [0, 0, 0, 0, 3, 3, 3]
    assert decoded.rejected == {3: "bad_line"}


@pytest.mark.parametrize("line", [FRAME, FRAME.lower() + b"\r\n", b"*%b;" % FRAME, b"@0000DEADBEEF%b;" % FRAME])
def test_a_line_without_unix_time_takes_its_records(line):
    assert decode(b"1.5," + FRAME, line)[0].reports["time_ms"].tolist() == [1500, 5000]


def test_a_state_vector_is_timed_by_its_fix_and_may_have_nan_nulls_and_unknown_fields():
    row = {"time": 100, "lastposupdate": 98.5, "icao24": "~00F004", "lat": 1, "lon": 2, "baroaltitude": 300}
    (state,) = decode(json.dumps(row | {"velocity": np.nan, "heading": None, "serials": [1]}).encode())[0].reports
    assert (state["time_ms"], state["address"], state["kind"]) == (98_500, NON_ICAO | 0xF004, Kind.STATE)
    assert np.isnan([state["speed_mps"], state["track_deg"]]).all()


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b"1,8D00F001588D03", "truncated_frame"),
        (b"1," + FRAME[:-1], "truncated_frame"),
        (b"1," + FRAME + b"0", "bad_line"),
        (b"1700000000000," + FRAME, "bad_time"),
        (b'{"icao24": ', "bad_line"),
        (b'{"icao24": "\xff"}', "bad_line"),
        (b'{"x":' + b"[" * 50_000, "bad_line"),
        (b"x" * (lines.MAX_LINE_BYTES + 1), "line_too_long"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_named_and_costs_no_other(line, reason):
    decoded, dropped = decode(FRAME, line + b"\n" + FRAME)
    assert (decoded.record.tolist(), decoded.rejected, dropped) == ([0, 1], {1: reason}, {reason: 1})


def test_an_oversize_record_is_refused_whole():
    decoded, _ = decode((FRAME + b"\n") * (lines.MAX_RECORD_BYTES // len(FRAME)), FRAME)
    assert (decoded.record.tolist(), decoded.rejected) == ([1], {0: "record_too_large"})


def test_noise_is_counted_but_is_no_bad_line():
    decoded, dropped = decode(b"5D4840D6F87407\n*1234;\n" + FRAME[:-1] + b"0")
    assert (decoded.rejected, dropped) == ({}, {"not_adsb": 2, "bad_parity": 1})


PIECES = st.sampled_from(
    [FRAME, FRAME[:9], b"1a33", b"17", b".", b",", b"@", b"<", b"*", b";", b"{", b'"frame":', b'"']
)


@quick
@given(st.lists(st.lists(PIECES | st.binary(max_size=3), max_size=8).map(b"".join), max_size=6))
def test_every_line_gives_one_report_or_one_count(texts):
    texts = [text.replace(b"\n", b"") for text in texts]
    decoded, dropped = decode(b"\n".join(texts), FRAME)
    assert len(decoded.reports) + dropped.total() == 1 + sum(bool(text.strip(b" \t\r\"'")) for text in texts)
    assert decoded.record[-1] == 1


def test_a_state_vector_as_the_first_release_wrote_it_is_read_and_written_alike():
    line = (
        b'{"time":1767686400.25,"icao24":"~00f001","callsign":"TEST01","onground":false,"lat":60.2,"lon":24.0,'
        b'"baroaltitude":3048.0,"velocity":128.5,"heading":null,"vertrate":null,"selected_altitude":null}\n'
    )
    reports = decode(line)[0].reports
    assert reports[0][["time_ms", "alt_m", "nic", "squawk"]].tolist() == (1_767_686_400_250, 3048, -1, b"")
    assert lines.encode(reports) == line
