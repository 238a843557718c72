"""Comparing what the service published with what `geoatf alerts --from` makes of the same forecasts."""

from collections import defaultdict
from collections.abc import Iterable

from geoatf.messages import Alert


def _lives(alerts: Iterable[Alert]) -> list[tuple[Alert, float]]:
    """Each alert's first message, and the time of its last."""
    messages = defaultdict(list)
    for alert in alerts:
        messages[alert.id].append(alert)
    return [(life[0], max(alert.time for alert in life)) for life in messages.values()]


def missing(expected: Iterable[Alert], published: Iterable[Alert]) -> list[Alert]:
    """The first message of each expected alert, if its pair had no published alert at any time in its life."""
    spans = defaultdict(list)
    for first, last_s in _lives(published):
        spans[first.aircraft].append((first.time, last_s))
    return [
        first
        for first, last_s in _lives(expected)
        if not any(begin_s <= last_s and first.time <= end_s for begin_s, end_s in spans[first.aircraft])
    ]
