"""Scores forecasts against what the aircraft then did, beside dead reckoning from the same anchors."""

import numpy as np

from geoatf import geodesy
from geoatf.forecasts import Forecasts
from geoatf.tracking.trails import POINT, TRAIL_SAMPLES, Column, Trails
from geoatf.units import AHEAD_S, Floats

_STEPS = np.array([0, 3, 7, 15])
HORIZONS_S = AHEAD_S[_STEPS]
SOURCES = ("model", "dead_reckoning")
ERROR_AXES = ("horizontal", "vertical")
BOUND_AXES = ("along", "cross", "vertical")

_SLACK_S = 2.0  # the truth is run on this far beyond a trail's ends
_LONGEST_GAP_S = 31.0
_OVERDUE_S = 600.0
_PROMISE = np.dtype(
    [
        ("time_s", "f8"),
        ("anchor", "f8", 3),
        ("velocity", "f4", 3),
        ("point", "f8", (len(_STEPS), 3)),
        ("before", "f8", (len(_STEPS), 3)),  # the point one step earlier, which gives the along-track axis
        ("bound90", "f4", (len(_STEPS), 3)),
    ]
)


class Scorecard:
    """Running totals by horizon. Each aircraft has one forecast open at a time, so one in sixteen is scored."""

    def __init__(self) -> None:
        self.scored = self.bounded = 0
        self.error_m = np.zeros((len(SOURCES), len(ERROR_AXES), len(_STEPS)))
        self.inside = np.zeros((len(BOUND_AXES), len(_STEPS)), np.int64)
        self._open: dict[int, tuple[float, bytes]] = {}
        self._sweep_at = 0

    @property
    def ratio(self) -> float | None:
        """The model's horizontal error at four minutes over dead reckoning's."""
        model_m, reckoned_m = self.error_m[:, 0, -1].tolist()
        return model_m / reckoned_m if reckoned_m else None

    def update(self, trails: Trails, forecasts: Forecasts) -> None:
        """Takes trails and what `Forecaster.predict` made of them."""
        opened: dict[int, int] = {}
        rows, promises = [], []
        for row, (address, time_s) in enumerate(
            zip(forecasts.address.tolist(), forecasts.time_s.tolist(), strict=True)
        ):
            if (held := self._open.get(address)) and 0 <= time_s - held[0] < HORIZONS_S[-1] - _SLACK_S:
                continue
            if held:
                rows.append(row)
                promises.append(held[1] or _promises(forecasts, [opened[address]])[0])
            self._open[address], opened[address] = (time_s, b""), row
        if opened:
            for address, promise in zip(opened, _promises(forecasts, list(opened.values())), strict=True):
                self._open[address] = self._open[address][0], promise
        if rows:
            samples = trails["samples"][np.flatnonzero(trails["ready"])[rows]]
            self._score(np.frombuffer(b"".join(promises), _PROMISE), samples)
        if len(self._open) > self._sweep_at and len(forecasts):
            now_s = float(np.median(forecasts.time_s))
            self._open = {key: held for key, held in self._open.items() if abs(now_s - held[0]) < _OVERDUE_S}
            self._sweep_at = 2 * len(self._open)

    def _score(self, promises: np.ndarray, samples: Floats) -> None:
        since_s = samples[..., Column.TIME_S] - promises["time_s"][:, None]
        seen = (since_s[:, 0] <= HORIZONS_S[0] + _SLACK_S) & (since_s[:, -1] >= HORIZONS_S[-1] - _SLACK_S)
        seen &= np.diff(since_s).max(1) <= _LONGEST_GAP_S
        promises, samples, since_s = promises[seen], samples[seen], since_s[seen]
        anchor = promises["anchor"][:, None]
        flown_m = geodesy.to_chart(anchor, samples[..., POINT])
        leg = np.clip((since_s[:, None] <= HORIZONS_S[:, None]).sum(2) - 1, 0, TRAIL_SAMPLES - 2)
        row = np.arange(len(promises))[:, None]
        share = (HORIZONS_S - since_s[row, leg]) / (since_s[row, leg + 1] - since_s[row, leg])
        truth_m = flown_m[row, leg] + (flown_m[row, leg + 1] - flown_m[row, leg]) * share[..., None]

        speed_mps, track_deg, up_mps = promises["velocity"].T
        track_rad = np.deg2rad(track_deg)
        velocity_mps = np.stack([speed_mps * np.sin(track_rad), speed_mps * np.cos(track_rad), up_mps], -1)
        point_m = geodesy.to_chart(anchor, promises["point"])
        miss_m = truth_m - np.stack([point_m, velocity_mps[:, None] * HORIZONS_S[:, None]])
        self.error_m += np.stack([np.hypot(miss_m[..., 0], miss_m[..., 1]), np.abs(miss_m[..., 2])], 1).sum(2)
        self.scored += len(promises)

        step_m = point_m - geodesy.to_chart(anchor, promises["before"])
        along_cross_up_m = geodesy.turn(miss_m[0], np.arctan2(step_m[..., 0], step_m[..., 1]))[..., [1, 0, 2]]
        self.inside += (np.abs(along_cross_up_m) <= promises["bound90"]).sum(0).T
        self.bounded += int(np.isfinite(promises["bound90"][:, 0, 0]).sum())


def _promises(forecasts: Forecasts, rows: list[int]) -> list[bytes]:
    points = np.concatenate([forecasts.anchor[rows, None], forecasts.path[rows]], 1)
    promises = np.empty(len(rows), _PROMISE)
    promises["time_s"], promises["anchor"] = forecasts.time_s[rows], points[:, 0]
    promises["point"], promises["before"] = points[:, _STEPS + 1], points[:, _STEPS]
    promises["velocity"], promises["bound90"] = forecasts.velocity[rows], forecasts.bound90[rows][:, _STEPS]
    packed: list[bytes] = promises.view(f"V{_PROMISE.itemsize}").tolist()
    return packed
