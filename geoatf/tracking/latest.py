"""A track's latest frames, and what a position report says, with their help if it is a frame."""

from math import isnan, nan

from geoatf.compiled import helper, large_helper
from geoatf.reports import Kind
from geoatf.tracking import decode
from geoatf.tracking.chain import PAIR_MS, STATE, velocity_miss_mps
from geoatf.tracking.motion import length, measure
from geoatf.tracking.records import MAX_GAP_MS, NEVER_MS, OFF_CLOCK, ON_CLOCK, Reason, Record

VELOCITY, _TARGET, CALLSIGN, _STATUS = (int(kind) for kind in (Kind.VELOCITY, Kind.TARGET, Kind.CALLSIGN, Kind.STATUS))
NO_FRAME = 0  # as a payload, it says "not available" in every field
_ON_CLOCK_MS = 5_000
_VELOCITY_AGE_MS, _TARGET_AGE_MS, ANY_AGE_MS = 16_000, 60_000, 1 << 40


@helper
def file(track: Record, kind: int, time_ms: int, payload: int) -> int:
    """Keep a frame. Returns the `Reason` if it is dropped."""
    frame = track.frames[ON_CLOCK if abs(time_ms - track.clock_ms) <= _ON_CLOCK_MS else OFF_CLOCK, kind]
    if 0 <= frame.time_ms - time_ms <= 2 * _ON_CLOCK_MS:
        return Reason.REPEATED_OR_LATE.value
    frame.time_ms, frame.payload = time_ms, payload
    return Reason.NONE.value


@helper
def newest(track: Record, kind: int, time_ms: int, age_ms: int) -> tuple[int, int]:
    """The time and payload of the newest frame of a kind that is not after `time_ms`, nor more than `age_ms` before."""
    found_ms, payload = NEVER_MS, NO_FRAME
    for side in range(2):
        frame = track.frames[side, kind]
        if 0 <= time_ms - frame.time_ms <= age_ms and frame.time_ms > found_ms:
            found_ms, payload = frame.time_ms, frame.payload
    return found_ms, payload


@helper
def read_fix(fix: Record, track: Record, report: Record, payload: int) -> int:
    """Fill in a fix, but for a frame's latitude and longitude. Returns the `Reason` if it is none."""
    velocity = fix.velocity
    fix.time_ms, fix.kind, fix.source = report.time_ms, report.kind, report.source
    if report.kind == STATE:
        fix.lat, fix.lon, fix.nic, fix.from_gnss = report.lat, report.lon, min(report.nic, 11), isnan(report.alt_m)
        fix.alt_m = report.gnss_alt_m if fix.from_gnss else report.alt_m
        fix.gnss_excess_m = report.gnss_alt_m - report.alt_m
        velocity.time_ms, velocity.speed_mps, velocity.track_deg = report.time_ms, report.speed_mps, report.track_deg
        velocity.vertical_rate_mps = report.vertical_rate_mps
        fix.repeated = False
        located = abs(fix.lat) <= 90 and abs(fix.lon) <= 180 and (fix.lat != 0 or fix.lon != 0)
    else:
        fix.alt_m, fix.from_gnss = decode.altitude_m(payload), decode.has_gnss_height(payload)
        fix.nic, located = decode.nic(payload), decode.has_position(payload)
        fix.repeated = decode.is_same_place(payload, track.last_positions[report.kind])
        velocity.time_ms, frame = newest(track, VELOCITY, report.time_ms, _VELOCITY_AGE_MS)
        velocity.speed_mps, velocity.track_deg, velocity.vertical_rate_mps = decode.velocity(frame)
        fix.gnss_excess_m = decode.gnss_excess_m(frame)
    if not located:
        return Reason.NO_POSITION.value
    return Reason.NO_ALTITUDE.value if isnan(fix.alt_m) else Reason.NONE.value


@large_helper
def pair(fix: Record, track: Record, payload: int) -> bool:
    """Locate a frame by the latest one of the other parity. A partner at another altitude is another aircraft's."""
    partner_ms, partner = newest(track, 1 - fix.kind, fix.time_ms, PAIR_MS)
    if not abs(decode.altitude_m(partner) - fix.alt_m) <= 150 + (fix.time_ms - partner_ms) / 10:
        return False
    fix.lat, fix.lon = decode.paired_position(payload, partner)
    return not isnan(fix.lat)


@helper
def read_state_identity(identity: Record, report: Record) -> None:
    if report.callsign:
        identity.callsign = report.callsign
    if report.squawk:
        identity.squawk = report.squawk
    if report.category:
        identity.category = report.category
    identity.selected_alt_m, identity.qnh_hpa = report.selected_alt_m, report.qnh_hpa


@helper
def read_frame_identity(identity: Record, track: Record, time_ms: int, shared: bool) -> None:
    """Frames do not say which aircraft sent them, so where two share the address, none is believed."""
    identity.selected_alt_m, identity.qnh_hpa = decode.target(newest(track, _TARGET, time_ms, _TARGET_AGE_MS)[1])
    identity.squawk = decode.squawk(newest(track, _STATUS, time_ms, ANY_AGE_MS)[1])
    _, frame = newest(track, CALLSIGN, time_ms, ANY_AGE_MS)
    if frame != NO_FRAME:
        identity.callsign, identity.category = decode.callsign(frame), decode.category(frame)
    if shared:
        identity.callsign = identity.squawk = identity.category = 0
        identity.selected_alt_m = identity.qnh_hpa = nan


@helper
def is_another_aircraft(leader: Record, rival: Record) -> bool:
    """False where the rival may be the leader's own aircraft, heard through a receiver with a wrong clock."""
    shift_s = MAX_GAP_MS / 1000
    rise_m = abs(rival.last.alt_m - leader.last.alt_m)
    if rise_m > 150 + shift_s * max(abs(leader.motion.climb_mps), abs(rival.motion.climb_mps)):
        return True
    measure(leader.last, rival.last)
    return bool(length(rival.last.moved_m) > 1_000 + shift_s * length(leader.motion.velocity_mps))


@helper
def fits_leader(payload: int, leader: Record, rival: Record) -> bool:
    """Is a velocity frame the leader's? It must be near its motion, and no nearer that of a rival on the same clock."""
    speed_mps, track_deg, rate_mps = decode.velocity(payload)
    miss_mps = velocity_miss_mps(leader, speed_mps, track_deg)
    if not (rival.confirmed and -25_000 < rival.last.time_ms - leader.last.time_ms < _ON_CLOCK_MS):
        return not miss_mps > 15 + speed_mps / 5
    rival_miss_mps = velocity_miss_mps(rival, speed_mps, track_deg)
    if not isnan(rate_mps):
        miss_mps += 2 * abs(rate_mps - leader.motion.climb_mps)
        rival_miss_mps += 2 * abs(rate_mps - rival.motion.climb_mps)
    return not miss_mps > rival_miss_mps + 2
