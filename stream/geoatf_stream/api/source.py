"""What is known of where the traffic comes from."""

import math
from dataclasses import dataclass
from typing import Literal

Kind = Literal["simulated", "recorded", "live", "unknown"]


@dataclass
class Source:
    """`geoatf demo` knows its input. `geoatf map` sees only the topics, and leaves the defaults."""

    kind: Kind = "unknown"
    speed: float = math.inf  # it is played at no more than this many times real time
    ended: bool = False  # set once the last forecast is published
