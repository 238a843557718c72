import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from geoatf import GeoATFError
from geoatf.ingest import lines
from tests.support.recordings import beast, forecasts_of, hexes, reports_in, same

LINES = {
    "milliseconds": lambda when, text: f"{when.value // 10**6},{text}",
    "nanoseconds": lambda when, text: f"{when.value} {text.upper()}",
    "iso": lambda when, text: f"{when.tz_localize(None).isoformat()}    {text}",
    "offset": lambda when, text: f"{when.tz_convert('Asia/Kolkata')},{text}",
    "quoted with more columns": lambda when, text: f'{when.timestamp()},"{text}","{text[2:8]}",19\r',
    "decimal comma": lambda when, text: f"{when.timestamp():.4f};{text}".replace(".", ","),
    "index column": lambda when, text: f"7,{when.timestamp()},{text}",
    "hex first": lambda when, text: f"{text}\t{when.timestamp()}",
    "exponent": lambda when, text: f"{when.timestamp():.13e},{text}",
    "dotted date": lambda when, text: f"{when:%d.%m.%Y %H:%M:%S,%f};{text}",
    "avr": lambda when, text: f"{when.timestamp()} *{text};",
    "beast in hex": lambda when, text: f"{when.timestamp()},1a33000023bb50f025{text}",
    "jet1090": lambda when, text: json.dumps({"timestamp": when.timestamp(), "frame": text, "metadata": [{}]}),
}


def written(sent, line):
    times = pd.to_datetime(sent["time_ms"], unit="ms", utc=True)
    return "".join(f"{line(when, text)}\n" for when, text in zip(times, hexes(sent), strict=True))


@pytest.mark.parametrize("form", LINES)
def test_every_spelling_of_time_and_hex_reads_alike(saved, sent, clean_frames, form):
    assert same(reports_in(saved(written(sent, LINES[form]))), clean_frames)


@pytest.mark.parametrize("top", ["\ufeff", "time,hex\n", "Log of 14 Nov\n\nTimestamp,Message\n", "when,what\n"])
def test_a_mark_a_title_or_a_header_changes_nothing(saved, sent, clean_frames, top):
    assert same(reports_in(saved(top.encode() + lines.encode(sent).replace(b"\n", b"\n\n"))), clean_frames)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_openskys_raw_table_is_read_in_any_row_order(tmp_path, sent, kind):
    sent = sent.take(np.unique(sent["time_ms"], return_index=True)[1])
    table = pd.DataFrame(
        {"sensors": "[{a, b}]", "rawmsg": hexes(sent), "maxtime": 1, "mintime": sent["time_ms"] / 1000}
    )
    getattr(table.assign(lat=None).sample(frac=1, random_state=0), f"to_{kind}")(tmp_path / "raw")
    (tmp_path / "plain").write_bytes(lines.encode(sent))
    assert same(reports_in(tmp_path / "raw"), reports_in(tmp_path / "plain"))


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("1700000050,8D00F001588D03", "truncated_frame"),
        ("1700000050,8D00F0015809670448D60D4EC20C", "bad_parity"),
        ("1700000050,5D4840D6F8740700000000000000", "not_adsb"),
        ("1700000050000,8D00F0015809670448D60D4EC20D", "bad_time"),
        ("1900000050,8D00F0015809670448D60D4EC20D", "wild_time"),
        ("17,8D00F0015809670448D60D4EC20D", "wild_time"),
        ("\0" * 3_000_000, "line_too_long"),
        ("Connection closed.", "bad_line"),
    ],
    ids=lambda value: value[:16].strip("\0"),
)
def test_one_bad_line_is_counted_and_disturbs_nothing(saved, sent, clean_frames, line, reason):
    dropped = Counter()
    content = lines.encode(sent[:400]) + f"{line}\n".encode() + lines.encode(sent[400:])
    assert same(reports_in(saved(content), dropped=dropped), clean_frames)
    assert dropped[reason] == 1 and set(dropped) <= {reason, "duplicate"}


@pytest.mark.parametrize("days", [1, -400])
def test_after_a_real_jump_in_time_forecasts_go_on(saved, sent, clean_frames, days):
    later = sent.copy()
    later["time_ms"] += days * 86_400_000
    forecasts = forecasts_of(reports_in(saved(lines.encode(sent) + lines.encode(later))))
    assert len(forecasts) == 2 * len(forecasts_of(clean_frames)) > 0


@pytest.mark.parametrize("form", [lines.encode, beast])
def test_cutting_a_recording_short_changes_no_earlier_report(saved, sent, form):
    content = form(sent)
    whole = reports_in(saved(content))
    for size in (len(content) // 7, len(content) // 2 + 5, len(content) - 3):
        part = reports_in(saved(content[:size]))
        assert same(part, whole[: len(part)]) and len(part) >= len(whole) * size / len(content) * 0.9


def test_unreadable_lines_are_shown(saved, sent):
    with pytest.raises(GeoATFError, match="lines that cannot be read, such as '1 700 000"):
        reports_in(saved(written(sent, lambda when, text: f"{when.timestamp():_.0f};{text}".replace("_", " "))))
