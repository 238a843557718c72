"""What the runner, the model folder and the training loop ask of a model."""

from typing import Any, ClassVar

import msgspec
import numpy as np
from torch import nn

from geoatf.models.preparer import Inputs as Inputs
from geoatf.tracking.windows import Windows
from geoatf.units import Mask


class Network(nn.Module):
    """`forward(*inputs)` gives `[n, 16, channels]`, in the chart around each anchor:

        east_m, north_m, up_m                  the path
        along_m, cross_m, alt_m                its 90% bounds, if the model has them
        east_m, north_m, up_m, probability     then these for each of up to four alternatives

    It may read no value back to the host and may not mix rows, so that it can be captured and padded.
    """

    name: ClassVar[str]
    Config: ClassVar[type[msgspec.Struct]]
    has_memory: ClassVar[bool] = False  # whether `Windows.passes` is filled in
    cpu_batch: ClassVar[int] = 256  # past this, activations that leave the cache cost more than fewer calls save

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config = config

    def serves(self, windows: Windows) -> Mask:
        """Which windows it can forecast. Dead reckoning takes the others."""
        return np.ones(len(windows.anchor), np.bool_)

    def inputs(self, windows: Windows) -> Inputs:
        raise NotImplementedError
