"""Upper bounds on a model's error rate, from out-of-bag, unlabelled, validation or holdout rows.

`docs/guarantees.md` and `docs/labelling-method.md` have the proofs.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from optiboost.bounds.binomial import compute_binomial_interval, compute_clopper_pearson_upper, compute_upper_bound
from optiboost.bounds.certificate import Certificate
from optiboost.bounds.sampling_units import SamplingUnits
from optiboost.data.errors import format_count

# A model's error is at most a reference model's error plus the rate at which the two disagree. This fraction of δ
# bounds the first term, and the remainder bounds the second.
_ERROR_DELTA_FRACTION = 0.9
_INDEPENDENCE_ASSUMPTION = "were drawn independently from the population that the model will meet"


def _split_delta(delta: float) -> tuple[float, float]:
    """Return the δ for the reference model's error and the δ for the disagreement rate."""
    return _ERROR_DELTA_FRACTION * delta, (1 - _ERROR_DELTA_FRACTION) * delta


def _build_certificate(
    bound: float, delta: float, is_grouped: bool, basis: str, group_cause: str | None, excludes_common_rows: bool
) -> Certificate:
    population = "a random row of a new set of related rows" if is_grouped else "new rows"
    if group_cause is not None:
        basis += (
            f"; {group_cause}, so each set of related rows counts as one draw, and any other rows used must be of new "
            "sets; the error counted is the larger of that per set and that per row"
        )
    elif is_grouped:
        basis += (
            "; related rows count as one draw, so this is not the error per row where some have more rows than others"
        )
    if excludes_common_rows:
        population += " other than the most common ones"
        basis += "; a few rows are repeated very often, and the error is higher without them"
    return Certificate(min(1.0, bound), delta, basis, population)


class Disagreements(NamedTuple):
    """The rate at which each voter group's prediction differs from the model's on unlabelled rows."""

    rates: tuple[float, ...]
    size: int  # the number of rows, or of groups of related rows
    drift: str | None = None  # the columns in which the rows differ from the training rows, if they do


@dataclass(frozen=True)
class OutOfBagErrors:
    """Each voter group's errors on its out-of-bag block. With grouped rows, an error is a mean over the groups."""

    mean_vote_errors: tuple[float, ...]  # the mean error of the voter group's individual votes
    block_sizes: tuple[int, ...]  # in rows, or in groups of related rows
    n_votes: tuple[int, ...]
    # The error of the voter group's majority vote. None if the voter groups share one tuned mixture of learners.
    majority_errors: tuple[float, ...] | None
    is_grouped: bool = False
    prior: float = 1.0  # the fraction of δ allocated to that shared mixture
    delta_fraction: float = 1.0  # the fraction of δ allocated to groups that were inferred with the labels
    group_cause: str | None = None  # why groups were inferred
    excludes_common_rows: bool = False  # whether the errors are those of the rows that are not very common

    def compute_certificate(self, delta: float, disagreements: Disagreements | None = None) -> Certificate:
        if disagreements is not None and disagreements.drift is not None:
            return self._compute_untightened_certificate(delta, disagreements)
        if disagreements is None:
            bound, rows_description = self._compute_majority_bound(self.delta_fraction * delta), "the training rows"
        else:
            bound = self._compute_disagreement_bound(disagreements, self.delta_fraction * delta)
            rows_description = "the training rows and the unlabelled rows"
        basis = (
            f"provided that {rows_description} {_INDEPENDENCE_ASSUMPTION}, and that the columns' types and the list of "
            "classes are taken as given; unshuffled rows must be in random order, and every row counts the same, "
            "whatever its weight"
        )
        return _build_certificate(bound, delta, self.is_grouped, basis, self.group_cause, self.excludes_common_rows)

    def _compute_untightened_certificate(self, delta: float, disagreements: Disagreements) -> Certificate:
        """Never go below the tightened bound, so that a false alarm of the drift check costs no δ."""
        certificate = self.compute_certificate(_split_delta(delta)[0])
        tightened = self.compute_certificate(delta, disagreements._replace(drift=None))
        assert certificate.bound is not None and tightened.bound is not None
        return replace(
            certificate,
            bound=max(certificate.bound, tightened.bound),
            delta=delta,
            basis=f"{certificate.basis}; the unlabelled rows differ from the training rows in {disagreements.drift}, "
            "so they do not tighten the bound, and it does not apply to rows like them",
            population=f"{certificate.population} from the training population",
        )

    @property
    def _has_one_vote_per_voter_group(self) -> bool:
        return sum(self.n_votes) == len(self.block_sizes)

    def _compute_voter_group_bounds(self, delta: float) -> list[float]:
        """Bound the error of each voter group's majority vote. The bounds hold jointly with probability 1 − δ."""
        assert self.majority_errors is not None
        delta_per_bound = delta / len(self.block_sizes)
        is_binary_loss = not self.is_grouped or self.group_cause is not None  # An inferred group counts one row.
        return [
            compute_upper_bound(error, block_size, delta_per_bound, is_binary_loss)
            for error, block_size in zip(self.majority_errors, self.block_sizes, strict=True)
        ]

    def _compute_majority_bound(self, delta: float) -> float:
        """Bound the error of a majority vote, which is incorrect only where at least half of its votes are."""
        n_voter_groups = len(self.block_sizes)
        if self.majority_errors is not None and self._has_one_vote_per_voter_group:
            return sum(self._compute_voter_group_bounds(delta)) / math.ceil(n_voter_groups / 2)
        delta_per_bound = self.prior * delta / n_voter_groups
        bounds = [
            compute_upper_bound(error, block_size, delta_per_bound, is_binary_loss=False)
            for error, block_size in zip(self.mean_vote_errors, self.block_sizes, strict=True)
        ]
        return 2 * float(np.average(bounds, weights=self.n_votes))

    def _compute_disagreement_bound(self, disagreements: Disagreements, delta: float) -> float:
        """Bound the model's error by a voter group's error plus the rate at which the two disagree."""
        error_delta, disagreement_delta = _split_delta(delta)
        delta_per_bound = disagreement_delta / len(self.block_sizes)
        bounds = [
            error_bound + compute_upper_bound(rate, disagreements.size, delta_per_bound, not self.is_grouped)
            for error_bound, rate in zip(
                self._compute_voter_group_bounds(error_delta), disagreements.rates, strict=True
            )
        ]
        if self._has_one_vote_per_voter_group:  # The majority bound then follows from the same events, at no extra δ.
            bounds.append(self._compute_majority_bound(error_delta))
        return min(bounds)


@dataclass(frozen=True)
class ValidationCounts:
    """The query model's validation errors, and its disagreements with the final model on later holdout rows."""

    n_validation: int
    n_misclassified: int
    n_unlabelled: int
    n_compared: int | None  # None if the query model is the final model
    n_disagreements: int
    exclusion_reason: str | None = None  # why some validation rows are excluded from the counts

    def compute_bound(self, delta: float) -> float:
        """Bound the final model's error. An unlabelled validation row counts as an error."""
        n_errors = self.n_misclassified + self.n_unlabelled
        if self.n_compared is None:
            return compute_clopper_pearson_upper(n_errors, self.n_validation, delta)
        error_delta, disagreement_delta = _split_delta(delta)
        error_bound = compute_clopper_pearson_upper(n_errors, self.n_validation, error_delta)
        disagreement_bound = compute_clopper_pearson_upper(self.n_disagreements, self.n_compared, disagreement_delta)
        return min(1.0, error_bound + disagreement_bound)

    def compute_interval(self, delta: float) -> tuple[float, float]:
        """Return an interval for the query model's error, which holds for any labels of the unlabelled rows."""
        return compute_binomial_interval(self.n_misclassified, self.n_validation, delta, self.n_unlabelled)


@dataclass(frozen=True)
class ValidationEvidence:
    """The validation results of one round of active learning."""

    counts: tuple[ValidationCounts, ...]  # alternative counts of the same round; the largest bound is reported
    delta_fraction: float  # the fraction of δ allocated to this round
    n_validation_rows: int  # including any that `counts` exclude
    is_grouped: bool  # whether each validation row represents a group of related rows

    def compute_certificate(self, delta: float) -> Certificate:
        round_delta = delta * self.delta_fraction
        counts = max(reversed(self.counts), key=lambda counts: counts.compute_bound(round_delta))
        basis = (
            f"provided that the pool's {'groups' if self.is_grouped else 'rows'} {_INDEPENDENCE_ASSUMPTION}, and that "
            "the checks decided nothing but when to stop"
        )
        if counts.n_unlabelled:
            basis += f"; {format_count(counts.n_unlabelled, 'blank check')} counted as wrong"
        if n_excluded := self.n_validation_rows - counts.n_validation:
            basis += (
                f"; {format_count(n_excluded, 'check')} did not count, since {counts.exclusion_reason} "
                "(groups= in Python and --group on the command line say which rows are related)"
            )
        population = "a random row of a new group" if self.is_grouped else "new rows"
        return Certificate(counts.compute_bound(round_delta), delta, basis, population)


def _format_holdout_basis(n_errors: int, n_rows: int) -> str:
    return (
        f"provided that these {n_rows:,} rows ({n_errors:,} wrong) {_INDEPENDENCE_ASSUMPTION}, and played no part in "
        "training or choosing it"
    )


def compute_holdout_certificate(
    is_misclassified: np.ndarray, units: SamplingUnits, delta: float, group_cause: str | None = None
) -> Certificate:
    """Bound the error from the holdout rows' `is_misclassified` mask, counting each of `units` as one sample."""
    loss = units.compute_mean_loss(is_misclassified)
    is_grouped = units.group_ids is not None
    bound = compute_upper_bound(loss.rate, loss.size, units.delta_fraction * delta, is_binary_loss=not is_grouped)
    basis = _format_holdout_basis(int(is_misclassified.sum()), len(is_misclassified))
    return _build_certificate(bound, delta, is_grouped, basis, group_cause, loss.excludes_common_rows)
