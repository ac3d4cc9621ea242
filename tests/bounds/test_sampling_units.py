"""The bound for inferred units is at least the bound under each reading of them."""

import numpy as np
import pytest

from optiboost.bounds.error_bounds import compute_holdout_certificate
from optiboost.bounds.sampling_units import SamplingUnits
from optiboost.data.sample_groups import renumber_by_first_occurrence


@pytest.mark.parametrize("is_grouped", [False, True])
def test_bound_is_at_least_that_of_every_reading(is_grouped):
    for seed in range(30):
        rng = np.random.default_rng(seed)
        is_common = np.arange(200) < rng.integers(1, 150)
        losses = rng.random(200) < np.where(is_common, *rng.random(2) / 2)
        keys = np.where(is_common, -1 - np.arange(200), rng.zipf(1.3, 200) % 60)
        group_ids = renumber_by_first_occurrence(keys) if is_grouped else None
        declared = SamplingUnits(group_ids)
        readings = [
            (losses, SamplingUnits()),
            (losses, declared),
            (losses[~is_common], declared.select_rows(~is_common)),
        ]
        actual = compute_holdout_certificate(losses, SamplingUnits(group_ids, is_common, is_inferred=True), 0.05)
        assert actual.bound >= max(compute_holdout_certificate(*reading, 0.05).bound for reading in readings) - 1e-12


def test_one_row_per_group_is_unbiased_and_at_least_the_error_per_row():
    group_ids = np.append(np.arange(100).repeat(2), np.full(200, 100))
    is_misclassified = np.append(np.tile([True, False], 100), np.zeros(200, bool))
    units = SamplingUnits(group_ids, is_inferred=True)
    losses = [units.compute_error_rate(is_misclassified, seed) for seed in range(200)]
    assert {loss.size for loss in losses} == {101}
    assert np.mean([loss.rate for loss in losses]) == pytest.approx(50 / 101, abs=0.01)
    assert units.compute_error_rate(group_ids == 100, 0).rate == 51 / 101
