"""Every system of the comparison. To add one, write a `Network` and list it here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from geoatf.models.network import Network
from geoatf.models.paper import GeoATF
from geoatf.units import Floats
from geoatf_lab.baselines import rules
from geoatf_lab.baselines.ablations import WithoutABF, WithoutGKFE
from geoatf_lab.baselines.attention import ITransformer, PatchTST, Transformer
from geoatf_lab.baselines.flightbert import FlightBert, FlightBertRecipe
from geoatf_lab.baselines.imm import Imm
from geoatf_lab.baselines.recurrent import LSTM, BiLSTM, ChartLSTM
from geoatf_lab.data.dataset import Examples
from geoatf_lab.train.recipe import PaperRecipe, Recipe

GEOATF, FLOW, RECKONING = GeoATF.name, "geoatf-flow", "dead-reckoning"
SAMPLED = (GEOATF, PatchTST.name, FlightBert.name)  # the systems of Table 6


class _Uniform(Recipe):
    size_power = 1.0  # every window counts the same, whichever recording it is from


class _UniformPaper(_Uniform, PaperRecipe): ...


class _UniformBits(_Uniform, FlightBertRecipe): ...


@dataclass(frozen=True)
class Trained:
    """A network, with the paper's settings for it."""

    label: str
    kind: type[Network]
    role: Literal["baseline", "geoatf", "ablation", "added"]
    learning_rate: float = 1e-4
    batch_size: int = 512
    recipe: type[Recipe] = _Uniform
    float32: bool = False  # bfloat16 would round an aircraft's whole motion out of absolute coordinates


TRAINED = {
    system.kind.name: system
    for system in (
        Trained("LSTM", LSTM, "baseline", float32=True),
        Trained("BiLSTM", BiLSTM, "baseline", float32=True),
        Trained("Transformer", Transformer, "baseline", float32=True),
        Trained("iTransformer", ITransformer, "baseline"),
        Trained("PatchTST", PatchTST, "baseline", 3.5e-4),
        Trained("FlightBERT++", FlightBert, "baseline", batch_size=2048, recipe=_UniformBits),
        Trained("GeoATF", GeoATF, "geoatf", 3.5e-4, recipe=_UniformPaper),
        Trained("w/o GKFE", WithoutGKFE, "ablation", 3.5e-4, recipe=_UniformPaper),
        Trained("w/o ABF", WithoutABF, "ablation", 3.5e-4, recipe=_UniformPaper),
        Trained("LSTM in the chart", ChartLSTM, "added", float32=True),
        Trained("IMM filter", Imm, "added", 0.1, float32=True),
    )
}
RULES: dict[str, tuple[str, Callable[[Examples], Floats]]] = {
    "constant-turn": ("Constant turn", rules.constant_turn),
    "dead-reckoning-positions": ("Dead reckoning, positions", rules.reckon_positions),
    RECKONING: ("Dead reckoning, reported", rules.reckon_reported),
}
NAMES = (*TRAINED, *RULES, FLOW)
