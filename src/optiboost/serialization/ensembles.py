"""Serialization of an ensemble: its voters, sampling plan and voting rule."""

from typing import Any

import numpy as np

from optiboost.data.encoding import Encoder
from optiboost.learners.registry import get_hypotheses_class, get_hypotheses_type_name
from optiboost.learners.toolkit.arrays import (
    ArrayReader,
    ArrayWriter,
    check_condition,
    validate_float,
    validate_integer,
)
from optiboost.model.calibration import Calibration
from optiboost.model.ensemble import STOP_REASONS, BoostedLearner, BoostingHistory, Ensemble
from optiboost.model.vote import VotingRule
from optiboost.model.voters import Voters, WeightedHypotheses
from optiboost.sampling.order import RowOrder
from optiboost.sampling.plans import PLANS_BY_TYPE_NAME, Bootstraps, SamplingPlan, SubSamples
from optiboost.sampling.recursion import compute_recursion_depth


def write_ensemble(ensemble: Ensemble, writer: ArrayWriter) -> dict[str, Any]:
    calibrations = [_write_calibration(calibration) for calibration in ensemble.voting_rule.calibrations]
    return {
        "plan": _write_plan(ensemble.plan),
        "row_order": _write_row_order(ensemble.row_order, writer),
        "calibration": _write_calibration(ensemble.calibration),
        "vote": {"by_group": ensemble.voting_rule.by_voter_group, "calibrations": calibrations},
        "fingerprint": ensemble.fingerprint,
        "families": [
            {"shares": writer.add(mixture_weights)} | _write_learner(learner, writer)
            for mixture_weights, learner in zip(ensemble.mixture_weights, ensemble.boosted_learners, strict=True)
        ],
    }


def read_ensemble(entry: dict[str, Any], reader: ArrayReader, encoder: Encoder, n_classes: int) -> Ensemble:
    plan = _read_plan(entry["plan"])
    learners = tuple(
        _read_learner(learner_entry, reader, encoder, plan.n_voters, n_classes) for learner_entry in entry["families"]
    )
    mixture_weights = np.array(
        [
            reader.read_array(learner_entry, "shares", np.float64, (plan.n_voters,), 0, 1)
            for learner_entry in entry["families"]
        ]
    )
    check_condition(
        len(learners) and np.abs(mixture_weights.sum(axis=0) - 1).max() < 1e-9, "the mixture weights do not sum to 1"
    )
    for learner, learner_weights in zip(learners, mixture_weights, strict=True):
        check_condition(
            not learner_weights.any() or len(learner.histories) == plan.n_voters, "a voter has no boosting history"
        )
    n_voter_groups = len(plan.get_voter_groups())
    return Ensemble(
        boosted_learners=learners,
        mixture_weights=mixture_weights,
        plan=plan,
        row_order=_read_row_order(entry["row_order"], reader),
        calibration=_read_calibration(entry["calibration"], n_classes),
        voting_rule=_read_voting_rule(entry["vote"], n_voter_groups, n_classes),
        fingerprint=None if entry["fingerprint"] is None else str(entry["fingerprint"]),
    )


def _write_plan(plan: SamplingPlan) -> dict[str, Any]:
    entry = {"kind": plan.type_name, "n_rows": int(plan.n_rows), "n_voters": int(plan.n_voters), "seed": int(plan.seed)}
    if isinstance(plan, Bootstraps):
        entry["n_draws"] = int(plan.n_draws)
    return entry


def _read_plan(entry: dict[str, Any]) -> SamplingPlan:
    plan_class = PLANS_BY_TYPE_NAME[entry["kind"]]
    n_rows = validate_integer(entry["n_rows"], "n_rows", min_value=1)
    n_voters = validate_integer(entry["n_voters"], "n_voters", min_value=1)
    seed = validate_integer(entry["seed"], "seed")
    if plan_class is Bootstraps:
        return Bootstraps(n_rows, n_voters, seed, validate_integer(entry["n_draws"], "n_draws", min_value=1))
    plan = plan_class(n_rows, n_voters, seed)
    if isinstance(plan, SubSamples):
        check_condition(4 <= plan.n_rows < 2**31, "n_rows is out of range")
        check_condition(
            not plan.uses_all_sub_samples or plan.n_voters == 3 ** compute_recursion_depth(plan.n_rows),
            "voters are missing",
        )
    return plan


def _write_calibration(calibration: Calibration) -> dict[str, Any]:
    return {
        "linear": float(calibration.linear),
        "logarithmic": float(calibration.logarithmic),
        "intercepts": list(calibration.intercepts),
    }


def _read_calibration(entry: dict[str, Any], n_classes: int) -> Calibration:
    intercepts = tuple(validate_float(intercept, "an intercept") for intercept in entry["intercepts"])
    check_condition(len(intercepts) in (0, n_classes), "the intercepts and the classes differ in number")
    return Calibration(
        validate_float(entry["linear"], "a slope", 0), validate_float(entry["logarithmic"], "a slope", 0), intercepts
    )


def _read_voting_rule(entry: dict[str, Any], n_voter_groups: int, n_classes: int) -> VotingRule:
    calibrations = tuple(_read_calibration(calibration_entry, n_classes) for calibration_entry in entry["calibrations"])
    check_condition(len(calibrations) in (0, n_voter_groups), "the calibrations and the voter groups differ in number")
    check_condition(isinstance(entry["by_group"], bool), "by_group is neither true nor false")
    return VotingRule(entry["by_group"], calibrations)


def _write_row_order(order: RowOrder, writer: ArrayWriter) -> dict[str, Any]:
    entry = {"n_given": int(order.n_input_rows), "dropped": writer.add(order.dropped_rows), "seed": order.seed}
    if order.group_ids is not None:
        entry |= {"clusters": writer.add(order.group_ids), "of_copies": order.groups_are_inferred}
    return entry


def _read_row_order(entry: dict[str, Any], reader: ArrayReader) -> RowOrder:
    n_input_rows = validate_integer(entry["n_given"], "n_given", min_value=1)
    seed = None if entry["seed"] is None else validate_integer(entry["seed"], "seed", max_value=2**32 - 1)
    dropped = reader.read_array(entry, "dropped", np.int64, min_value=0, max_value=n_input_rows - 1)
    if "clusters" not in entry:
        return RowOrder(n_input_rows, dropped, seed)
    group_ids = reader.read_array(entry, "clusters", np.int64, (n_input_rows - len(dropped),), 0, n_input_rows - 1)
    return RowOrder(n_input_rows, dropped, seed, group_ids, bool(entry["of_copies"]))


def _write_learner(learner: BoostedLearner, writer: ArrayWriter) -> dict[str, Any]:
    histories = learner.histories
    arrays = {
        "offsets": learner.voters.offsets,
        "n_rounds": np.array([len(history.weights) for history in histories], int),
        "errors": np.concatenate([np.zeros(0), *(history.errors for history in histories)]),
        "steps": np.concatenate([np.zeros(0), *(history.weights for history in histories)]),
        "min_margins": np.array([history.min_margin for history in histories], float),
        "stop_reasons": np.array([STOP_REASONS.index(history.stop_reason) for history in histories], int),
    }
    components = [
        {"kind": get_hypotheses_type_name(component.hypotheses)}
        | component.hypotheses.to_arrays(writer)
        | {"voters": writer.add(component.voter_indices), "weights": writer.add(component.weights)}
        for component in learner.voters.components
    ]
    return {name: writer.add(array) for name, array in arrays.items()} | {"parts": components}


def _read_learner(
    entry: dict[str, Any], reader: ArrayReader, encoder: Encoder, n_voters: int, n_classes: int
) -> BoostedLearner:
    offsets = reader.read_array(entry, "offsets", np.float64, (n_voters, n_classes))
    histories = _read_histories(entry, reader)
    n_rounds = np.array([len(history.weights) for history in histories])
    components = []
    for component in entry["parts"]:
        hypotheses = get_hypotheses_class(component["kind"]).from_arrays(component, reader, encoder, n_classes)
        check_condition(len(hypotheses), "an entry of 'parts' has no hypotheses")
        voter_indices = reader.read_array(component, "voters", np.int64, (len(hypotheses),), 0, n_voters - 1)
        counts = np.bincount(voter_indices, minlength=n_voters)
        check_condition(
            len(n_rounds) == n_voters and (counts == n_rounds * (counts > 0)).all(), "hypotheses and rounds differ"
        )
        components.append(
            WeightedHypotheses(
                hypotheses, voter_indices, reader.read_array(component, "weights", np.float64, voter_indices.shape)
            )
        )
    return BoostedLearner(Voters(offsets, tuple(components)), histories)


def _read_histories(entry: dict[str, Any], reader: ArrayReader) -> tuple[BoostingHistory, ...]:
    n_rounds = reader.read_array(entry, "n_rounds", np.int32, min_value=0)
    round_offsets = [0, *n_rounds.cumsum(dtype=np.int64).tolist()]
    errors = reader.read_array(entry, "errors", np.float64, (round_offsets[-1],), -np.inf, np.inf)
    weights = reader.read_array(entry, "steps", np.float64, (round_offsets[-1],), -np.inf, np.inf)
    margins = reader.read_array(entry, "min_margins", np.float64, n_rounds.shape, -np.inf, np.inf).tolist()
    stop_reason_codes = reader.read_array(
        entry, "stop_reasons", np.int64, n_rounds.shape, 0, len(STOP_REASONS) - 1
    ).tolist()
    return tuple(
        BoostingHistory(errors[start:stop], weights[start:stop], margin, STOP_REASONS[stop_reason_code])
        for start, stop, margin, stop_reason_code in zip(
            round_offsets[:-1], round_offsets[1:], margins, stop_reason_codes, strict=True
        )
    )
