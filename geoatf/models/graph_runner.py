"""Runs an exported graph on one CPU core, through ONNX Runtime."""

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from geoatf.models.preparer import Inputs

_SLOWER_WHEN_FUSED = ["SkipLayerNormFusion"]


class GraphRunner:
    def __init__(self, graph: bytes, batch: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # on batches this small, more threads only spin
        options.enable_mem_pattern = False  # it would plan memory anew for every size of batch
        self._session = onnxruntime.InferenceSession(
            graph, options, providers=["CPUExecutionProvider"], disabled_optimizers=_SLOWER_WHEN_FUSED
        )
        self._names = [each.name for each in self._session.get_inputs()]
        self._batch = batch

    def __call__(self, inputs: Inputs) -> NDArray[np.float32]:
        """Takes at least one row."""
        outputs = []
        for first in range(0, len(inputs[0]), self._batch):
            rows = (array[first : first + self._batch] for array in inputs)
            outputs += self._session.run(None, dict(zip(self._names, rows, strict=True)))
        return outputs[0] if len(outputs) == 1 else np.concatenate(outputs)
