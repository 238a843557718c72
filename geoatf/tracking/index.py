"""Finds a report's track, in a hash table of linked lists.

An address has up to two tracks, *twins*, whose times are more than the longest gap apart. So neither a wild time,
nor a backlog or replay of the same aircraft, disturbs its live track.
"""

from geoatf.compiled import helper
from geoatf.reports import Kind
from geoatf.tracking.chain import end
from geoatf.tracking.motion import length, measure
from geoatf.tracking.records import MAX_GAP_MS, NEVER_MS, Reason, Record, Table

_KINDS = len(Kind)
_NEXT_MS = 5_000  # a report this soon after a track's last is that track's, with no look at its twin
_COUNTING_MS = 2_500  # the shortest time over which a rate of reports means anything
_SAME_AIRCRAFT_M = 10_000.0


@helper
def bucket_of(key: int, buckets: int) -> int:
    """For one key or an array of them. `buckets` is a power of two."""
    return key * 2654435761 >> 16 & buckets - 1


@helper
def _clear(track: Record, chains: Table, time_ms: int) -> None:
    track.heard_ms = track.clock_ms = track.counted_ms = time_ms
    track.disputed_ms = track.best_ms = track.refused_ms = track.calm_until_ms = NEVER_MS
    track.reports_per_s = track.reports = 0
    track.lead = track.last_positions[0] = track.last_positions[1] = 0
    track.interrupted = track.echo = False
    end(chains[track.leader])
    end(chains[track.rival])
    for kind in range(_KINDS):
        track.frames[0, kind].time_ms = track.frames[1, kind].time_ms = NEVER_MS


@helper
def find(index: Table, tracks: Table, chains: Table, totals: Record, key: int, time_ms: int) -> int:
    """The row of a report's track, made if need be, or 0 if there is no room."""
    bucket = bucket_of(key, len(index))
    newer = older = 0  # by arrival
    row = index[bucket]
    while row:
        if tracks[row].key == key:
            if 0 < time_ms - tracks[row].heard_ms <= _NEXT_MS:
                return row  # type: ignore[no-any-return]
            newer, older = (row, newer) if tracks[row].arrival > tracks[newer].arrival else (newer, row)
        row = tracks[row].next
    newer_ms, older_ms = abs(time_ms - tracks[newer].heard_ms), time_ms - tracks[older].heard_ms
    if newer_ms <= MAX_GAP_MS and not 0 < older_ms < newer_ms:
        return newer
    if abs(older_ms) <= MAX_GAP_MS:
        return older

    if older:
        keep_older = chains[tracks[older].leader].confirmed and not chains[tracks[newer].leader].confirmed
        row = newer if keep_older else older
    else:
        if totals.free:
            row = totals.free
            totals.free = tracks[row].next
        elif totals.tracks < len(tracks):
            row = totals.tracks
            tracks[row].leader = totals.chains
            totals.tracks, totals.chains = totals.tracks + 1, totals.chains + 1
        else:
            return 0
        tracks[row].key, tracks[row].next, index[bucket] = key, index[bucket], row
    if time_ms > tracks[newer].heard_ms and chains[tracks[newer].leader].fixes == 1:
        totals.dropped[Reason.LONE_POSITION.value] += 1
    tracks[row].fast_ms = max(tracks[newer].fast_ms, tracks[older].fast_ms)
    twin = older if row == newer else newer
    tracks[row].twin, tracks[twin].twin, tracks[twin].interrupted = twin, row, True
    tracks[row].counted_arrival = totals.arrivals + 1
    _clear(tracks[row], chains, time_ms)
    return row  # type: ignore[no-any-return]


@helper
def is_echo(track: Record, tracks: Table, chains: Table) -> bool:
    """At an anchor: is this its twin's aircraft over again, through a weaker receiver whose clock is far off?"""
    twin, fix, since_ms = tracks[track.twin], chains[track.leader].last, track.clock_ms - track.counted_ms
    if since_ms >= _COUNTING_MS:
        track.reports_per_s, track.echo = 1000 * track.reports / since_ms, False
        if twin.key == track.key and twin.arrival >= track.counted_arrival and chains[twin.leader].confirmed:
            measure(chains[twin.leader].last, fix)
            track.echo = twin.reports_per_s > 1.5 * track.reports_per_s and length(fix.moved_m) < _SAME_AIRCRAFT_M
        track.reports, track.counted_ms, track.counted_arrival = 0, track.clock_ms, track.arrival
    return bool(track.echo)
