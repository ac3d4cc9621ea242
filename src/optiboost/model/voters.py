"""Voters, each a weighted sum of hypotheses, and their scores for a table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from optiboost.data.table import Table
from optiboost.learners.hypotheses import Hypotheses
from optiboost.learners.tree.kernels.traversal import TILE_ROWS
from optiboost.model.vote import VoteResult, VotingRule, compute_majority_vote
from optiboost.runtime.chunks import make_chunk_slices
from optiboost.runtime.pickling import PickleFieldsMixin
from optiboost.runtime.progress import ProgressMonitor
from optiboost.runtime.threads import map_on_threads, resolve_thread_count

_MIN_PARALLEL_WORK = 1_000_000  # rows × trees
_CELLS_PER_CHUNK = 1 << 19


@dataclass(frozen=True)
class WeightedHypotheses:
    """The weighted hypotheses of one learner in one voter group."""

    hypotheses: Hypotheses
    voter_indices: np.ndarray  # int64, the voter that each hypothesis belongs to
    weights: np.ndarray  # float64, each hypothesis's normalised weight in its voter

    def select(self, indices: np.ndarray) -> WeightedHypotheses:
        return WeightedHypotheses(self.hypotheses.select(indices), self.voter_indices[indices], self.weights[indices])

    @staticmethod
    def concatenate(components: Sequence[WeightedHypotheses]) -> WeightedHypotheses:
        if len(components) == 1:
            return components[0]
        hypotheses = type(components[0].hypotheses).concatenate([component.hypotheses for component in components])
        voter_indices = np.concatenate([component.voter_indices for component in components])
        weights = np.concatenate([component.weights for component in components])
        return WeightedHypotheses(hypotheses, voter_indices, weights)

    def flatten_voter_values(self, values_by_voter: Sequence[np.ndarray]) -> np.ndarray:
        """Convert per-voter arrays, indexed by round, to one value per hypothesis. No voter spans two components."""
        values = np.empty(len(self.voter_indices))
        values[np.argsort(self.voter_indices, kind="stable")] = np.concatenate(
            [values_by_voter[voter_index] for voter_index in np.unique(self.voter_indices)]
        )
        return values


@dataclass(frozen=True)
class Voters(PickleFieldsMixin):
    """A voter's scores are its offsets plus its weighted hypotheses. They sum to 1 over the classes.

    Offsets are zero except in a voter that found no hypothesis, where they are its class proportions, and in one
    that negates a hypothesis, whose weight is then negative.
    """

    offsets: np.ndarray  # float64, voters × classes
    components: tuple[WeightedHypotheses, ...]
    rule: VotingRule = field(default_factory=VotingRule)
    assigned_voter_groups: np.ndarray | None = None  # each voter's voter group; None puts all voters in one

    @property
    def n_voters(self) -> int:
        return len(self.offsets)

    @property
    def n_classes(self) -> int:
        return self.offsets.shape[1]

    @property
    def n_hypotheses(self) -> int:
        return sum(len(component.weights) for component in self.components)

    @cached_property
    def voter_groups(self) -> np.ndarray:
        return np.zeros(self.n_voters, np.intp) if self.assigned_voter_groups is None else self.assigned_voter_groups

    @cached_property
    def merged_components(self) -> list[WeightedHypotheses]:
        merged: list[WeightedHypotheses] = []
        for is_mergeable, adjacent_components in groupby(
            self.components, lambda component: component.hypotheses.is_mergeable
        ):
            components = list(adjacent_components)
            merged += [WeightedHypotheses.concatenate(components)] if is_mergeable else components
        return merged

    def compute_scores(self, table: Table) -> np.ndarray:
        """Return the scores (voters × classes × rows). `table` must be small enough for them to fit in memory."""
        scores = np.empty((*self.offsets.shape, len(table)))
        scores[:] = self.offsets[..., None]
        for component in self.merged_components:
            component.hypotheses.add_scores(table, component.voter_indices, component.weights, scores)
        return scores

    def map_scores[Result](
        self,
        function: Callable[[np.ndarray, slice], Result],
        table: Table,
        n_jobs: int | None = 1,
        monitor: ProgressMonitor | None = None,
    ) -> list[Result]:
        """Call `function(scores, row_slice)` on each chunk of rows, in bounded memory."""
        table = table.to_row_major()
        n_rows = len(table)
        if n_rows <= TILE_ROWS:
            return [function(self.compute_scores(table), slice(n_rows))]
        monitor = monitor or ProgressMonitor()
        cost_per_row = sum(
            len(component.weights) * component.hypotheses.prediction_cost for component in self.components
        )
        n_threads = resolve_thread_count(n_jobs) if n_rows * cost_per_row > _MIN_PARALLEL_WORK else 1
        cells_per_row = self.offsets.size + (0 if table.is_sparse else table.values[:1].size)
        chunk_rows = min(max(TILE_ROWS, _CELLS_PER_CHUNK // cells_per_row), -(-n_rows // n_threads))

        def apply_to_chunk(chunk: slice) -> Result:
            monitor.advance()
            return function(self.compute_scores(table if chunk_rows >= n_rows else table.select_rows(chunk)), chunk)

        return map_on_threads(apply_to_chunk, make_chunk_slices(n_rows, 1, chunk_rows), n_threads, monitor)

    def compute_vote(self, scores: np.ndarray) -> VoteResult:
        return self.rule.compute_vote(scores, self.voter_groups)

    def predict_by_voter_group(self, scores: np.ndarray) -> np.ndarray:
        return self.rule.predict_by_voter_group(scores, self.voter_groups)

    def map_predictions(
        self, function: Callable[[np.ndarray, np.ndarray], np.ndarray], table: Table, n_jobs: int | None = 1
    ) -> np.ndarray:
        """Concatenate `function(predicted_classes, mean_scores)` over chunks, while each is in the CPU cache."""

        def apply_to_chunk(scores: np.ndarray, _: slice) -> np.ndarray:
            vote_result = self.compute_vote(scores)
            return function(vote_result.predicted_classes, vote_result.mean_scores.T)

        results = self.map_scores(apply_to_chunk, table, n_jobs)
        return results[0] if len(results) == 1 else np.concatenate(results)

    def predict_classes(self, table: Table, n_jobs: int | None = 1) -> np.ndarray:
        return self.map_predictions(lambda predicted_classes, _: predicted_classes, table, n_jobs)

    def predict_with_scores(self, table: Table, n_jobs: int | None = 1) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's predicted class, and the mean scores (rows × classes)."""
        predicted_classes, mean_scores = zip(
            *self.map_scores(lambda scores, _: self.compute_vote(scores)[:2], table, n_jobs), strict=True
        )
        return np.concatenate(predicted_classes), np.concatenate(mean_scores, axis=1).T

    def iter_staged_votes(self, table: Table, n_jobs: int | None = 1) -> Iterator[VoteResult]:
        """Yield a single voter's result after each round. Several rounds are scored in one pass over the table."""
        (component,) = self.components
        table = table.to_row_major()
        scores = Voters(self.offsets, ()).compute_scores(table)
        cumulative_weights = iter(component.weights.cumsum())
        for rounds in make_chunk_slices(len(component.weights), scores.size, 1 << 23):
            chunk_hypotheses = component.select(np.arange(rounds.start, rounds.stop))
            n_rounds = len(chunk_hypotheses.weights)
            single_round_voters = Voters(
                np.zeros((n_rounds, self.n_classes)), (replace(chunk_hypotheses, voter_indices=np.arange(n_rounds)),)
            )
            scored_chunks = single_round_voters.map_scores(lambda *scored: scored, table, n_jobs)
            for t in range(n_rounds):
                for scores_by_round, rows in scored_chunks:
                    scores[0, :, rows] += scores_by_round[t]
                vote_result = compute_majority_vote(scores)
                np.divide(vote_result.mean_scores, next(cumulative_weights), out=vote_result.mean_scores)
                yield vote_result

    def select(self, selected_voters: np.ndarray) -> Voters:
        """Return the distinct `selected_voters`, renumbered in that order, with the default voting rule."""
        new_indices = np.full(self.n_voters, -1)
        new_indices[selected_voters] = np.arange(len(selected_voters))
        components = []
        for component in self.components:
            voter_indices = new_indices[component.voter_indices]
            selected_indices = np.flatnonzero(voter_indices >= 0)
            if len(selected_indices):
                hypotheses = (
                    component.hypotheses
                    if len(selected_indices) == len(voter_indices)
                    else component.hypotheses.select(selected_indices)
                )
                components.append(
                    WeightedHypotheses(hypotheses, voter_indices[selected_indices], component.weights[selected_indices])
                )
        return Voters(self.offsets[selected_voters], tuple(components))

    def select_voter_group(self, voter_group: int, voter_indices: np.ndarray) -> Voters:
        """Return one voter group's voters, with the voting rule that they have in the full model."""
        return replace(self.select(voter_indices), rule=self.rule.select_voter_group(voter_group))


class VoterContribution(NamedTuple):
    voters: Voters
    voter_indices: np.ndarray  # for each voter, the index of the output voter that it is added to
    mixture_weights: np.ndarray | None = None  # its weight in that output voter; None is 1


def combine_voters(contributions: Sequence[VoterContribution], n_voters: int, concatenate: bool = False) -> Voters:
    """Sum the contributions. With `concatenate`, they share a learner and voter group, and form one component."""
    offsets = np.zeros((n_voters, contributions[0].voters.n_classes))
    components = []
    for voters, voter_indices, mixture_weights in contributions:
        mixture_weights = np.ones(len(voter_indices)) if mixture_weights is None else mixture_weights
        offsets[voter_indices] += mixture_weights[:, None] * voters.offsets
        for component in voters.components:
            if mixture_weights[component.voter_indices].any():
                weights = mixture_weights[component.voter_indices] * component.weights
                components.append(
                    WeightedHypotheses(component.hypotheses, voter_indices[component.voter_indices], weights)
                )
    return Voters(
        offsets, (WeightedHypotheses.concatenate(components),) if concatenate and components else tuple(components)
    )
