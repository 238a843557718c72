"""A chain of fixes: when it is believed, whether it can be an aircraft in flight, and its samples."""

from math import atan2, cos, degrees, isnan, nan, radians, sin, sqrt

from geoatf import atmosphere
from geoatf.compiled import helper, large_helper
from geoatf.geodesy import RADIUS_M
from geoatf.reports import Kind
from geoatf.tracking import motion
from geoatf.tracking.decode import text_number
from geoatf.tracking.motion import length
from geoatf.tracking.records import HOVER_MPS, Reason, Record
from geoatf.tracking.trails import TRAIL_SAMPLES
from geoatf.units import STEP_S

helper(atmosphere.setting_offset_m)
helper(atmosphere.selected_pressure_alt_m)

STATE = int(Kind.STATE)
PAIR_MS = 10_000  # CPR's own limit on the time between an even and an odd frame

_STEP_MS = STEP_S * 1000
_CONFIRMING_MS = 3_000
_IDENTIFYING_MS = 12_000  # by then a vehicle has said that it is one
_SMOOTH_CHANGES = 6  # more than two phantoms can make while they pass each other
_EARLIER_MS = 3_000
_RATE_BASE_MS = (2_000, 12_000)  # shorter is all rounding; longer is no fresher than the history
_SURE_MPS = 8.0  # a noisy chain waits until its velocity has this standard deviation
TAXI_MPS, JET_MPS = 25.0, 150.0
# A chain that has been faster than this has not stopped from one fix to the next: with no speed, and with a low one
_DRIFT_MPS, _SUDDEN_STOP_MPS = 15.0, 80.0
_STANDING_MS = 30_000  # a source that repeats a stale position has mostly refreshed it by then
_HELICOPTER_CEILING_M = 9_000.0
_SET_A, _SET_B, _SET_C = (text_number(letter) for letter in "ABC")
_DIGIT_0, _HELICOPTER = text_number("0"), text_number("A7")


@helper
def end(chain: Record) -> None:
    chain.fixes = chain.sampled = chain.overlaps = chain.smooth_changes = chain.fault = 0
    chain.paired = chain.confirmed = False


@helper
def start(chain: Record, fix: Record) -> None:
    end(chain)
    chain.fixes, chain.paired = 1, fix.kind == STATE
    chain.first_ms = chain.due_ms = fix.time_ms
    chain.identity.callsign = chain.identity.squawk = chain.identity.category = 0
    for kind in range(3):
        chain.kind_ms[kind], chain.kind_place[kind] = fix.time_ms, nan
    chain.kind_place[fix.kind] = complex(fix.lat, fix.lon)
    chain.last, chain.earlier = fix, fix.velocity
    motion.begin(chain.motion, fix)


@large_helper
def extend(chain: Record, fix: Record) -> None:
    if not chain.paired:
        # In a wrong zone, even and odd frames lie over 10 km apart. These two fit, and the first pair had neither.
        partner_ms = chain.kind_ms[1 - fix.kind % 2]
        chain.paired = fix.kind == STATE or (partner_ms > chain.first_ms and fix.time_ms - partner_ms <= PAIR_MS)
    if chain.confirmed and chain.last.time_ms < chain.due_ms - _EARLIER_MS:
        chain.earlier = chain.last.velocity
    motion.follow(chain, fix)
    if not chain.confirmed:
        # The even frames of one aircraft and the odd ones of another pair to a place where neither is, in a zigzag.
        smooth = abs(chain.motion.kink_m.imag) < 60 and abs(chain.motion.kink_m.real) < 600
        chain.smooth_changes = chain.smooth_changes + (fix.kind != chain.last.kind) if smooth else 0
    chain.kind_ms[fix.kind], chain.kind_place[fix.kind] = fix.time_ms, complex(fix.lat, fix.lon)
    chain.last = fix


@helper
def _may_hover(chain: Record, fix: Record) -> bool:
    """Can a new chain that gives no speed be standing still in the air? Its source may be repeating a stale fix."""
    if length(chain.motion.velocity_mps) > _DRIFT_MPS:
        return False
    if chain.identity.category == _HELICOPTER or chain.identity.category & 255 == _SET_B:
        return True
    likely_drone = fix.from_gnss and not _is_airline(chain.identity.callsign)
    stood = fix.time_ms - chain.first_ms >= _STANDING_MS
    return bool((likely_drone or stood) and slowest_aeroplane_mps(fix.alt_m) < _DRIFT_MPS)


@helper
def is_frozen(chain: Record, fix: Record, disputed: bool) -> bool:
    """Is this the chain's last position over again, from an aircraft that is moving?"""
    if not fix.repeated and chain.kind_place[fix.kind] != complex(fix.lat, fix.lon):
        return False
    reported_mps = fix.velocity.speed_mps
    if reported_mps > HOVER_MPS:
        return True
    if chain.confirmed:
        # The motion lags, so if the aircraft says it hovers, only a speed that no helicopter loses at once counts.
        return bool(length(chain.motion.velocity_mps) > (_DRIFT_MPS if isnan(reported_mps) else _SUDDEN_STOP_MPS))
    return bool(fix.kind == STATE and isnan(reported_mps) and (disputed or not _may_hover(chain, fix)))


@helper
def velocity_miss_mps(chain: Record, speed_mps: float, track_deg: float) -> float:
    """How far a reported velocity is from the chain's motion."""
    track_rad = radians(track_deg)
    return length(complex(speed_mps * cos(track_rad), speed_mps * sin(track_rad)) - chain.motion.velocity_mps)


@helper
def is_proven(chain: Record, identified: bool, disputed: bool) -> bool:
    """Has a new chain shown enough for its first forecast? `identified`: no category is still to come."""
    reported, age_ms = chain.last.velocity, chain.last.time_ms - chain.first_ms
    if not chain.paired or age_ms < _CONFIRMING_MS:
        return False
    if not identified and age_ms < _IDENTIFYING_MS and length(chain.motion.velocity_mps) < TAXI_MPS:
        return False
    own_frames = chain.last.kind != STATE and chain.last.source == motion.ADSB
    if own_frames and disputed and chain.smooth_changes < _SMOOTH_CHANGES:
        return False
    miss_mps = velocity_miss_mps(chain, reported.speed_mps, reported.track_deg)
    if miss_mps < 10 + reported.speed_mps / 4:
        return True
    if motion.is_noisy(chain) and age_ms < 4 * _STEP_MS:
        return bool(chain.motion.velocity_variance < _SURE_MPS * _SURE_MPS)
    return bool((chain.fixes >= 5 and isnan(miss_mps)) or (chain.fixes >= 3 and age_ms >= _STEP_MS))


@helper
def speed_mps(chain: Record) -> float:
    """The reported speed, as far as the positions bear it out."""
    moved_mps, reported_mps = length(chain.motion.velocity_mps), chain.last.velocity.speed_mps
    unsure_mps = 2 * sqrt(chain.motion.velocity_variance)
    if isnan(reported_mps):
        return moved_mps
    return min(max(reported_mps, moved_mps - unsure_mps), moved_mps + unsure_mps)


@helper
def slowest_aeroplane_mps(alt_m: float) -> float:
    """Over the ground, into a strong wind. Thin air needs speed: 20 m/s at 6,000 m, and 70 from 11,000 m up."""
    return min((alt_m - 4_000) / 100, 70.0)


@helper
def _is_airline(callsign: int) -> bool:
    """Three letters and then a digit, as in FIN7PW."""
    letters = callsign & 0x404040 == 0x404040  # in ASCII, this bit tells letters from digits and spaces
    return letters and callsign >> 24 & 0xF0 == _DIGIT_0


@helper
def find_fault(chain: Record, was_fast: bool) -> int:
    """The `Reason` why a chain is no aircraft in flight, if any. `was_fast`: its address has flown like a jet."""
    letter, digit = chain.identity.category & 255, (chain.identity.category >> 8) - _DIGIT_0
    speed, alt_m = speed_mps(chain), chain.last.alt_m
    if letter == _SET_C and digit > 0:
        return Reason.VEHICLE.value
    if length(chain.motion.velocity_mps) < 5 and chain.last.velocity.speed_mps > 50 and not motion.is_noisy(chain):
        return Reason.FROZEN_POSITION.value  # but for the last digits
    if speed > motion.FASTEST_MPS:
        return Reason.IMPOSSIBLE_TRACK.value
    if letter == _SET_B and digit > 0:  # gliders, balloons, parachutists and drones may be as slow as they like
        return Reason.NONE.value
    aeroplane = letter == _SET_A and 1 <= digit <= 6
    helicopter = chain.identity.category == _HELICOPTER and alt_m < _HELICOPTER_CEILING_M
    airliner = _is_airline(chain.identity.callsign) and alt_m < 16_000 and not helicopter
    if (aeroplane or airliner or was_fast) and speed < slowest_aeroplane_mps(alt_m):
        return Reason.IMPOSSIBLE_TRACK.value
    if aeroplane and 3 <= digit <= 5 and speed < TAXI_MPS:  # over 34 tonnes
        return Reason.ON_GROUND.value
    return Reason.NONE.value


@helper
def add_sample(chain: Record, address: int) -> None:
    """Keep the last fix as a sample, and set when the next is due."""
    fix, velocity, earlier = chain.last, chain.last.velocity, chain.earlier
    sample = chain.samples[chain.sampled % TRAIL_SAMPLES]
    sample.time_ms, sample.lat, sample.lon = fix.time_ms, fix.lat, fix.lon
    sample.alt_m, sample.from_gnss = fix.alt_m, fix.from_gnss
    sample.speed_mps, sample.track_deg = velocity.speed_mps, velocity.track_deg
    sample.vertical_rate_mps = velocity.vertical_rate_mps
    sample.selected_alt_m = atmosphere.selected_pressure_alt_m(chain.identity.selected_alt_m, chain.identity.qnh_hpa)
    if motion.is_noisy(chain):
        offset_deg, moved_mps = chain.motion.offset_m * degrees(1 / RADIUS_M), chain.motion.velocity_mps
        sample.lat = min(max(fix.lat + offset_deg.real, -90.0), 90.0)
        sample.lon = (fix.lon + offset_deg.imag / cos(radians(fix.lat)) + 180) % 360 - 180
        if chain.confirmed and isnan(velocity.speed_mps + velocity.track_deg):
            sample.speed_mps = length(moved_mps)
            sample.track_deg = degrees(atan2(moved_mps.imag, moved_mps.real)) % 360

    base_ms = velocity.time_ms - earlier.time_ms
    per_s = 1000 / base_ms if _RATE_BASE_MS[0] <= base_ms <= _RATE_BASE_MS[1] else nan
    sample.acceleration_mps2 = (velocity.speed_mps - earlier.speed_mps) * per_s
    sample.turn_deg_per_s = ((velocity.track_deg - earlier.track_deg + 180) % 360 - 180) * per_s
    sample.vertical_acceleration_mps2 = (velocity.vertical_rate_mps - earlier.vertical_rate_mps) * per_s
    chain.sampled += 1

    # Addresses are issued in runs; Knuth's multiplier spreads a run evenly over the step.
    phase_ms = (address * 2654435761 & 0xFFFFFFFF) * _STEP_MS >> 32
    chain.due_ms = fix.time_ms + _STEP_MS - (fix.time_ms - phase_ms) % _STEP_MS
