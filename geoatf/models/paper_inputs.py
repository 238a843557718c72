"""What the paper's model is given. The float64 geodesy is done here, so that the network needs only float32."""

import numpy as np
from numpy.typing import NDArray

from geoatf import geodesy
from geoatf.tracking.windows import Windows
from geoatf.units import Floats, Mask

has_memory = False


def serves(windows: Windows) -> Mask:
    return windows.known[:, 0]


def positions(windows: Windows) -> Floats:
    """The history as WGS-84 points, `[n, 16, (lat, lon, alt_m)]`."""
    return geodesy.from_chart(windows.anchor[:, None], windows.offsets_m.astype(np.float64))


def in_charts(points: Floats) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Each point in the chart of the last one, and each leg in the chart of the point that it starts from."""
    history_m, legs_m = geodesy.to_chart(points[:, -1:], points), geodesy.to_chart(points[:, :-1], points[:, 1:])
    return history_m.astype(np.float32), legs_m.astype(np.float32)


def inputs(windows: Windows) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    return in_charts(positions(windows))
