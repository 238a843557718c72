"""Whether what the server holds can be trusted: is data arriving, and is anybody checking it for conflicts?"""

import math
from typing import Annotated, Literal

import msgspec

from geoatf.messages import Heartbeat
from geoatf_stream.api.silences import cut_off
from geoatf_stream.api.sky import Sky
from geoatf_stream.api.source import Kind

Feed = Literal["connecting", "no_broker", "waiting", "running", "partial", "gap", "ended"]
Checking = Literal["checking", "partly", "idle", "behind", "starting", "nobody", "unknown"]

_BROKER_SILENCE_S = 3.0  # it is asked every second
_GAP_S, _DUE_SLACK_S = 3.5, 2.5
_DRAIN_S = 1.0  # the last forecasts of an input may still be on their way
_GAP_AIRCRAFT = 3  # one or two that fall silent may only have landed
_BEST_FIRST: tuple[Checking, ...] = ("checking", "partly", "idle", "behind", "starting", "nobody")


class Status(msgspec.Struct):
    """No alert means no conflict only while `feed` is `running` and `checking` is `checking`."""

    feed: Annotated[Feed, msgspec.Meta(description="Whether forecasts are arriving.")]
    silent_s: Annotated[float | None, msgspec.Meta(description="Since the last forecast came; null before the first.")]
    checking: Annotated[Checking, msgspec.Meta(description="What the alert service's heartbeat says.")]
    checking_lag_s: float
    only: Annotated[list[str], msgspec.Meta(description="With `partly`, the addresses whose pairs are checked.")]
    source: Kind
    aircraft: int
    overdue: Annotated[int, msgspec.Meta(description="Those of `aircraft` that are stale, and so not checked.")]
    missing: Annotated[int, msgspec.Meta(description="Aircraft that fell silent together and are no longer listed.")]
    alerts: int
    dropped: Annotated[dict[str, int], msgspec.Meta(description="Records that were not used, by reason.")]


def is_reading(sky: Sky, topic: str, at: float) -> bool:
    return at - sky.answered_at.get(topic, -math.inf) <= _BROKER_SILENCE_S


def _is_gap(sky: Sky, at: float) -> bool:
    """With few aircraft, 15 s of silence is normal. It is a gap once forecasts that were due have not come."""
    if at - sky.forecast_at < _GAP_S:
        return False
    expected = [each for each in sky.aircraft.values() if not each.is_stale(sky.forecast_at)]
    return sum(at > each.due_at + _DUE_SLACK_S for each in expected) >= min(_GAP_AIRCRAFT, len(expected))


def _feed(sky: Sky, at: float, is_partial: bool) -> Feed:
    if not is_reading(sky, "forecasts", at):
        return "no_broker" if "forecasts" in sky.answered_at else "connecting"
    if sky.source.ended and at - sky.forecast_at >= _DRAIN_S:
        return "ended"
    if sky.forecast_at == -math.inf:
        return "waiting"
    if _is_gap(sky, at):
        return "gap"
    return "partial" if is_partial else "running"


def _checking(heartbeat: Heartbeat) -> Checking:
    if heartbeat.state == "stopped":
        return "nobody"
    return "partly" if heartbeat.state == "checking" and heartbeat.only else heartbeat.state


def status_of(sky: Sky, at: float) -> Status:
    beating = [beat for beat, heard_at in sky.heartbeats.values() if at - heard_at <= beat.valid_s]
    best = min(beating, key=lambda beat: _BEST_FIRST.index(_checking(beat)), default=None)
    checking = _checking(best) if best else "nobody"
    if not (is_reading(sky, "alerts", at) and is_reading(sky, "heartbeat", at)):
        checking = "unknown"
    overdue = [each for each in sky.aircraft.values() if each.is_stale(at)]
    silences = sky.silences | {each.icao24: each.silence() for each in overdue if len(each.trail) > 1}
    lost = cut_off(list(silences.values()), heard=len(sky.aircraft) - len(overdue))
    return Status(
        feed=_feed(sky, at, is_partial=bool(lost)),
        silent_s=None if sky.forecast_at == -math.inf else round(at - sky.forecast_at, 2),
        checking=checking,
        checking_lag_s=best.lag_s if best else 0.0,
        only=sorted({icao24 for beat in beating for icao24 in beat.only}) if checking == "partly" else [],
        source=sky.source.kind,
        aircraft=len(sky.aircraft),
        overdue=len(overdue),
        missing=sum(each.icao24 not in sky.aircraft for each in lost),
        alerts=len(sky.alerts),
        dropped=dict(sky.dropped),
    )
