"""From what a pilot's altimeter reads to pressure altitude, in the standard atmosphere.

These take numbers or arrays, and numba can compile them.
"""

from typing import Any

import numpy as np

from geoatf.units import FOOT_M

STANDARD_HPA = 1013.25
_SCALE_M, _EXPONENT = 44_330.77, 0.190263
_STANDARD_SLACK_HPA = 0.6  # a frame holds the setting in steps of 0.8, so the standard one reads 1012.8 or 1013.6
_ONLY_LEVELS_M = 17_950 * FOOT_M  # FL180, less the rounding of a frame's 32 ft steps


def setting_offset_m(qnh_hpa: Any) -> Any:
    """Pressure altitude less what an altimeter with this setting reads. It is 0 for the standard setting or NaN."""
    local = np.abs(qnh_hpa - STANDARD_HPA) > _STANDARD_SLACK_HPA
    return local * _SCALE_M * (1 - (np.fmax(qnh_hpa, 0.0) / STANDARD_HPA) ** _EXPONENT)


def selected_pressure_alt_m(selected_alt_m: Any, qnh_hpa: Any) -> Any:
    """The pressure altitude at which an aircraft will level off, from its autopilot's altitude and setting.

    A crew that climbs towards a flight level may not have changed to the standard setting yet. From 18,000 ft up that
    is certain, so the setting is ignored. Lower down it depends on the country, and the setting is believed.
    """
    return selected_alt_m + setting_offset_m(qnh_hpa) * (selected_alt_m < _ONLY_LEVELS_M)
