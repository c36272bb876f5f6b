import numpy as np
import pytest

from garden_gym.experiments._statistics import estimate, margin_of_mean


def test_the_margin_of_a_mean_of_means_is_welchs():
    stats = pytest.importorskip("scipy.stats")
    first, second = [0.1, 0.9, 0.4], [2.0, 2.2, 1.7, 2.9, 2.1, 2.0, 1.5, 2.4]
    low, high = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    samples = [(estimate(one).margin, len(one)) for one in (first, second)]
    assert margin_of_mean(samples) == pytest.approx((high - low) / 4, rel=0.06)  # Whole degrees of freedom.
    assert margin_of_mean(samples[:1]) == pytest.approx(samples[0][0])
    assert margin_of_mean([(0.0, 0), (0.0, 5)]) == 0


def test_many_samples_of_two_give_an_interval_that_holds_its_level():
    draws = np.random.default_rng(0).normal(size=(300, 40, 2))
    covered = [abs(one.mean()) < margin_of_mean([(estimate(row).margin, 2) for row in one]) for one in draws]
    assert 0.92 < np.mean(covered) < 0.985
