"""Whether a position goes to a track's leader, to its rival, or to neither."""

from math import cos, inf, isnan, radians

import numpy as np

from geoatf.compiled import helper, large_helper
from geoatf.tracking import decode, latest, motion
from geoatf.tracking.chain import JET_MPS, PAIR_MS, STATE, TAXI_MPS, is_frozen
from geoatf.tracking.motion import ADSB, DOUBTFUL, EXPECTED, WRONG_ALTITUDE, WRONG_PLACE, length
from geoatf.tracking.records import MAX_GAP_MS, NEVER_MS, Reason, Record, Table

DROP, EXTEND_LEADER, START_LEADER, EXTEND_RIVAL, START_RIVAL = range(5)  # what `choose` can say
# What `_try` can say beyond `motion.judge`
_ENDED, _LATE, _FROZEN = range(4, 7)  # the chain is over; the fix is not after its last; it repeats that

COEXISTING = 3  # overlaps that tell a second stream of reports from a jump of the first
_BETTER_SOURCE_MS = 10_000  # a worse source is used once a better one has been silent this long
_DOUBT_MS = 3_000  # a doubtful fix is taken once no other has come for this long
_DISPUTE_MS = 30_000
_RIVAL_TRIAL_MS = 2_500
_RIVAL_FIXES, _RIVAL_GAP_MS = 3, 5_000  # a rival does well with so many fixes, and one this recent
_AIRFIELD_DEG = 0.06  # 6.7 km: the furthest runway's end, from the middle of the largest airports
_COUNTRY_DEG = 0.5  # the airfields this near show how high the land is
_HIGH_M = 300.0  # too far above an altitude of 0 for the weather to explain


@helper
def is_disputed(track: Record) -> bool:
    """Has the leader refused a fix of late?"""
    return bool(abs(track.clock_ms - track.disputed_ms) < _DISPUTE_MS)


@helper
def rank(source: int, from_gnss: bool) -> int:
    """The lower, the better: an aircraft's own positions come first, and then those with a pressure altitude."""
    return 2 * (source != ADSB) + from_gnss


@helper
def is_outranked(track: Record, report_rank: int, time_ms: int) -> bool:
    return bool(report_rank > track.best_rank and abs(time_ms - track.best_ms) <= _BETTER_SOURCE_MS)


@large_helper
def _try(chain: Record, fix: Record, track: Record, payload: int) -> int:
    """How a fix fits a chain. This locates a frame as if it were the chain's."""
    if chain.fixes == 0:
        return _ENDED
    if fix.kind != STATE:
        fix.lat, fix.lon = decode.position_near(payload, chain.last.lat, chain.last.lon)
        if isnan(fix.lat):
            return WRONG_PLACE
    motion.measure(chain.last, fix)
    if fix.time_ms <= chain.last.time_ms:
        return _LATE
    if is_frozen(chain, fix, is_disputed(track)):
        return _FROZEN
    if fix.time_ms - chain.last.time_ms > MAX_GAP_MS:
        return _ENDED
    stuck = not chain.confirmed and fix.time_ms - chain.first_ms > _DISPUTE_MS
    if stuck and fix.kind != STATE and fix.source == ADSB and is_disputed(track):
        return _ENDED  # it is a mixture of two aircraft, and in the way
    if fix.kind != STATE and fix.time_ms - chain.kind_ms[1 - fix.kind] > PAIR_MS:
        # One parity fits a wrong zone as well as the right one. If the other is heard and does not fit, ask a pair.
        place = complex(fix.lat, fix.lon)
        if latest.pair(fix, track, payload) and place != complex(fix.lat, fix.lon):
            return WRONG_PLACE
        fix.lat, fix.lon = place.real, place.imag
    return motion.judge(chain, fix, is_disputed(track))


@helper
def _has_other_clock(chain: Record, fix: Record) -> bool:
    """A late fix lies behind the chain. One that has kept up with it comes from a receiver with a slower clock."""
    late_s = (chain.last.time_ms - fix.time_ms) / 1000
    if not chain.confirmed:
        return bool(late_s > 5)
    behind_m = late_s * length(chain.motion.velocity_mps)
    place_m = motion.along_and_across(fix.moved_m, chain.motion.velocity_mps)
    return bool(late_s > 2 and behind_m > 300 and place_m.real > -0.3 * behind_m and abs(place_m.imag) < 0.2 * behind_m)


@helper
def _is_ground_near(fix: Record, airfields: Table) -> bool:
    """Is it at an airfield, or in high country? `airfields` is [(lat, lon, elevation_m), n], from south to north."""
    lowest_m = inf
    for number in range(np.searchsorted(airfields[0], fix.lat - _COUNTRY_DEG), airfields.shape[1]):
        north_deg, east_deg = airfields[0, number] - fix.lat, (airfields[1, number] - fix.lon + 180) % 360 - 180
        if north_deg > _COUNTRY_DEG:
            break
        away_deg = length(complex(north_deg, east_deg * cos(radians(fix.lat))))
        if away_deg < _AIRFIELD_DEG:
            return True
        if away_deg < _COUNTRY_DEG:
            lowest_m = min(lowest_m, airfields[2, number])
    return _HIGH_M < lowest_m < inf


@helper
def _is_placeholder(leader: Record, fix: Record, fit: int, track: Record, payload: int, airfields: Table) -> bool:
    """Is this altitude of 0 none at all? Some decoders write that for "on the ground", or for "unknown"."""
    descent_m = max(-leader.motion.climb_mps, 0.0) * (fix.time_ms - leader.last.time_ms) / 1000
    if leader.confirmed and leader.last.alt_m - descent_m > _HIGH_M:
        return True  # it cannot have come down yet
    if fit == EXPECTED and not fix.velocity.speed_mps < TAXI_MPS:
        return False  # it has flown here
    if fit == WRONG_ALTITUDE or fix.velocity.speed_mps > JET_MPS:
        return True
    located = fit == EXPECTED or fix.kind == STATE or latest.pair(fix, track, payload)
    return not located or _is_ground_near(fix, airfields)


@helper
def _doubt_has_lasted(track: Record, rival: Record, time_ms: int) -> bool:
    """Nothing better has come for a while, and there is no second stream of reports whose fix this could be."""
    waited = track.refused_ms != NEVER_MS and time_ms - track.refused_ms >= _DOUBT_MS
    return bool(waited and rival.overlaps < COEXISTING)


@helper
def _refusal(fit: int) -> int:
    """The `Reason` to count for a fix that does not fit the leader."""
    if fit == WRONG_ALTITUDE:
        return Reason.WILD_ALTITUDE.value
    return Reason.WILD_TIME.value if fit == _LATE else Reason.WILD_POSITION.value


@helper
def _is_worth_keeping(rival: Record, time_ms: int) -> bool:
    """A rival is not given up for a stray fix while it is doing well, or before it has had the time to."""
    doing_well = rival.paired and rival.fixes >= _RIVAL_FIXES and abs(time_ms - rival.last.time_ms) < _RIVAL_GAP_MS
    on_trial = rival.fixes > 0 and abs(time_ms - rival.first_ms) < _RIVAL_TRIAL_MS
    return bool(doing_well or on_trial)


@helper
def choose(track: Record, chains: Table, fix: Record, payload: int, airfields: Table) -> tuple[int, int]:
    """What to do with a fix, and the `Reason` if it is not the leader's."""
    leader, rival = chains[track.leader], chains[track.rival]
    fit = _try(leader, fix, track, payload)
    if fit == _FROZEN:
        return DROP, Reason.FROZEN_POSITION.value
    if fix.alt_m == 0 and _is_placeholder(leader, fix, fit, track, payload, airfields):
        return DROP, Reason.ON_GROUND.value
    if fit in (EXPECTED, _LATE) and not leader.fault:
        track.best_rank, track.best_ms = rank(fix.source, fix.from_gnss), fix.time_ms
    if fit == _LATE and not _has_other_clock(leader, fix):
        return DROP, Reason.REPEATED_OR_LATE.value
    if fit == EXPECTED or (fit == DOUBTFUL and _doubt_has_lasted(track, rival, fix.time_ms)):
        return EXTEND_LEADER, Reason.NONE.value

    rival_fit = _try(rival, fix, track, payload)
    if rival_fit in (EXPECTED, DOUBTFUL):
        return EXTEND_RIVAL, _refusal(fit)
    if rival_fit == _FROZEN:
        return DROP, Reason.FROZEN_POSITION.value

    # It fits neither chain, so it can only start one. For that a frame needs a partner.
    if fix.kind != STATE and not latest.pair(fix, track, payload):
        return DROP, Reason.UNPAIRED_POSITION.value if fit == _ENDED else _refusal(fit)
    never_paired = not leader.paired and fix.time_ms - leader.first_ms > PAIR_MS
    if fit == _ENDED or never_paired:
        return START_LEADER, Reason.NONE.value
    return DROP if _is_worth_keeping(rival, fix.time_ms) else START_RIVAL, _refusal(fit)
