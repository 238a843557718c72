"""One address, and how an anchor is made from its latest reports."""

from collections import Counter
from math import isnan, nan
from typing import Any, NamedTuple

from geoatf.reports import Kind
from geoatf.tracking import decode
from geoatf.tracking.chain import Chain, altitudes_agree
from geoatf.tracking.decode import NO_VELOCITY, Point, Velocity
from geoatf.tracking.latest import MAX_GAP_S, NEVER_MS, NO_PAYLOAD
from geoatf.units import STEP_S

_STEP_MS = STEP_S * 1000
_PAIR_MS = 10_000  # CPR's own limit
_VELOCITY_AGE_MS, _TARGET_AGE_MS = 16_000, 60_000
_RATE_BASE_MS = range(2_000, 12_001)  # shorter is all rounding; longer is no fresher than the history
_LASTING_JUMP_S = 12.0
_TOUCHDOWN_MS = 10_000  # ground flags flicker in the air, so airborne positions must stop too
_DISPUTE_MS = 120_000
_SHARED_LEEWAY = 0.2  # where two aircraft have one address, a manoeuvre is more likely the other aircraft
_NO_RATES = (nan, nan, nan)
_STATE, _VELOCITY, _TARGET, _CALLSIGN = (int(k) for k in (Kind.STATE, Kind.VELOCITY, Kind.TARGET, Kind.CALLSIGN))


class State(NamedTuple):
    lat: float
    lon: float
    alt_m: float
    speed_mps: float
    track_deg: float
    vertical_rate_mps: float
    selected_alt_m: float
    callsign: bytes


class Track:
    """`latest` holds the columns of a table of `LATEST`, and `slot` is this track's row."""

    def __init__(self, latest: dict[str, Any], slot: int, address: int, time_ms: int) -> None:
        self._latest, self.slot = latest, slot
        latest["heard_ms"][slot] = time_ms
        self.callsign = b""
        self.chain: Chain | None = None
        self.spare: Track | None = None  # the same address at a far-off time, until one of the two lasts
        self.idle_ms: int | None = None  # `heard_ms` when it was found idle
        self._rival: Chain | None = None  # fixes that do not fit the chain, but do fit each other
        self._disputed = False  # a fix was refused since the last anchor
        self._disputed_ms = self._shared_until_ms = NEVER_MS
        # Addresses are issued in runs; Knuth's multiplier spreads a run evenly over the step.
        self._phase_ms = (address * 2654435761 & 0xFFFFFFFF) * _STEP_MS >> 32

    @property
    def heard_ms(self) -> int:
        return int(self._latest["heard_ms"].item(self.slot))

    @property
    def confirmed(self) -> bool:
        return self.chain is not None and self.chain.confirmed

    def touch_down(self, time_ms: int) -> None:
        if self.chain and time_ms - self._latest["time_ms"][self.slot, : _STATE + 1].max() > _TOUCHDOWN_MS:
            self.chain = self._rival = None

    def anchor(self, kind: int, time_ms: int, payload: int, state: State | None, dropped: Counter[str]) -> Chain | None:
        """Try a position as this step's anchor. If it is taken, return the chain that now ends with it."""
        time_s = time_ms / 1000
        if self.chain is not None and time_s - self.chain.time_s > MAX_GAP_S:
            self.chain = self._rival = None
        point, chain = self._locate(kind, time_ms, payload, state, dropped), self.chain
        if point is None:
            return None
        if chain is None:
            chain = Chain(time_s, point)
        elif not chain.extend(time_s, point, _SHARED_LEEWAY if time_ms < self._shared_until_ms else 1.0):
            self._disputed, chain = True, self._rival
            if chain is None or time_s - chain.time_s > STEP_S * 2 or not chain.extend(time_s, point):
                chain = self._rival = Chain(time_s, point)
                chain.sample(self._reported(time_ms, state))
            if not chain.confirmed or time_s - chain.first_s < _LASTING_JUMP_S:
                dropped["wild_position"] += 1
                return None
        if self._disputed:
            if time_ms - self._disputed_ms < _DISPUTE_MS:
                self._shared_until_ms = time_ms + _DISPUTE_MS
            self._disputed, self._disputed_ms = False, time_ms
        chain.sample(self._reported(time_ms, state))
        self.chain, self._rival = chain, None
        self._latest["due_ms"][self.slot] = time_ms + _STEP_MS - (time_ms - self._phase_ms) % _STEP_MS
        return chain

    def _locate(
        self, kind: int, time_ms: int, payload: int, state: State | None, dropped: Counter[str]
    ) -> Point | None:
        before = kind if state else 1 - kind  # the state vector before, or the frame of the other parity
        since_ms, chain = time_ms - self._latest["time_ms"].item(self.slot, before), self.chain
        point, before_alt_m = None, nan
        if state:
            point = state.lat, state.lon, state.alt_m
            before_alt_m = self._latest["state_alt_m"].item(self.slot) if since_ms <= _PAIR_MS else nan
        elif 0 <= since_ms <= _PAIR_MS:
            partner = self._latest["payload"].item(self.slot, before)
            point, before_alt_m = decode.paired_position(payload, partner) or (None, nan)
        elif chain is not None and chain.time_s - chain.first_s > _PAIR_MS / 1000 and self._rival is None:
            # A lone frame agrees with any lock, right or wrong, so it may not settle a dispute.
            point = decode.lone_position(payload, chain.point)
        if point is None:
            dropped["unpaired_position"] += 1
        elif isnan(point[2]):
            dropped["no_altitude"] += 1
        elif not altitudes_agree(point[2], before_alt_m, since_ms / 1000):
            self._disputed = True
            dropped["wild_altitude"] += 1
        else:
            return point
        return None

    def _reported(self, time_ms: int, state: State | None) -> tuple[float, ...]:
        """What the aircraft says beside its position. This also brings the callsign up to date."""
        if state:
            self.callsign = state.callsign or self.callsign
            velocity = state.speed_mps, state.track_deg, state.vertical_rate_mps
            return *velocity, state.selected_alt_m, *self._rates(time_ms, velocity)
        if time_ms < self._shared_until_ms:
            # Repeated disputes: two aircraft have this address, and only positions tell them apart.
            self.callsign = b""
            return *NO_VELOCITY, nan, *_NO_RATES
        times_ms, payloads = self._latest["time_ms"][self.slot].tolist(), self._latest["payload"][self.slot].tolist()
        if payloads[_CALLSIGN] != NO_PAYLOAD:
            self.callsign = decode.callsign(payloads[_CALLSIGN])
        fresh = 0 <= time_ms - times_ms[_TARGET] <= _TARGET_AGE_MS
        selected_alt_m = decode.selected_alt_m(payloads[_TARGET]) if fresh else nan
        fresh = 0 <= time_ms - times_ms[_VELOCITY] <= _VELOCITY_AGE_MS
        velocity = decode.velocity(payloads[_VELOCITY]) if fresh else NO_VELOCITY
        return *velocity, selected_alt_m, *self._rates(times_ms[_VELOCITY], velocity)

    def _rates(self, time_ms: int, velocity: Velocity) -> Velocity:
        """How fast speed, track and vertical rate have changed since the earlier velocity."""
        since_ms = time_ms - self._latest["earlier_ms"].item(self.slot)
        if since_ms not in _RATE_BASE_MS:
            return _NO_RATES
        payload = self._latest["earlier_payload"].item(self.slot)
        speed_mps, track_deg, rate_mps = (
            self._latest["earlier_velocity"][self.slot].tolist() if payload == NO_PAYLOAD else decode.velocity(payload)
        )
        since_s, turned_deg = since_ms / 1000, (velocity[1] - track_deg + 180) % 360 - 180
        return (velocity[0] - speed_mps) / since_s, turned_deg / since_s, (velocity[2] - rate_mps) / since_s
