"""The paper's rates, lower bound and lemmas as functions. `docs/paper.md` maps each statement to its code."""

from optiboost.theory.adversary import Adversary, adversarial_instance, rows_leaving_unseen
from optiboost.theory.hard_instances import (
    capacity_bound,
    draw_concept,
    error_floor,
    hard_distribution,
    hard_instance,
    learnable_prefixes,
)
from optiboost.theory.instances import Instance
from optiboost.theory.margins import BestMargin, all_stumps, best_margin
from optiboost.theory.rates import (
    adaboost_sample_size,
    n_sub_samples,
    optimal_error,
    optimal_sample_size,
    rounds_needed,
    voters_needed,
)
from optiboost.theory.sparse_voters import (
    deviation_bound,
    draw_sparse_voters,
    error_bound,
    same_sign_bound,
    small_value_bound,
    sparse_loss,
    sparse_voter_law,
)

__all__ = [
    "Adversary",
    "BestMargin",
    "Instance",
    "adaboost_sample_size",
    "adversarial_instance",
    "all_stumps",
    "best_margin",
    "capacity_bound",
    "deviation_bound",
    "draw_concept",
    "draw_sparse_voters",
    "error_bound",
    "error_floor",
    "hard_distribution",
    "hard_instance",
    "learnable_prefixes",
    "n_sub_samples",
    "optimal_error",
    "optimal_sample_size",
    "rounds_needed",
    "rows_leaving_unseen",
    "same_sign_bound",
    "small_value_bound",
    "sparse_loss",
    "sparse_voter_law",
    "voters_needed",
]
