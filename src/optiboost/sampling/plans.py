"""Sampling plans, which assign sampling units to voters. A unit is a shuffled row, or a group of related rows.

Voters are partitioned into voter groups. Preprocessing that a voter group shares, such as binning, is fitted on its
training rows, and nothing in a voter group depends on its out-of-bag block.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from optiboost.sampling.recursion import compute_recursion_depth, get_sub_sample, split_quarters


@dataclass(frozen=True)
class VoterGroup:
    voters: np.ndarray
    training_ranges: tuple[range, ...]  # the union of its voters' training units
    tuning_range: range  # units for choosing the mixture weights, each scored by the voters that do not train on it
    oob_range: range  # units for evaluation, scored in the same way


@dataclass(frozen=True)
class SamplingPlan(ABC):
    """The parameters that determine every voter's units. Draws use `RandomState`, whose stream is version-stable."""

    n_rows: int  # the number of sampling units
    n_voters: int
    seed: int = 0

    type_name: ClassVar[str]  # the identifier of the class in a model file
    supports_warm_start: ClassVar[bool] = True  # Whether adding voters leaves the units of the existing ones unchanged.
    uses_all_sub_samples: ClassVar[bool] = False

    @abstractmethod
    def get_voter_groups(self) -> list[VoterGroup]: ...

    @abstractmethod
    def get_voter_units(self, voter: int) -> np.ndarray:
        """Return the unit indices of `voter` in ascending order, each repeated as often as it was drawn."""

    @abstractmethod
    def count_occurrences(self, voters: np.ndarray, unit_indices: np.ndarray) -> np.ndarray:
        """Return how often each voter drew each unit, as a uint8 array of voters × units."""

    def get_voter_group_indices(self) -> np.ndarray:
        """Return the index of each voter's voter group."""
        voter_group_indices = np.zeros(self.n_voters, np.intp)
        for index, voter_group in enumerate(self.get_voter_groups()):
            voter_group_indices[voter_group.voters] = index
        return voter_group_indices

    def count_max_training_units(self) -> int:
        """Return the maximum number of training units of a voter group."""
        return self.n_rows

    def get_shared_range(self) -> range:
        """Return the units that no certificate depends on. Settings shared by all voter groups may depend on them."""
        return range(self.n_rows)

    def get_no_certificate_reason(self) -> str | None:
        return (
            "a single voter trains on every row, so none is out-of-bag"
            if self.count_max_training_units() == self.n_rows
            else None
        )


class FullSample(SamplingPlan):
    """A single voter that trains on every row."""

    type_name = "whole"

    def get_voter_groups(self) -> list[VoterGroup]:
        return [VoterGroup(np.arange(1), (range(self.n_rows),), tuning_range=range(0), oob_range=range(0))]

    def get_voter_units(self, voter: int) -> np.ndarray:
        return np.arange(self.n_rows)

    def count_occurrences(self, voters: np.ndarray, unit_indices: np.ndarray) -> np.ndarray:
        return np.ones((len(voters), len(unit_indices)), np.uint8)


class SubSamples(SamplingPlan):
    """Sub-samples of Algorithm 1, for four or more rows. The top level of the recursion defines three voter groups."""

    @abstractmethod
    def get_sub_sample_indices(self, voters: np.ndarray) -> np.ndarray:
        """Return the sub-sample index of each of `voters`."""

    def get_voter_groups(self) -> list[VoterGroup]:
        sub_sample_indices = self.get_sub_sample_indices(np.arange(self.n_voters))
        # Adjacent voters in this order share nearly all rows.
        sorted_voters = np.argsort(sub_sample_indices, kind="stable")
        top_digits = sub_sample_indices[sorted_voters] // 3 ** (compute_recursion_depth(self.n_rows) - 1)
        first_block, quarters = split_quarters(self.n_rows)
        voter_groups = []
        for digit, quarter in enumerate(quarters):
            training_ranges = (range(quarter.start), range(quarter.stop, self.n_rows))
            voter_groups.append(
                VoterGroup(
                    sorted_voters[top_digits == digit], training_ranges, tuning_range=first_block, oob_range=quarter
                )
            )
        return [voter_group for voter_group in voter_groups if len(voter_group.voters)]

    def get_voter_units(self, voter: int) -> np.ndarray:
        (counts,) = self.count_occurrences(np.array([voter]), np.arange(self.n_rows))
        return np.flatnonzero(counts)

    def count_occurrences(self, voters: np.ndarray, unit_indices: np.ndarray) -> np.ndarray:
        counts = np.empty((len(voters), len(unit_indices)), np.uint8)
        for index, sub_sample_index in enumerate(self.get_sub_sample_indices(voters).tolist()):
            membership_mask = np.zeros(self.n_rows, np.uint8)
            for block in get_sub_sample(self.n_rows, sub_sample_index):
                membership_mask[block.start : block.stop] = 1
            counts[index] = membership_mask.take(unit_indices)
        return counts

    def count_max_training_units(self) -> int:
        return self.n_rows - self.n_rows // 4

    def get_shared_range(self) -> range:
        return split_quarters(self.n_rows)[0]

    def _draw_digits(self, n_draws: int) -> np.ndarray:
        shape = (n_draws, compute_recursion_depth(self.n_rows))
        return np.random.RandomState([self.seed, 1]).randint(3, size=shape, dtype=np.int64)


def _decode_base3(digits: np.ndarray) -> np.ndarray:
    return digits % 3 @ 3 ** np.arange(digits.shape[1])[::-1]


class AllSubSamples(SubSamples):
    """Every sub-sample, as in Algorithm 2."""

    type_name = "all_sub_samples"
    uses_all_sub_samples = True

    def get_sub_sample_indices(self, voters: np.ndarray) -> np.ndarray:
        return voters


class RandomSubSamples(SubSamples):
    """Triples of voters with random digits plus 0, 1 and 2 (mod 3), so that a triple has every row at least twice."""

    type_name = "drawn_sub_samples"

    def get_sub_sample_indices(self, voters: np.ndarray) -> np.ndarray:
        digits = self._draw_digits(voters.max() // 3 + 1)
        return _decode_base3(digits[voters // 3] + voters[:, None])


class BalancedSubSamples(SubSamples):
    """Triples drawn three at a time, so that the three voters of a voter group exclude different rows.

    Together they exclude nearly all of A0, which maximises the rows available for choosing the mixture weights.
    """

    type_name = "balanced_sub_samples"

    def get_sub_sample_indices(self, voters: np.ndarray) -> np.ndarray:
        digits = self._draw_digits(voters.max() // 9 + 1)[voters // 9] + voters[:, None]
        digits[:, 1:] += voters[:, None] // 3
        return _decode_base3(digits)


class Partition(SamplingPlan):
    """Disjoint partitions whose sizes differ by at most 1. Voter i is evaluated on i + 1 and tuned on i + 2."""

    type_name = "partition"
    supports_warm_start = False

    def get_partition_range(self, voter: int) -> range:
        voter %= self.n_voters
        return range(voter * self.n_rows // self.n_voters, (voter + 1) * self.n_rows // self.n_voters)

    def get_voter_groups(self) -> list[VoterGroup]:
        return [
            VoterGroup(
                np.array([voter]),
                (self.get_partition_range(voter),),
                tuning_range=self.get_partition_range(voter + 2) if self.n_voters > 2 else range(0),
                oob_range=self.get_partition_range(voter + 1) if self.n_voters > 1 else range(0),
            )
            for voter in range(self.n_voters)
        ]

    def get_voter_units(self, voter: int) -> np.ndarray:
        partition = self.get_partition_range(voter)
        return np.arange(partition.start, partition.stop)

    def count_occurrences(self, voters: np.ndarray, unit_indices: np.ndarray) -> np.ndarray:
        partitions = map(self.get_partition_range, voters.tolist())
        return np.array(
            [(unit_indices >= partition.start) & (unit_indices < partition.stop) for partition in partitions], np.uint8
        )

    def count_max_training_units(self) -> int:
        return -(-self.n_rows // self.n_voters)

    def get_shared_range(self) -> range:
        return range(self.n_rows if self.n_voters == 1 else 0)


@dataclass(frozen=True)
class Bootstraps(SamplingPlan):
    """Draws with replacement, in a single voter group. Each row is scored by the voters that did not draw it."""

    n_draws: int = 1

    type_name = "bootstraps"

    def get_voter_groups(self) -> list[VoterGroup]:
        all_units = range(self.n_rows)
        return [VoterGroup(np.arange(self.n_voters), (all_units,), tuning_range=all_units, oob_range=all_units)]

    def _draw_units(self, voter: int) -> np.ndarray:
        return np.random.RandomState([self.seed, 2, voter]).randint(self.n_rows, size=self.n_draws, dtype=np.int64)

    def get_voter_units(self, voter: int) -> np.ndarray:
        return np.sort(self._draw_units(voter))

    def count_occurrences(self, voters: np.ndarray, unit_indices: np.ndarray) -> np.ndarray:
        counts = [np.bincount(self._draw_units(voter), minlength=self.n_rows)[unit_indices] for voter in voters]
        return np.array(counts, np.uint8)

    def get_no_certificate_reason(self) -> str | None:
        return "bootstraps share their bins, and have no common out-of-bag block"


PLANS_BY_TYPE_NAME: dict[str, type[SamplingPlan]] = {
    FullSample.type_name: FullSample,
    AllSubSamples.type_name: AllSubSamples,
    RandomSubSamples.type_name: RandomSubSamples,
    BalancedSubSamples.type_name: BalancedSubSamples,
    Partition.type_name: Partition,
    Bootstraps.type_name: Bootstraps,
}
