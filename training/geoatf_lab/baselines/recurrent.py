"""LSTM and BiLSTM: the last state gives every step's residual to the last position."""

import msgspec
from torch import Tensor, nn

from geoatf import geodesy
from geoatf.models.paper import PositionsOnly, local_states, offsets_m
from geoatf.units import STEPS
from geoatf_lab.baselines.standardised import Standardised


class RecurrentConfig(msgspec.Struct, frozen=True):
    width: int = 128
    layers: int = 2
    steps: int = STEPS


class Recurrent(nn.Module):
    def __init__(self, config: RecurrentConfig, directions: int = 1) -> None:
        super().__init__()
        self.directions = directions
        self.lstm = nn.LSTM(3, config.width, config.layers, batch_first=True, bidirectional=directions == 2)
        self.head = nn.Linear(directions * config.width, config.steps * 3)

    def forward(self, series: Tensor) -> Tensor:
        """From `[n, steps, 3]`, a forecast in the same shape."""
        _, (last, _) = self.lstm(series)
        forecast: Tensor = self.head(last[-self.directions :].transpose(0, 1).flatten(1))
        return forecast.view_as(series)


class LSTM(Standardised):
    name = "lstm"
    Config = RecurrentConfig
    directions = 1

    def __init__(self, config: RecurrentConfig) -> None:
        super().__init__(config)
        self.recurrent = Recurrent(config, self.directions)

    def forward(self, points: Tensor) -> Tensor:
        return self.offsets_m(points, self.recurrent(self.absolute(points)) * self.travel)


class BiLSTM(LSTM):
    name = "bilstm"
    directions = 2


class ChartLSTM(PositionsOnly):
    """The same LSTM in GeoATF's local chart, which tells the chart's gain from the architecture's."""

    name = "lstm-chart"
    Config = RecurrentConfig

    def __init__(self, config: RecurrentConfig) -> None:
        super().__init__(config)
        self.recurrent = Recurrent(config)

    def forward(self, points: Tensor) -> Tensor:
        return offsets_m(self.recurrent(local_states(geodesy.to_chart(points[:, -1:], points).float())))
