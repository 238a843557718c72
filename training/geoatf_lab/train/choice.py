"""Which recipe trains which network."""

import torch

from geoatf.models.flow import Flow
from geoatf.models.network import Network
from geoatf.models.paper import GeoATF
from geoatf.models.paths import BOUNDS
from geoatf.models.preparer import example_inputs
from geoatf_lab.train.flow_recipe import BoundsRecipe, FlowRecipe
from geoatf_lab.train.paper_recipe import AnywhereRecipe
from geoatf_lab.train.recipe import Recipe


def recipe_for(network: Network) -> Recipe:
    if isinstance(network, Flow):
        return FlowRecipe()
    if isinstance(network, GeoATF):
        return AnywhereRecipe()
    output = network.eval()(*map(torch.from_numpy, example_inputs(network)))
    return BoundsRecipe() if output.shape[-1] > BOUNDS else Recipe()
