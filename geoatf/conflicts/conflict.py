"""One pair's alert: when it opens, how urgent it is, and when its aircraft have fallen silent."""

import math
from dataclasses import dataclass, field
from typing import Literal

from geoatf.conflicts.geometry import Meeting, Picture
from geoatf.conflicts.history import Held
from geoatf.conflicts.timing import STANDS_S
from geoatf.messages import Alert, Position
from geoatf.reports import address_of, address_text
from geoatf.units import STEP_S

Pair = tuple[int, int]
Severity = Literal["collision", "separation"]

ALERT_WITHIN_S = 120
CLEAR_AFTER_S = 20.0  # by then both aircraft have a newer forecast than the one that first showed them clear
HOLDING_SHARE = 0.1  # of the probability that opens an alert, what keeps it open

# The probability at which the level rises to `alert`, and the one below which it falls again
_LIKELY: dict[Severity, float] = {"collision": 0.6, "separation": 0.9}
_UNLIKELY = 0.4
# Between these times ahead, the probability that opens a separation alert rises from the threshold to a power of it.
_SOON_S, _FAR_OFF_S, _FAR_OFF_POWER = 140.0, 240.0, 0.3
# Airliners are steered towards each other and turned in time. So collision risk must be this likely, where none, one
# or both of these hold: neither aircraft is light, and the pair already has a separation alert.
_LEAST_COLLISION = (0.0, 0.5, 0.85)


def needed_for_separation(threshold: float, ahead_s: float) -> float:
    """A loss that is far off must be likelier, since there is time to wait."""
    far = min(max((ahead_s - _SOON_S) / (_FAR_OFF_S - _SOON_S), 0), 1)
    return float(threshold ** (1 - (1 - _FAR_OFF_POWER) * far))


def needed_for_collision(threshold: float, controlled: bool = False, already_warned: bool = False) -> float:
    """Less than for separation, since it is graver and leaves no time to wait."""
    return max(threshold**2, _LEAST_COLLISION[controlled + already_warned])


@dataclass(slots=True)
class Latch:
    """Goes on at once, and goes off only when it has not been held for `CLEAR_AFTER_S`."""

    on: bool = False
    slack_since_s: float = math.inf

    def update(self, time_s: float, raised: bool, held: bool) -> None:
        self.slack_since_s = math.inf if raised or held else min(self.slack_since_s, time_s)
        self.on = raised or (self.on and time_s - self.slack_since_s < CLEAR_AFTER_S)

    @property
    def held(self) -> bool:
        return self.on and self.slack_since_s == math.inf


@dataclass(slots=True)
class Heard:
    """What has been heard of one aircraft of a pair."""

    time_s: float  # its newest forecast's
    partner_time_s: float = math.inf  # the other's newest when that came


@dataclass(slots=True)
class Witness:
    """A neighbour whose forecasts come in step with a pair's, and so from the same source."""

    address: int
    since_s: float
    time_s: float


@dataclass(slots=True, eq=False)
class Conflict:
    pair: Pair
    id: str
    time_s: float  # when the pair was last compared
    clock_s: float  # the same on the host's clock
    alert: Alert | None = None  # the last that was published
    severity: Severity = "separation"
    threat_m: float = 0.0
    silence_s: float = STANDS_S  # that ends it; longer for aircraft that report seldom
    risk: dict[Severity, Latch] = field(default_factory=lambda: {"collision": Latch(), "separation": Latch()})
    urgent: Latch = field(default_factory=Latch)
    heard: dict[int, Heard] = field(default_factory=dict)
    witness: Witness | None = None

    def __post_init__(self) -> None:
        self.heard = {address: Heard(self.time_s) for address in self.pair}

    @classmethod
    def begin(cls, pair: Pair, time_s: float, clock_s: float) -> "Conflict":
        return cls(pair, f"{address_text(pair[0])}-{address_text(pair[1])}-{round(time_s * 1000)}", time_s, clock_s)

    @classmethod
    def resume(cls, alert: Alert, clock_s: float) -> "Conflict":
        conflict = cls(
            (address_of(alert.aircraft[0]), address_of(alert.aircraft[1])), alert.id, alert.time, clock_s, alert
        )
        conflict.severity = alert.severity
        conflict.risk[alert.severity].on, conflict.urgent.on = True, alert.level == "alert"
        return conflict

    def partner(self, address: int) -> int:
        return self.pair[self.pair[0] == address]

    def partner_is_silent(self, address: int, time_s: float, partner: Held | None) -> bool:
        """Notes that one aircraft flew on, and says whether it has now flown 45 s without the other.

        Its time alone does not show that, since the other's source may run behind.
        """
        own, other = self.heard[address], self.heard[self.partner(address)]
        if partner:
            other.time_s = max(other.time_s, partner.time_s)
        own.time_s, own.partner_time_s = max(own.time_s, time_s), other.time_s
        if other.partner_time_s == math.inf:
            other.partner_time_s = time_s
        return time_s - max(other.time_s, other.partner_time_s) > self.silence_s

    def both_are_silent(self, witness_time_s: float) -> bool:
        """Notes that the witness flew on, and says whether it has left the pair behind."""
        assert self.witness
        self.witness.time_s = witness_time_s
        return self.time_s - self.witness.since_s >= STEP_S and witness_time_s - self.time_s > self.silence_s

    def set_level(self, meetings: dict[Severity, Meeting]) -> None:
        """`alert` is for a loss that is both soon and likely."""
        soon = {
            severity: meeting.probability
            for severity, meeting in meetings.items()
            if self.risk[severity].on and meeting.loss_time_s - self.time_s <= ALERT_WITHIN_S and not meeting.steady
        }
        likely = soon.get(self.severity, 0) >= _LIKELY[self.severity]
        self.urgent.update(self.time_s, likely, max(soon.values(), default=0) >= _UNLIKELY)

    def describe(self, first: Held, second: Held, meeting: Meeting, picture: Picture) -> Alert:
        time_s, probability = self.time_s, round(meeting.probability, 3)
        loss_time_s = max(round(meeting.loss_time_s if probability else picture.closest_time_s, 3), time_s)
        middle, *positions = (
            Position(round(lat, 5), round(lon, 5), round(alt_m, 1)) for lat, lon, alt_m in picture[3:]
        )
        return Alert(
            v=1,
            id=self.id,
            state="update" if self.alert else "new",
            time=time_s,
            aircraft=(address_text(first.address), address_text(second.address)),
            level="alert" if self.urgent.on else "advisory",
            loss_time=loss_time_s,
            closest_time=max(round(picture.closest_time_s, 3), time_s),
            horizontal_m=round(picture.horizontal_m, 1),
            vertical_m=round(picture.vertical_m, 1),
            lat=middle.lat,
            lon=middle.lon,
            alt_m=middle.alt_m,
            probability=probability,
            severity=self.severity,
            callsigns=(first.callsign or None, second.callsign or None),
            positions=(positions[0], positions[1]),
        )
