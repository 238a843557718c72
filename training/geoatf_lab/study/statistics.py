"""Paired tests with the flight as the unit, as in the paper's section 5.2."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from geoatf.units import Floats

RESAMPLES = 10_000
_BLOCK = 100


class Paired(NamedTuple):
    mean: Floats
    low: Floats
    high: Floats
    p: Floats
    holm_p: Floats


def holm(p: Floats) -> Floats:
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted


def paired(differences: Floats, seed: int) -> Paired:
    """For `[flights, comparisons]`, one family: 95% percentile intervals of the means, and two-sided Wilcoxon tests."""
    rng, flights = np.random.default_rng(seed), len(differences)
    draws = (rng.multinomial(flights, np.full(flights, 1 / flights), _BLOCK) for _ in range(RESAMPLES // _BLOCK))
    low, high = np.percentile(np.concatenate([counts @ differences / flights for counts in draws]), [2.5, 97.5], axis=0)
    p = np.array([stats.wilcoxon(column).pvalue if column.any() else 1.0 for column in differences.T])
    return Paired(differences.mean(0), low, high, p, holm(p))
