"""A network of one's own: dead reckoning, and a learned correction from the last minutes of the track."""

import msgspec
import numpy as np
import torch
from torch import nn

import geoatf
from geoatf import geodesy


class Corrected(geoatf.Network):
    name = "corrected"  # the `model` of its forecasts

    class Config(msgspec.Struct):  # saved with the weights
        width: int = 64

    def __init__(self, config):
        super().__init__(config)
        self.hidden = nn.Sequential(nn.Linear(16 * 3, config.width), nn.GELU())
        self.head = nn.Linear(config.width, 16 * 3)
        nn.init.zeros_(self.head.weight)  # so that it starts as dead reckoning
        nn.init.zeros_(self.head.bias)

    def inputs(self, windows):
        """NumPy arrays with a row for each window. `forward` gets them as tensors."""
        arrays = windows.offsets_m, windows.course_rad[:, None], windows.dead_reckoning_m()
        return tuple(array.astype(np.float32) for array in arrays)

    def forward(self, history_m, course_rad, reckoned_m):
        """The next 16 points as (east, north, up) metres from the anchor."""
        legs_km = geodesy.turn(torch.gradient(history_m, dim=1)[0], course_rad) / 1000  # right, ahead, up
        changes_km = self.head(self.hidden(legs_km.flatten(1))).unflatten(1, (16, 3))
        return reckoned_m + geodesy.turn(changes_km.cumsum(1) * 1000, -course_rad)
