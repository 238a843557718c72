import numpy as np
import pytest

from geoatf_lab.study.statistics import holm, paired


def test_holm_matches_a_worked_example():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm(np.array([0.6, 0.7])).tolist() == [1, 1]


def test_wilcoxon_matches_darwins_maize_and_ties_prove_nothing():
    heights = np.array([6, 8, 14, 16, 23, 24, 28, 29, 41, -48, 49, 56, 60, -67, 75.0])
    result = paired(np.stack([heights, np.arange(1.0, 16), 0 * heights], 1), seed=0)
    assert result.p == pytest.approx([1352 / 2**15, 2 / 2**15, 1])
    assert result.holm_p == pytest.approx([2 * 1352 / 2**15, 3 * 2 / 2**15, 1])


def test_the_interval_of_a_large_sample_is_the_normal_one():
    differences = np.random.default_rng(0).normal(1, 2, (400, 1))
    result, half = paired(differences, seed=1), 1.96 * differences.std() / 20
    assert result.mean == pytest.approx(differences.mean())
    assert [*result.low, *result.high] == pytest.approx(differences.mean() + np.array([-half, half]), abs=0.01)
