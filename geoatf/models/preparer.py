"""From trails to a network's inputs. Serving and training both go through here."""

import math
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from geoatf.memory.flow import FlowMemory
from geoatf.rows import as_rows
from geoatf.tracking.trails import TRAIL, Column, Trails, samples
from geoatf.tracking.windows import Windows, resample
from geoatf.units import STEP_S, Mask

Inputs = tuple[NDArray[Any], ...]


class Features(Protocol):
    """The part of a model that needs no torch: a `Network`, or a module such as `flow_inputs`."""

    @property
    def has_memory(self) -> bool: ...
    def serves(self, windows: Windows) -> Mask: ...
    def inputs(self, windows: Windows) -> Inputs: ...


class Prepared(NamedTuple):
    windows: Windows  # of the trails that are ready
    served: Mask  # which of those the network takes
    inputs: Inputs  # for the served ones


class Preparer:
    def __init__(self, features: Features, memory_s: float = math.inf, memory: FlowMemory | None = None) -> None:
        self._features = features
        self.memory = (memory or FlowMemory(memory_s)) if features.has_memory else None

    def prepare(self, trails: Trails) -> Prepared:
        windows = resample(trails)
        if self.memory is not None:
            passes = self.memory.observe(samples(trails), trails["sound"], trails["ready"], windows)
            windows = replace(windows, passes=passes)
        inputs, served = self._features.inputs(windows), self._features.serves(windows)
        return Prepared(windows, served, inputs if served.all() else tuple(array[served] for array in inputs))


def example_trails() -> Trails:
    """One aircraft in level flight. It is not sound, so it teaches memory nothing."""
    trails = Trails(as_rows(np.zeros(1, TRAIL)))
    trails["ready"], trails["samples"] = True, np.nan
    steps = np.arange(trails["samples"].shape[1])
    for column, values in {Column.TIME_S: STEP_S * steps, Column.LAT: steps / 50, Column.LON: steps / 50}.items():
        trails["samples"][0, :, column] = values
    trails["samples"][0, :, Column.ALT_M] = 9000
    return trails


def example_inputs(features: Features) -> Inputs:
    return Preparer(features, memory=FlowMemory(blocks=2, places=8)).prepare(example_trails()).inputs
