"""One track: gives each position to its leader or its rival, and decides which of the two leads."""

from math import isnan

from geoatf.compiled import helper
from geoatf.tracking import decode, latest, motion
from geoatf.tracking.chain import (
    PAIR_MS,
    STATE,
    TAXI_MPS,
    add_sample,
    extend,
    find_fault,
    is_frozen,
    is_proven,
    speed_mps,
    start,
)
from geoatf.tracking.motion import ADSB, DOUBTFUL, EXPECTED, WRONG_ALTITUDE, WRONG_PLACE, length
from geoatf.tracking.records import MAX_GAP_MS, NEVER_MS, Reason, Record, Table

# What `_try` can say beyond `motion.judge`
_ENDED, _LATE, _FROZEN = range(4, 7)  # the chain is over; the fix is not after its last; it repeats that
_NO_CHAIN = 0

_BETTER_SOURCE_MS = 10_000  # a worse source is used once a better one has been silent this long
_DOUBT_MS = 3_000  # a doubtful fix is taken once no other has come for this long
_DISPUTE_MS = 30_000
_LASTING_JUMP_MS, _LASTING_SILENCE_MS = 12_000, 60_000
_RIVAL_TRIAL_MS, _RIVAL_GAP_MS = 2_500, 5_000
_COEXISTING = 3  # overlaps that tell a second stream of reports from a jump of the first
# A fix of the rival's wins 2 points and one of the leader's takes 3, so a rival needs half as many fixes again.
_RIVAL_POINTS, _LEADER_POINTS, _WINNING_POINTS = 2, 3, 48
_CALM_MS, _WATCH_MS = 2_500, 1_300  # one frame of a calm track in so long is decoded, and all just before it is due
_JET_MPS, _JET_MEMORY_MS = 150.0, 3 * 3_600_000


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


@helper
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
    if is_frozen(chain, fix):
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
def _rival_wins(track: Record, leader: Record, rival: Record) -> bool:
    """It wins by being confirmed first, by being the better source, by having more fixes, or by going on alone."""
    if not (rival.confirmed and leader.confirmed):
        return bool(rival.confirmed)
    if not rival.fault:
        better = rank(rival.last.source, rival.last.from_gnss) < rank(leader.last.source, leader.last.from_gnss)
        if better or leader.fault or track.lead >= _WINNING_POINTS:
            return True
    alone_ms = rival.last.time_ms - max(track.refused_ms, rival.first_ms)
    return bool(alone_ms >= (_LASTING_SILENCE_MS if rival.overlaps >= _COEXISTING else _LASTING_JUMP_MS))


@helper
def _sample_if_due(chain: Record, track: Record, report: Record, shared: bool) -> bool:
    """After a chain has taken a fix: confirm it if it has earned that, and sample it then or when it is due."""
    time_ms = chain.last.time_ms
    if report.kind == STATE:
        latest.read_state_identity(chain.identity, report)
    if not chain.confirmed:
        identified = report.kind == STATE or latest.newest(track, latest.CALLSIGN, time_ms, latest.ANY_AGE_MS)[1] != 0
        if is_proven(chain, identified, is_disputed(track)):
            chain.confirmed, chain.due_ms = True, time_ms
    if time_ms < chain.due_ms:
        return False
    if report.kind != STATE:
        latest.read_frame_identity(chain.identity, track, time_ms, shared)
    if chain.confirmed:
        chain.fault = find_fault(chain, abs(time_ms - track.fast_ms) < _JET_MEMORY_MS)
        if chain.sampled > 2 and not chain.fault and speed_mps(chain) > _JET_MPS:
            track.fast_ms = time_ms
    add_sample(chain, report.address)
    return True


@helper
def _choose(track: Record, chains: Table, totals: Record, fix: Record, payload: int) -> tuple[int, bool, int]:
    """Which chain a fix goes to, whether it starts that chain anew, and the `Reason` if not the leader."""
    leader = chains[track.leader]
    fit = _try(leader, fix, track, payload)
    if fit == _FROZEN:
        return _NO_CHAIN, False, Reason.FROZEN_POSITION.value
    # Some decoders write 0 for "on the ground". An aircraft in flight only passes through it, or is slow above it.
    if fix.alt_m == 0 and (fit != EXPECTED or fix.velocity.speed_mps < TAXI_MPS):
        return _NO_CHAIN, False, Reason.ON_GROUND.value
    if fit in (EXPECTED, _LATE) and not leader.fault:
        track.best_rank, track.best_ms = rank(fix.source, fix.from_gnss), fix.time_ms
    if fit == _LATE and not _has_other_clock(leader, fix):
        return _NO_CHAIN, False, Reason.REPEATED_OR_LATE.value
    if fit == DOUBTFUL and track.refused_ms != NEVER_MS and fix.time_ms - track.refused_ms >= _DOUBT_MS:
        fit = EXPECTED if chains[track.rival].overlaps < _COEXISTING else fit
    if fit == EXPECTED:
        return track.leader, False, Reason.NONE.value

    reason = Reason.WILD_POSITION.value
    if fit == WRONG_ALTITUDE:
        reason = Reason.WILD_ALTITUDE.value
    elif fit == _LATE:
        reason = Reason.WILD_TIME.value
    rival = chains[track.rival]
    rival_fit = _try(rival, fix, track, payload)
    if rival_fit in (EXPECTED, DOUBTFUL):
        return track.rival, False, reason
    if rival_fit == _FROZEN:
        return _NO_CHAIN, False, Reason.FROZEN_POSITION.value
    if fix.kind != STATE and not latest.pair(fix, track, payload):
        return _NO_CHAIN, False, Reason.UNPAIRED_POSITION.value if fit == _ENDED else reason
    if fit == _ENDED or (not leader.paired and fix.time_ms - leader.first_ms > PAIR_MS):
        return track.leader, True, Reason.NONE.value
    # A rival is not given up for a stray fix while it is doing well, or before it has had the time to.
    doing_well = rival.paired and rival.fixes >= 3 and abs(fix.time_ms - rival.last.time_ms) < _RIVAL_GAP_MS
    if doing_well or (rival.fixes and abs(fix.time_ms - rival.first_ms) < _RIVAL_TRIAL_MS):
        return _NO_CHAIN, False, reason
    if track.rival == _NO_CHAIN:  # few tracks ever need one, so it is not made before
        track.rival = totals.chains
        totals.chains += 1
    return track.rival, True, reason


@helper
def is_calm(track: Record, report: Record, payload: int) -> bool:
    """Is this a position frame that can be passed over, since it shows nothing new and no anchor is near?"""
    if report.kind >= STATE or report.source or not track.clock_ms < report.time_ms < track.calm_until_ms:
        return False
    last = track.last_positions[report.kind]
    return decode.are_close(payload, last) and not decode.is_same_place(payload, last)


@helper
def _set_calm(track: Record, leader: Record, payload: int) -> None:
    """After the leader has taken a fix: say how long position frames may be passed over."""
    fix, watch_from_ms = leader.last, leader.due_ms - _WATCH_MS
    if fix.kind != STATE and fix.source == ADSB and leader.confirmed and not is_disputed(track):
        track.last_positions[fix.kind] = payload
        if fix.time_ms < watch_from_ms:  # counted back from then, so that it does not depend on when the track began
            track.calm_until_ms = fix.time_ms + (watch_from_ms - fix.time_ms) % _CALM_MS


@helper
def _note_refusal(track: Record, time_ms: int) -> None:
    track.disputed_ms, track.calm_until_ms = track.clock_ms, NEVER_MS
    if track.refused_ms == NEVER_MS:
        track.refused_ms = time_ms


@helper
def take_position(
    track: Record, chains: Table, totals: Record, fix: Record, report: Record, payload: int
) -> tuple[int, bool]:
    """Returns the `Reason` if the position is of no use to the leader, and whether it is the leader's new anchor."""
    reason = latest.read_fix(fix, track, report, payload)
    if reason:
        return reason, False
    if is_outranked(track, rank(fix.source, fix.from_gnss), fix.time_ms):
        return Reason.WORSE_SOURCE.value, False
    row, anew, reason = _choose(track, chains, totals, fix, payload)
    chain, leader, rival = chains[row], chains[track.leader], chains[track.rival]

    # Frames wait for a partner only while no sure leader claims them, so that a rival's pairs are all its own.
    useless = reason == Reason.REPEATED_OR_LATE.value or reason == Reason.FROZEN_POSITION.value
    if fix.kind != STATE and not useless and (reason or anew or not leader.paired):
        latest.file(track, fix.kind, fix.time_ms, payload)
    if row == _NO_CHAIN:
        if reason == Reason.WILD_POSITION.value or reason == Reason.WILD_ALTITUDE.value:
            _note_refusal(track, fix.time_ms)
        return reason, False

    if anew:
        start(chain, fix)
    else:
        extend(chain, fix)
    if row == track.leader:
        track.clock_ms, track.refused_ms, track.calm_until_ms = fix.time_ms, NEVER_MS, NEVER_MS
        track.lead = max(track.lead - _LEADER_POINTS, 0)
    else:
        rival.overlaps += track.refused_ms == NEVER_MS
        track.lead = 0 if anew else min(track.lead + _RIVAL_POINTS, _WINNING_POINTS)
        _note_refusal(track, fix.time_ms)
    shared = is_disputed(track) and rival.overlaps >= _COEXISTING and latest.is_another_aircraft(leader, rival)
    sampled = _sample_if_due(chain, track, report, shared)
    if row == track.leader:
        _set_calm(track, leader, payload)
    elif _rival_wins(track, leader, rival):
        # The old leader stays as the rival, with its samples, in case it comes back.
        track.leader, track.rival = track.rival, track.leader
        track.clock_ms, track.refused_ms, track.disputed_ms = fix.time_ms, NEVER_MS, NEVER_MS
        track.lead = leader.overlaps = rival.overlaps = 0
        if not sampled:  # so that its next fix is forecast
            rival.due_ms = fix.time_ms
    else:
        return reason, False
    return Reason.NONE.value, sampled
