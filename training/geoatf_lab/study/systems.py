"""Every system of the comparison. To add one, subclass `PositionsOnly` and list it here."""

import math
from dataclasses import dataclass
from typing import Literal

from geoatf.models.paper import GeoATF, PositionsOnly
from geoatf_lab.baselines.ablations import WithoutABF, WithoutGKFE
from geoatf_lab.baselines.attention import ITransformer, PatchTST, Transformer
from geoatf_lab.baselines.flightbert import FlightBert, FlightBertRecipe
from geoatf_lab.baselines.imm import Imm
from geoatf_lab.baselines.recurrent import LSTM, BiLSTM, ChartLSTM
from geoatf_lab.train.paper_recipe import PaperRecipe
from geoatf_lab.train.recipe import Recipe

GEOATF, FLOW, RECKONING = GeoATF.name, "geoatf-flow", "dead-reckoning"
SAMPLED = (GEOATF, PatchTST.name, FlightBert.name)  # the systems of Table 6


@dataclass(frozen=True)
class System:
    """With the paper's own figures (its Tables 4, 7 and 9), which are from data that is not public."""

    label: str
    role: Literal["baseline", "geoatf", "ablation", "added"] = "added"
    paper_mde_km: tuple[float, ...] = ()  # at 15, 60, 120 and 240 s
    paper_parameters_millions: float = math.nan


@dataclass(frozen=True)
class Trained:
    """A network, with the paper's settings for it."""

    kind: type[PositionsOnly]
    learning_rate: float = 1e-4
    batch_size: int = 512
    recipe: type[Recipe] = Recipe


SYSTEMS = {
    LSTM.name: System("LSTM", "baseline", (1.0737, 2.6741, 4.7970, 9.0075), 0.206),
    BiLSTM.name: System("BiLSTM", "baseline", (0.6282, 1.5337, 2.6983, 4.9422), 0.211),
    Transformer.name: System("Transformer", "baseline", (2.8221, 2.6936, 3.2716, 5.4816), 0.617),
    ITransformer.name: System("iTransformer", "baseline", (0.5834, 0.9020, 1.5408, 3.2801), 0.402),
    PatchTST.name: System("PatchTST", "baseline", (0.2014, 0.4681, 1.0340, 2.7335), 0.461),
    FlightBert.name: System("FlightBERT++", "baseline", (0.2442, 0.5711, 1.0977, 2.2411), 34.709),
    GEOATF: System("GeoATF", "geoatf", (0.1591, 0.3742, 0.7982, 1.9373), 0.900),
    WithoutGKFE.name: System("w/o GKFE", "ablation", (0.1921, 0.4315, 0.9860, 2.6587)),
    WithoutABF.name: System("w/o ABF", "ablation", (0.1803, 0.4257, 0.8560, 2.0097)),
    ChartLSTM.name: System("LSTM in the chart"),
    Imm.name: System("IMM filter"),
    "constant-turn": System("Constant turn"),
    "dead-reckoning-positions": System("Dead reckoning, positions"),
    RECKONING: System("Dead reckoning, reported"),
    FLOW: System(f"{FLOW}, other budget"),
}
TRAINED = {
    system.kind.name: system
    for system in (
        *map(Trained, (LSTM, BiLSTM, Transformer, ITransformer)),
        Trained(PatchTST, 3.5e-4),
        Trained(FlightBert, batch_size=2048, recipe=FlightBertRecipe),
        *(Trained(kind, 3.5e-4, recipe=PaperRecipe) for kind in (GeoATF, WithoutGKFE, WithoutABF)),
        Trained(ChartLSTM),
        Trained(Imm, 0.1),
    )
}
