"""The compiled loop over every report, which finds its track and hands it on by its kind."""

from geoatf.compiled import helper, kernel
from geoatf.prefetch import prefetch
from geoatf.reports import Kind
from geoatf.tracking import latest
from geoatf.tracking.anchors import write_trail
from geoatf.tracking.chain import STATE, end
from geoatf.tracking.choice import is_disputed, is_outranked, rank
from geoatf.tracking.index import bucket_of, find, is_echo
from geoatf.tracking.records import CHAIN, TRACK, Reason, Record, Table
from geoatf.tracking.track import is_calm, take_position

_SURFACE, _GROUND_STATE, _KINDS = int(Kind.SURFACE), int(Kind.GROUND_STATE), len(Kind)
_AHEAD = 8  # reports
_BUSY_BYTES, _TRACK_BYTES = 192, TRACK.itemsize
_CHAIN_BYTES = CHAIN.itemsize - CHAIN["samples"].itemsize
_TOUCHDOWN_MS = 10_000  # ground flags flicker in the air, so airborne positions must stop too


@helper
def _key(reports: Table, partitions: Table, row: int) -> int:
    """`partitions` has one number for each report, or one for all."""
    return partitions[min(row, len(partitions) - 1)] << 32 | reports[row].address  # type: ignore[no-any-return]


@helper
def _look_ahead(reports: Table, partitions: Table, row: int, index: Table, tracks: Table, chains: Table) -> None:
    """Thousands of tracks do not fit in the cache. Ask early for a later report's bucket, track and leader in turn."""
    if row + 3 * _AHEAD < len(reports):
        prefetch(index[bucket_of(_key(reports, partitions, row + 3 * _AHEAD), len(index)) :], 1)
        prefetch(tracks[index[bucket_of(_key(reports, partitions, row + 2 * _AHEAD), len(index))]], _BUSY_BYTES)
        track = tracks[index[bucket_of(_key(reports, partitions, row + _AHEAD), len(index))]]
        if reports[row + _AHEAD].kind <= STATE and reports[row + _AHEAD].time_ms >= track.calm_until_ms:
            prefetch(track, _TRACK_BYTES)
            prefetch(chains[track.leader], _CHAIN_BYTES)


@helper
def _take_frame(track: Record, chains: Table, report: Record, payload: int) -> int:
    """File a frame that is no position. Returns the `Reason` if it is dropped."""
    if is_outranked(track, rank(report.source, False), report.time_ms):
        return Reason.WORSE_SOURCE.value
    if report.kind == latest.VELOCITY and is_disputed(track):
        leader, rival = chains[track.leader], chains[track.rival]
        if leader.confirmed and not latest.fits_leader(payload, leader, rival):
            return Reason.WILD_VELOCITY.value
    return latest.file(track, report.kind, report.time_ms, payload)


@kernel(_nrt=False, error_model="numpy", nogil=True)
def track_reports(
    reports: Table,
    first: int,
    partitions: Table,
    trails: Table,
    count: int,
    index: Table,
    tracks: Table,
    chains: Table,
    cells: Table,
    airfields: Table,
    one_total: Table,
    one_fix: Table,
) -> tuple[int, int]:
    """Track `reports[first:]`, writing to `trails[count:]`. Returns the next row and the new count.

    It stops early when `trails` is full, or when a new track needs room.
    """
    totals, fix = one_total[0], one_fix[0]
    for row in range(first, len(reports)):
        report = reports[row]
        if count == len(trails):
            return row, count
        _look_ahead(reports, partitions, row, index, tracks, chains)
        found = find(index, tracks, chains, totals, _key(reports, partitions, row), report.time_ms)
        if not found and totals.arrivals >= totals.full_until:
            return row, count
        totals.arrivals += 1
        if not found:
            totals.dropped[Reason.TOO_MANY_AIRCRAFT.value] += 1
            continue
        track = tracks[found]
        track.heard_ms, track.arrival, track.reports = report.time_ms, totals.arrivals, track.reports + 1
        if track.interrupted:
            track.interrupted = False
            totals.dropped[Reason.WILD_TIME.value] += 1
        payload = 0
        for byte in range(4, 11):
            payload = payload << 8 | report.frame[byte]

        reason = Reason.NONE.value
        if is_calm(track, report, payload):
            track.last_positions[report.kind] = payload
        elif report.kind <= STATE:
            reason, anchored = take_position(track, chains, totals, fix, report, payload, airfields)
            if anchored and is_echo(track, tracks, chains):
                reason = Reason.WILD_TIME.value
            elif anchored:
                leader, trail = chains[track.leader], trails[count]
                trail.row, trail.address = row, report.address
                write_trail(trail, leader, cells)
                count, reason = count + 1, leader.fault
        elif report.kind == _SURFACE or report.kind == _GROUND_STATE:
            if report.time_ms - track.clock_ms > _TOUCHDOWN_MS:
                end(chains[track.leader])
                end(chains[track.rival])
        elif report.kind < _KINDS:
            reason = _take_frame(track, chains, report, payload)
        totals.dropped[reason] += 1
    return len(reports), count
