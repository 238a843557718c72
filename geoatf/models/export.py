"""A network as an ONNX graph. A CPU runs that several times faster, and need not load torch."""

import copy
import logging
import warnings

import numpy as np
import torch

from geoatf.models.network import Network
from geoatf.models.preparer import example_inputs


def to_onnx(network: Network) -> bytes:
    """Needs the packages onnx and onnxscript."""
    # Not one row, which the exporter would take for a constant
    example = tuple(torch.from_numpy(np.repeat(array, 3, 0)) for array in example_inputs(network))
    rows = torch.export.Dim("rows")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            copy.deepcopy(network).cpu().eval(), example, dynamic_shapes=[{0: rows}] * len(example), verbose=False
        )
    assert program
    model = program.model_proto
    # Each part records where in the source it came from, with the paths of the machine that exported it.
    for part in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.input, *model.graph.output):
        del part.metadata_props[:]
    graph: bytes = model.SerializeToString()
    return graph
