"""Aggregation of the voters' scores into one predicted class per row."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from optiboost.model.calibration import Calibration
from optiboost.model.vote_kernels import count_votes


class VoteResult(NamedTuple):
    predicted_classes: np.ndarray  # rows
    mean_scores: np.ndarray  # classes × rows: the voters' mean scores
    votes: np.ndarray  # votes × rows: the class of each vote


def compute_majority_vote(scores: np.ndarray) -> VoteResult:
    """Predict the class with the most votes. Ties are broken by the larger mean score, then by the first class."""
    n_voters, n_classes, n_rows = scores.shape
    predicted_classes = np.zeros(n_rows, np.intp)
    mean_scores = np.zeros((n_classes + 1, n_rows))
    votes = np.empty((n_voters, n_rows), np.int16)
    count_votes(scores, votes, predicted_classes, mean_scores, np.zeros(n_classes * n_rows, np.int32))
    return VoteResult(predicted_classes, mean_scores[:n_classes], votes)


def compute_margins(mean_scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each row's label score minus the largest other score. Overwrites `mean_scores` (… × classes × rows)."""
    label_index = np.s_[..., labels, np.arange(len(labels))]
    true_scores = mean_scores[label_index]
    mean_scores[label_index] = -np.inf
    return true_scores - mean_scores.max(axis=-2)


@dataclass(frozen=True)
class VotingRule:
    """Maps scores to votes. The default is the paper's rule: each voter votes for its highest-scoring class."""

    by_voter_group: bool = False  # True: each voter group casts one vote, by its voters' mean score.
    # One per voter group, or none. A vote is then for the largest calibrated probability, including class weights.
    calibrations: tuple[Calibration, ...] = ()

    def select_voter_group(self, voter_group: int) -> VotingRule:
        return replace(self, calibrations=self.calibrations[voter_group : voter_group + 1])

    def get_groups_by_vote(self, voter_groups: np.ndarray) -> np.ndarray:
        """Return the voter group of each vote."""
        return np.arange(voter_groups.max() + 1) if self.by_voter_group else voter_groups

    def compute_vote_scores(self, scores: np.ndarray, voter_groups: np.ndarray) -> np.ndarray:
        """Return the scores (votes × classes × rows) whose argmax over classes is each vote."""
        if self.by_voter_group:
            voter_counts = np.bincount(voter_groups)
            sums = np.zeros((len(voter_counts), *scores.shape[1:]))
            # BLAS rounding depends on the number of rows, which would change how ties are broken.
            for voter, voter_group in enumerate(voter_groups.tolist()):
                sums[voter_group] += scores[voter]
            scores = sums / voter_counts[:, None, None]
        if self.calibrations:
            pairs = zip(self.get_groups_by_vote(voter_groups).tolist(), scores, strict=True)
            scores = np.array(
                [self.calibrations[voter_group].compute_logits(mean_scores.T).T for voter_group, mean_scores in pairs],
                order="C",
            )
        return scores

    def compute_vote(self, scores: np.ndarray, voter_groups: np.ndarray) -> VoteResult:
        if not (self.by_voter_group or self.calibrations):
            return compute_majority_vote(scores)
        vote_result = compute_majority_vote(self.compute_vote_scores(scores, voter_groups))
        return vote_result._replace(mean_scores=scores.sum(axis=0) / len(scores))

    def predict_by_voter_group(self, scores: np.ndarray, voter_groups: np.ndarray) -> np.ndarray:
        """Return each voter group's own predicted classes (voter groups × rows)."""
        vote_scores = self.compute_vote_scores(scores, voter_groups)
        groups_by_vote = self.get_groups_by_vote(voter_groups)
        return np.array(
            [
                compute_majority_vote(vote_scores[groups_by_vote == voter_group]).predicted_classes
                for voter_group in range(groups_by_vote.max() + 1)
            ]
        )
