"""Why input is dropped, in words."""

from collections import Counter

REASONS = {
    "not_adsb": "Mode A/C or Mode S frames that are not ADS-B, and hold no position",
    "unused_type": "messages that a forecast does not use, such as operational status",
    "zero_parity": "frames whose parity is all zero, so none can be checked; have the receiver send raw frames",
    "bad_parity": "frames that fail their parity check",
    "truncated_frame": "frames that are cut short",
    "stray_byte": "bytes between Beast frames",
    "bad_line": "lines that cannot be read",
    "bad_reply": "JSON replies, or aircraft in them, that are cut short or of the wrong type",
    "line_too_long": "lines over the length limit",
    "record_too_large": "Kafka records over the size limit",
    "no_time": "frames with no timestamp; record Beast (port 30005) or AVR with its @ clock, or use `geoatf feed`",
    "bad_time": "reports whose time is missing or cannot be one",
    "wild_time": "reports timed far from all those around them",
    "bad_address": "rows whose address is not six hex digits",
    "no_position": "rows with no latitude or longitude",
    "no_altitude": "airborne rows with no altitude",
    "duplicate": "frames heard again within a second",
    "repeated_position": "rows that repeat the aircraft's last position",
    "outside_time_range": "reports outside --since and --until",
    "outside_box": "reports outside --bbox",
    "repeated_or_late": "reports no newer than the aircraft's last of their kind",
    "lone_position": "positions with no other of their aircraft in the next 100 s",
    "unpaired_position": "position frames tried before one of the other parity had come",
    "wild_position": "positions that the aircraft could not have reached",
    "wild_altitude": "altitudes that the aircraft could not have reached",
    "wild_velocity": "velocity frames of another aircraft on the same address",
    "frozen_position": "positions that stand still while the aircraft moves",
    "worse_source": "MLAT, TIS-B or GNSS-height copies of an aircraft that is heard better",
    "on_ground": "positions of aircraft that are on the ground",
    "vehicle": "positions of ground vehicles",
    "impossible_track": "positions on a track that no such aircraft could fly, as spoofing makes",
    "too_many_aircraft": "reports of aircraft beyond --max-aircraft",
}
_ROUTINE = ("not_adsb", "unused_type", "stray_byte", "duplicate", "outside_time_range")


def main_fault(dropped: Counter[str], more_than: float = 0) -> str | None:
    """The commonest loss that is not routine, if it is above `more_than`."""
    for reason, count in dropped.most_common():
        if reason in REASONS and reason not in _ROUTINE and count > more_than:
            return f"{count:,} {REASONS[reason]}"
    return None


def why_nothing(dropped: Counter[str]) -> str:
    """The cause when no report at all came of an input."""
    if not dropped.total():
        return "it holds no rows"
    reason, count = dropped.most_common(1)[0]
    return "it holds " + (main_fault(dropped, count / 50) or f"{count:,} {REASONS.get(reason, reason)}")
