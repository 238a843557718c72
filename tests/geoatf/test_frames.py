from collections import Counter

import numpy as np
import pytest
from pyModeS.util import crc

import geoatf
from geoatf import frames
from geoatf.reports import Kind, Source, address_text

POSITION = "8D00F005593E0664204C695D2078"


def sealed(head):
    """A frame from its first 22 digits."""
    return f"{head}{crc(head + '000000'):06X}"


def parsed(*frames):
    dropped = Counter()
    return geoatf.parse(frames, 1000, dropped=dropped), dropped


def test_remainders_are_those_of_pymodes():
    data = np.random.default_rng(0).integers(0, 256, (500, 14), np.uint8)
    assert frames.remainders(data).tolist() == [crc(row.tobytes().hex()) for row in data]


def test_a_frame_with_any_one_bit_flipped_is_dropped():
    assert len(parsed(POSITION)[0]) == 1
    reports, dropped = parsed(*(f"{int(POSITION, 16) ^ 1 << bit:028X}" for bit in range(112)))
    assert len(reports) == 0
    assert dropped.total() == 112


@pytest.mark.parametrize(
    ("frame", "reason"),
    [
        ("8D00F001588D03", "truncated_frame"),
        (POSITION[:22] + "000000", "zero_parity"),
        ("5D4840D6F87407" + "0" * 14, "not_adsb"),
        (sealed("9300F005593E0664204C69"), "not_adsb"),  # coarse TIS-B has another layout
        (sealed("8D00F005E84A5867D15C08"), "unused_type"),  # type code 29, subtype 0
    ],
)
def test_what_cannot_be_used_is_counted_by_reason(frame, reason):
    reports, dropped = parsed(frame)
    assert (len(reports), dropped) == (0, {reason: 1})


@pytest.mark.parametrize(
    ("frame", "address", "kind"),
    [
        ("9500F0043B4DB286B30FC15694EE", "~00f004", Kind.SURFACE),
        ("9100F00440000E77E4B8A78B546F", "~00f004", Kind.SURFACE),
        (sealed("9000F004583E0264204C69"), "00f004", Kind.EVEN),
        (sealed("9600F004583E0664204C69"), "00f004", Kind.ODD),
        (sealed("9600F004593E0664204C69"), "~00f004", Kind.ODD),  # rebroadcast, flagged as not an ICAO address
        (sealed("8D00F005EA4A5867D15C08"), "00f005", Kind.TARGET),
    ],
)
def test_addresses_and_kinds(frame, address, kind):
    (report,), _ = parsed(frame)
    assert (address_text(int(report["address"])), report["kind"]) == (address, kind)


@pytest.mark.parametrize(
    ("head", "source"),
    [
        ("8D00F004903E0264204C69", Source.ADSB),
        ("9000F004583E0264204C69", Source.ADSB),
        ("9200F004903E0264204C69", Source.MLAT),
        ("9500F004903E0264204C69", Source.MLAT),
        ("9200F004683E0264204C69", Source.TISB),
        ("9600F004583E0264204C69", Source.TISB),
    ],
)
def test_the_source_of_a_position(head, source):
    assert parsed(sealed(head))[0]["source"].tolist() == [source]


def test_the_rows_that_were_kept_are_named():
    data = np.frombuffer(bytes.fromhex("00" * 14 + POSITION * 3), np.uint8).reshape(4, 14)
    reports, rows = frames.sift_frames(Counter(), [1, 2, np.nan, 4], data)
    assert (reports["time_ms"].tolist(), rows.tolist()) == ([2000, 4000], [1, 3])
