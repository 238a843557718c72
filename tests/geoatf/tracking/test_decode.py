"""Our tables and arithmetic against pyModeS's decoders, which also shows that its internals do what we assume."""

import numpy as np
import pytest
from pyModeS.decoder.bds.bds05 import decode_bds05
from pyModeS.decoder.bds.bds08 import decode_bds08
from pyModeS.decoder.bds.bds09 import decode_bds09
from pyModeS.decoder.bds.bds61 import decode_bds61
from pyModeS.decoder.bds.bds62 import decode_bds62
from pyModeS.position import airborne_position_pair, airborne_position_with_ref

from geoatf.simulator.encoder import callsign_frames, position_frames
from geoatf.tracking import decode
from geoatf.units import FOOT_M, FOOT_PER_MINUTE_MPS, KNOT_MPS


def payloads(first_byte, count=2000):
    """Random ones, of which some have many zeros, as "not available" is written."""
    rng = np.random.default_rng(first_byte)
    bits = rng.random((count, 48)) < rng.choice([0.1, 0.5, 0.9], (count, 1))
    return (first_byte << 48 | bits @ (1 << np.arange(48))).tolist()


def payloads_of(frames):
    return [int.from_bytes(frame[4:11].tobytes()) for frame in frames]


def about(value, unit=1, within=1e-9):
    return pytest.approx(np.nan if value is None else value * unit, abs=within, nan_ok=True)


def text(number):
    return int(number).to_bytes(8, "little").rstrip(b"\0").decode()


def cpr(payload):
    fields = decode_bds05(payload, tc=11)
    return fields["cpr_format"], fields["cpr_lat"], fields["cpr_lon"]


def test_every_altitude_code():
    for payload in (11 << 51 | code << 36 for code in range(4096)):
        assert decode.altitude_m(payload) == about(decode_bds05(payload, tc=11)["altitude"], FOOT_M)
    assert decode.altitude_m(0x593E0664204C69) == about(10_600, FOOT_M)  # in 100 ft steps


def test_a_gnss_height_has_the_code_of_an_altitude_and_is_never_taken_for_one():
    payload = 0xA0AF870F0E3B2C
    assert decode.has_gnss_height(payload) and decode.altitude_m(payload) == about(34_000, FOOT_M)
    assert np.isnan(decode.lone_position(payload, (50, 0, 0))[2])


def test_integrity_falls_with_the_type_code():
    nics = [decode.nic(code << 51) for code in (*range(9, 19), 20, 21, 22)]
    assert nics == [11, 10, 8, 7, 6, 5, 4, 2, 1, 0, 11, 10, 0]


def test_positions_near_a_point():
    rng = np.random.default_rng(0)
    for payload in payloads(11 << 3):
        near = rng.uniform(-90, 90), rng.uniform(-180, 180)
        lat, lon = airborne_position_with_ref(*cpr(payload), *near)
        expected = (lat, (lon + 180) % 360 - 180) if abs(lat) <= 90 else (None, None)
        assert decode.position_near(payload, *near) == tuple(map(about, expected))


def test_paired_positions_all_over_the_globe():
    lat, lon = np.random.default_rng(0).uniform([-90, -180], [89.99, 180], (3000, 2)).T
    address, alt_m = np.ones(len(lat), int), np.zeros(len(lat))
    evens, odds = (payloads_of(position_frames(address, lat + 0.01 * odd, lon, alt_m, odd)) for odd in (0, 1))
    for even, odd in zip(evens, odds, strict=True):
        for payload, partner in ((even, odd), (odd, even)):
            expected = airborne_position_pair(*cpr(even)[1:], *cpr(odd)[1:], even_is_newer=payload == even)
            assert decode.paired_position(payload, partner) == tuple(map(about, expected or (None, None)))


@pytest.mark.parametrize("subtype", [1, 2, 3])
def test_velocities(subtype):
    for payload in payloads(19 << 3 | subtype):
        fields, (speed_mps, track_deg, rate_mps) = decode_bds09(payload), decode.velocity(payload)
        assert np.floor(speed_mps / KNOT_MPS + 1e-9) == about(
            fields.get("groundspeed")
        )  # pyModeS cuts the fraction off
        assert track_deg == about(fields.get("track"))
        assert rate_mps == about(fields["vertical_rate"], FOOT_PER_MINUTE_MPS)
        assert decode.gnss_excess_m(payload) == about(fields["geo_minus_baro"], FOOT_M)


def test_targets():
    for payload in payloads(29 << 3 | 2):
        fields = decode_bds62(payload)
        assert decode.target(payload) == (
            about(fields["selected_altitude"], FOOT_M),
            about(fields["baro_pressure_setting"]),
        )


def test_squawks():
    for payload in payloads(28 << 3 | 1):
        assert (text(decode.squawk(payload)) or "0000") == decode_bds61(payload)["squawk"]


def test_callsigns_and_categories():
    names = np.array([b"FIN7PW", b" A B 09", b"ZZZZZZZZ", b""])
    for payload in payloads_of(callsign_frames(np.ones(4, int), names)) + payloads(4 << 3 | 3):
        callsign = decode_bds08(payload)["callsign"]
        assert text(decode.callsign(payload)) == ("" if "#" in callsign else callsign)
    assert [text(decode.category(byte << 48)) for byte in (0x23, 0x27, 0x1A, 0x12, 0x08)] == [
        "A3",
        "A7",
        "B2",
        "C2",
        "D0",
    ]
