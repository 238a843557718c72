"""Where a chain is going, how noisy its fixes are, and so whether a new fix can be its next.

Forecasts start from the fixes themselves. The filter stands in for them only where they are noisy.
"""

from math import cos, radians, sin, sqrt

from geoatf.compiled import helper
from geoatf.geodesy import RADIUS_M
from geoatf.reports import Source
from geoatf.tracking.records import Record

# What `judge` says of a fix
EXPECTED, DOUBTFUL, WRONG_PLACE, WRONG_ALTITUDE = range(4)

ADSB = int(Source.ADSB)
FASTEST_MPS = 700.0  # Mach 2
_STEEPEST_MPS = 100.0
_HARDEST_TURN_MPS2 = 10.0  # a bank of 45 degrees
_HARDEST_PULL_MPS2 = 1.5  # held for the whole time between samples
_USUAL_TURN_MPS2 = 2.0
_POSITION_SLACK_M, _ALTITUDE_SLACK_M = 500.0, 150.0
_GNSS_SLACK_M = 700.0  # between a GNSS height and a pressure altitude
_TIMING_SLACK_S = 6.0  # aggregated feeds misdate fixes by this much
_DENSE_S = 3.0  # a chain with fixes this close can afford to skip a doubtful one
_SAME_INSTANT_S = 0.25
_SIGMAS = 3  # a miss within so many standard deviations is noise
_LEAST_LAG_S = 5.0  # the filter's velocity is at least this old
_LEAST_PROGRESS = 0.5  # of the way that its speed should have taken an aircraft
_CLIMB_LAG_S = 15.0  # the rate of climb may be this old, and a pull is allowed at least as long
# A fix is doubtful beyond these: a sudden change in the rate of climb, a miss, and a share of the way flown
_USUAL_CLIMB_CHANGE_MPS, _USUAL_MISS_M, _USUAL_ALONG_SHARE = 10.0, 100.0, 0.3

# Standard deviations of a fix on each axis: the least of any, the least that needs smoothing, and the first guesses
# for ADS-B along its track (from rounded times) and for MLAT or radar
_CLEAN_M, _NOISY_M, _FIRST_ALONG_M, _FIRST_MLAT_M = 15.0, 50.0, 100.0, 250.0
_NOISE_MEMORY_S = 45.0
_SETTLED_FIXES = 8
# How fast the velocity's variance grows, in m2/s3. A noisy chain is taken to fly straight until it clearly does not.
_WANDER, _NOISY_WANDER = 4.0, 0.2
_MANOEUVRE = 12.0  # a miss whose square is this many variances is no noise


@helper
def length(vector: complex) -> float:
    return sqrt(vector.real * vector.real + vector.imag * vector.imag)


@helper
def along_and_across(vector: complex, velocity_mps: complex) -> complex:
    """A vector's part along a velocity as the real part, and its part to the right as the imaginary one."""
    return vector * velocity_mps.conjugate() * (1 / (length(velocity_mps) + 1e-9))


@helper
def is_noisy(chain: Record) -> bool:
    """Misdated fixes are off along the track only, and are no reason to smooth."""
    return bool(chain.motion.cross_variance > _NOISY_M * _NOISY_M or chain.last.source != ADSB)


@helper
def begin(motion: Record, fix: Record) -> None:
    motion.offset_m = motion.velocity_mps = motion.leg_m = motion.kink_m = 0j
    motion.cross_variance = 0.0 if fix.source == ADSB else _FIRST_MLAT_M * _FIRST_MLAT_M
    motion.along_variance = motion.position_variance = motion.cross_variance + _FIRST_ALONG_M * _FIRST_ALONG_M
    motion.velocity_variance = FASTEST_MPS * FASTEST_MPS / 9
    motion.covariance = motion.climb_mps = motion.leg_s = motion.interval_s = 0.0


@helper
def measure(last: Record, fix: Record) -> None:
    """Set the way from one fix to another, in the axes of the meridian halfway between. It holds across a pole too."""
    east_deg = fix.lon - last.lon
    half_east = radians(east_deg - 360 * (east_deg > 180) + 360 * (east_deg < -180)) / 2
    middle = radians(fix.lat + last.lat) / 2
    north_m, east_m = RADIUS_M * radians(fix.lat - last.lat), 2 * RADIUS_M * cos(middle) * sin(half_east)
    fix.moved_m = complex(north_m * cos(half_east), east_m)
    half_turn = half_east * sin(middle)
    fix.half_turn = complex(cos(half_turn), sin(half_turn))


@helper
def judge(chain: Record, fix: Record, disputed: bool) -> int:
    """Could the chain's aircraft have got to a later fix, which has been measured from the chain's last?

    A fix is doubtful if only a misdating or a violent manoeuvre explains it. `disputed` says that another chain is
    near in time, whose fix it may well be.
    """
    motion, last = chain.motion, chain.last
    since_s = (fix.time_ms - last.time_ms) / 1000
    speed_mps = length(motion.velocity_mps)
    miss_m = fix.moved_m - (motion.offset_m + motion.velocity_mps * since_s) * fix.half_turn
    variance = motion.position_variance + since_s * (2 * motion.covariance + since_s * motion.velocity_variance)
    noise_m = _SIGMAS * sqrt(max(motion.along_variance, motion.cross_variance, 0.0))
    unsure_m = _SIGMAS * sqrt(variance) + noise_m + (_POSITION_SLACK_M if fix.source != last.source else 0.0)
    bend_s2 = since_s * (since_s + max(motion.interval_s, _LEAST_LAG_S)) / 2  # an acceleration times this is a miss
    if length(miss_m) > _POSITION_SLACK_M + unsure_m + _TIMING_SLACK_S * speed_mps + _HARDEST_TURN_MPS2 * bend_s2:
        return WRONG_PLACE
    # Time has passed and the aircraft has hardly moved: the mark of a receiver whose clock is fast.
    known_mps = speed_mps if chain.confirmed else last.velocity.speed_mps
    if length(fix.moved_m) + _POSITION_SLACK_M < _LEAST_PROGRESS * known_mps * (since_s - _TIMING_SLACK_S):
        return WRONG_PLACE

    climb_miss_m = abs(fix.alt_m - last.alt_m - motion.climb_mps * since_s)
    climb_miss_m -= _ALTITUDE_SLACK_M + (_GNSS_SLACK_M if fix.from_gnss != last.from_gnss else 0.0)
    if not chain.confirmed:
        return WRONG_ALTITUDE if climb_miss_m > _STEEPEST_MPS * since_s else EXPECTED
    pull_s = max(since_s, _CLIMB_LAG_S)
    if climb_miss_m > _HARDEST_PULL_MPS2 * pull_s * (pull_s + _CLIMB_LAG_S) / 2:
        return WRONG_ALTITUDE
    if climb_miss_m > _USUAL_CLIMB_CHANGE_MPS * since_s + _HARDEST_PULL_MPS2 * bend_s2:
        return DOUBTFUL
    if disputed or motion.interval_s < _DENSE_S:
        miss_m, slack_m = along_and_across(miss_m, motion.velocity_mps), _USUAL_MISS_M + unsure_m
        timing_m = _USUAL_ALONG_SHARE * speed_mps * since_s
        turn_m = bend_s2 * (_USUAL_TURN_MPS2 if disputed else _HARDEST_TURN_MPS2)
        if abs(miss_m.real) > slack_m + timing_m or abs(miss_m.imag) > slack_m + turn_m:
            return DOUBTFUL
    return EXPECTED


@helper
def _beyond(value: float, limit: float) -> float:
    return value - min(max(value, -limit), limit)


@helper
def _measure_noise(motion: Record, leg_m: complex, leg_s: float, fixes: int) -> None:
    """Noise makes fixes zigzag, where a turn bends them all one way.

    A fix's kink is how far it lies from the straight way between its neighbours. With noise alone, the product of two
    kinks in a row is on average minus the variance of a fix.
    """
    kink_m = (motion.leg_m * leg_s - leg_m * motion.leg_s) * (1 / (leg_s + motion.leg_s))
    kink_m, turn_m = along_and_across(kink_m, motion.velocity_mps), _USUAL_TURN_MPS2 * leg_s * motion.leg_s / 2
    kink_m = complex(_beyond(kink_m.real, turn_m), _beyond(kink_m.imag, turn_m))
    if fixes >= 3:
        weight = max(1 / fixes, min(leg_s / _NOISE_MEMORY_S, 0.5))
        along_step = weight * (-kink_m.real * motion.kink_m.real - motion.along_variance)
        cross_step = weight * (-kink_m.imag * motion.kink_m.imag - motion.cross_variance)
        if fixes > _SETTLED_FIXES:  # one wild fix gives two large products, which must not make a clean chain noisy
            cross_step = min(cross_step, 0.4 * max(motion.cross_variance, _NOISY_M * _NOISY_M))
        motion.along_variance = max(motion.along_variance + along_step, 0.0)
        motion.cross_variance = max(motion.cross_variance + cross_step, 0.0)
    motion.kink_m = kink_m


@helper
def follow(chain: Record, fix: Record) -> None:
    """Bring the motion up to a fix that the chain takes."""
    motion, last = chain.motion, chain.last
    since_s = (fix.time_ms - last.time_ms) / 1000
    turn, leg_m = fix.half_turn * fix.half_turn, fix.moved_m * fix.half_turn  # into the axes at the new fix
    motion.velocity_mps *= turn
    motion.leg_m *= turn
    motion.offset_m = motion.offset_m * turn + motion.velocity_mps * since_s - leg_m
    if since_s < _SAME_INSTANT_S:  # such as the even and odd frames that MLAT makes of one position
        motion.leg_m += leg_m
        motion.leg_s += since_s
        return
    _measure_noise(motion, leg_m, since_s, chain.fixes)
    motion.leg_m, motion.leg_s = leg_m, since_s
    motion.interval_s += (min(since_s, 15.0) - motion.interval_s) * max(
        1 / chain.fixes, min(since_s, 12.0) / 100 + 0.05
    )
    if fix.from_gnss == last.from_gnss:
        climb_mps = (fix.alt_m - last.alt_m) / since_s
        motion.climb_mps += (climb_mps - motion.climb_mps) * max(1 / chain.fixes, min(since_s / 8, 1.0))

    noisy = is_noisy(chain)
    least_m, wander = (_NOISY_M, _NOISY_WANDER) if noisy else (_CLEAN_M, _WANDER)
    noise = (motion.along_variance + motion.cross_variance) / 2 + least_m * least_m
    velocity_variance = motion.velocity_variance + wander * since_s
    covariance = motion.covariance + since_s * (motion.velocity_variance + wander * since_s / 2)
    variance = motion.position_variance + since_s * (motion.covariance + covariance - wander * since_s * since_s / 6)
    miss_m = -motion.offset_m
    # What noise cannot explain is a manoeuvre, begun about as long ago as one takes to show through the noise.
    manoeuvre = max(length(miss_m) * length(miss_m) - _MANOEUVRE * (variance + noise), 0.0)
    begun_s = since_s + sqrt(sqrt(noise))
    variance, covariance = variance + manoeuvre, covariance + manoeuvre / begun_s
    velocity_variance += manoeuvre / (begun_s * begun_s)

    position_gain, velocity_gain = variance / (variance + noise), covariance / (variance + noise)
    motion.offset_m += miss_m * position_gain
    motion.velocity_mps += miss_m * velocity_gain
    motion.position_variance, motion.covariance = noise * position_gain, noise * velocity_gain
    motion.velocity_variance = velocity_variance - covariance * velocity_gain
    chain.fixes += 1
