"""One track: gives each position to the chain that is chosen for it, and decides which of the two leads."""

from geoatf.compiled import helper, large_helper
from geoatf.tracking import decode, latest
from geoatf.tracking.chain import JET_MPS, STATE, add_sample, extend, find_fault, is_proven, speed_mps, start
from geoatf.tracking.choice import (
    COEXISTING,
    DROP,
    EXTEND_LEADER,
    START_LEADER,
    START_RIVAL,
    choose,
    is_disputed,
    is_outranked,
    rank,
)
from geoatf.tracking.motion import ADSB
from geoatf.tracking.records import NEVER_MS, Reason, Record, Table

_NO_CHAIN = 0
_LASTING_JUMP_MS, _LASTING_SILENCE_MS = 12_000, 60_000
# A fix of the rival's wins 2 points and one of the leader's takes 3, so a rival needs half as many fixes again.
_RIVAL_POINTS, _LEADER_POINTS, _WINNING_POINTS = 2, 3, 48
_CALM_MS, _WATCH_MS = 2_500, 1_300  # one frame of a calm track in so long is decoded, and all just before it is due
_JET_MEMORY_MS = 3 * 3_600_000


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
    return bool(alone_ms >= (_LASTING_SILENCE_MS if rival.overlaps >= COEXISTING else _LASTING_JUMP_MS))


@large_helper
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
        if chain.sampled > 2 and not chain.fault and speed_mps(chain) > JET_MPS:
            track.fast_ms = time_ms
    add_sample(chain, report.address)
    return True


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
def _give_to_leader(track: Record, leader: Record, fix: Record, anew: bool) -> None:
    if anew:
        start(leader, fix)
    else:
        extend(leader, fix)
    track.clock_ms, track.refused_ms, track.calm_until_ms = fix.time_ms, NEVER_MS, NEVER_MS
    track.lead = max(track.lead - _LEADER_POINTS, 0)


@helper
def _give_to_rival(track: Record, rival: Record, fix: Record, anew: bool) -> None:
    if anew:
        start(rival, fix)
    else:
        extend(rival, fix)
    rival.overlaps += track.refused_ms == NEVER_MS
    track.lead = 0 if anew else min(track.lead + _RIVAL_POINTS, _WINNING_POINTS)
    _note_refusal(track, fix.time_ms)


@helper
def _swap(track: Record, leader: Record, rival: Record) -> None:
    """The rival leads from now on. The old leader stays as the rival, with its samples, in case it comes back."""
    track.leader, track.rival = track.rival, track.leader
    track.clock_ms, track.refused_ms, track.disputed_ms = rival.last.time_ms, NEVER_MS, NEVER_MS
    track.lead = leader.overlaps = rival.overlaps = 0


@helper
def _is_shared(track: Record, leader: Record, rival: Record) -> bool:
    """Are two aircraft using this address?"""
    return is_disputed(track) and rival.overlaps >= COEXISTING and latest.is_another_aircraft(leader, rival)


@helper
def take_position(
    track: Record, chains: Table, totals: Record, fix: Record, report: Record, payload: int, airfields: Table
) -> tuple[int, bool]:
    """Returns the `Reason` if the position is of no use to the leader, and whether it is the leader's new anchor."""
    reason = latest.read_fix(fix, track, report, payload)
    if reason:
        return reason, False
    if is_outranked(track, rank(fix.source, fix.from_gnss), fix.time_ms):
        return Reason.WORSE_SOURCE.value, False
    action, reason = choose(track, chains, fix, payload, airfields)
    if action == START_RIVAL and track.rival == _NO_CHAIN:  # few tracks ever need one, so it is not made before
        track.rival = totals.chains
        totals.chains += 1
    leader, rival = chains[track.leader], chains[track.rival]

    # Frames wait for a partner only while no sure leader claims them, so that a rival's pairs are all its own.
    claimed = action == EXTEND_LEADER and leader.paired
    heard_before = reason == Reason.REPEATED_OR_LATE.value or reason == Reason.FROZEN_POSITION.value
    if fix.kind != STATE and not (claimed or heard_before):
        latest.file(track, fix.kind, fix.time_ms, payload)

    if action == DROP:
        if reason == Reason.WILD_POSITION.value or reason == Reason.WILD_ALTITUDE.value:
            _note_refusal(track, fix.time_ms)
        return reason, False
    if action in (EXTEND_LEADER, START_LEADER):
        _give_to_leader(track, leader, fix, action == START_LEADER)
        sampled = _sample_if_due(leader, track, report, _is_shared(track, leader, rival))
        _set_calm(track, leader, payload)
        return Reason.NONE.value, sampled

    _give_to_rival(track, rival, fix, action == START_RIVAL)
    sampled = _sample_if_due(rival, track, report, _is_shared(track, leader, rival))
    if not _rival_wins(track, leader, rival):
        return reason, False
    _swap(track, leader, rival)
    if not sampled:  # so that its next fix is forecast
        rival.due_ms = fix.time_ms
    return Reason.NONE.value, sampled
