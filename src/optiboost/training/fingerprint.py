"""Fingerprints of the data and settings, so that a warm start never mixes voters from different fits.

The checksum detects accidental changes at a few gigabytes per second. It is not cryptographic. Fingerprints are stored
in model files, so the names that they include are written explicitly and must not change. A learner is described by its
class name and parameters.
"""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from optiboost.boosting.config import BoostingConfig
from optiboost.boosting.rules import AdaBoostRule, StarRule, StepRule
from optiboost.model.ensemble import Ensemble
from optiboost.sampling.order import RowOrder
from optiboost.sampling.plans import (
    AllSubSamples,
    BalancedSubSamples,
    Bootstraps,
    FullSample,
    RandomSubSamples,
    SamplingPlan,
)
from optiboost.training.job import TrainingJob
from optiboost.training.weighting import DEFAULT_SAMPLE_WEIGHT_CAP

_PLAIN_TYPES = Real | str | np.bool_ | np.ndarray | None
_STORED_PLAN_NAMES = {
    FullSample: "Whole",
    AllSubSamples: "AllSubSamples",
    RandomSubSamples: "DrawnSubSamples",
    BalancedSubSamples: "BalancedSubSamples",
    Bootstraps: "Bootstraps",
}


def _compute_checksum(buffers: Iterable[Any]) -> str:
    checksum = 0
    for buffer in buffers:
        contiguous: Any = np.ascontiguousarray(buffer) if isinstance(buffer, np.ndarray) else buffer
        checksum = zlib.crc32(contiguous, checksum)
    return f"{checksum:08x}"


def _to_canonical_form(value: Any) -> Any:
    """Convert `value` to nested lists whose `repr` is the same for equal settings, in any process."""
    if isinstance(value, np.ndarray):
        return (
            [value.shape, _compute_checksum([value])]
            if value.dtype.kind in "biuf"
            else _to_canonical_form(value.tolist())
        )
    if isinstance(value, Real | np.bool_):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, str | None):
        return value and str(value)
    if isinstance(value, Mapping):
        return sorted(([str(name), _to_canonical_form(entry)] for name, entry in value.items()), key=repr)
    if isinstance(value, list | tuple):
        return [_to_canonical_form(entry) for entry in value]
    if hasattr(value, "__qualname__"):  # a function or a class
        return value.__qualname__
    if hasattr(value, "get_params"):
        settings = value.get_params(deep=False)
    elif is_dataclass(value):
        settings = {entry.name: getattr(value, entry.name) for entry in fields(value)}
    else:  # Any other object may contain reference cycles, so only its plain attributes are used.
        attributes = getattr(value, "__dict__", {})
        settings = {name: entry for name, entry in attributes.items() if isinstance(entry, _PLAIN_TYPES)}
    return [type(value).__name__, _to_canonical_form(settings)]


def _describe_rule(rule: StepRule) -> list[Any]:
    if isinstance(rule, StarRule):
        return ["StarRule", {"nu": rule.nu, "scale": rule.scale}]
    assert isinstance(rule, AdaBoostRule)
    return ["AdaBoostRule", {"scale": rule.scale}]


def _describe_config(config: BoostingConfig) -> list[Any]:
    settings = {
        "learner": config.learner,
        "n_rounds": config.n_rounds,
        "rule": _describe_rule(config.rule),
        "gamma": config.gamma,
        "weight_cap": config.weight_cap,
        "min_error": config.min_error,
        "pairs": config.pairs,
        "long_steps_on_pairs": config.long_steps_on_pairs,
        "keeps_class_weights": config.stores_class_weights,
    }
    return ["BoostingConfig", settings]


def _iter_data_buffers(job: TrainingJob, row_order: RowOrder, hashes: np.ndarray) -> Iterator[Any]:
    table = job.table
    yield repr([table.values.shape, job.class_names.tolist()]).encode()
    yield from (table.categorical_mask, job.labels)
    yield from (array for array in (job.weighting.sample_weight, row_order.group_ids) if array is not None)
    yield hashes


def compute_fingerprint(job: TrainingJob, row_order: RowOrder, hashes: np.ndarray) -> str:
    """Return checksums of the data, from the row `hashes`, and of all settings except the seed and `n_voters`."""
    plan = {"n_rows": job.plan.n_rows}
    if isinstance(job.plan, Bootstraps):
        plan["n_draws"] = job.plan.n_draws
    settings = [
        _STORED_PLAN_NAMES[type(job.plan)],
        plan,
        row_order.seed is None,
        job.weighting.class_weight,
        [_describe_config(config) for config in job.configs],
    ]
    if job.weighting.sample_weight_cap != DEFAULT_SAMPLE_WEIGHT_CAP:
        settings.append(job.weighting.sample_weight_cap)
    data_checksum = _compute_checksum(_iter_data_buffers(job, row_order, hashes))
    settings_checksum = _compute_checksum([repr(_to_canonical_form(settings)).encode()])
    return f"{data_checksum}-{settings_checksum}"


def check_warm_start(previous_ensemble: Ensemble, plan: SamplingPlan, current: str | None) -> None:
    """Raise `ValueError` unless a job with `plan` and the fingerprint `current` extends `previous_ensemble`."""
    assert current is not None
    previous = previous_ensemble.fingerprint
    remedy = "Set warm_start=False to train a new model."
    if previous is None:
        raise ValueError(
            f"warm_start cannot add voters to a model that was compressed or trained on partitions. {remedy}"
        )
    if previous.partition("-")[0] != current.partition("-")[0]:
        raise ValueError(
            "warm_start needs the data that the model was fitted on, in the same order, but X, y, "
            f"sample_weight, groups or the columns' types differ. {remedy}"
        )
    if previous != current:
        raise ValueError(
            "warm_start can only raise n_voters to a larger number, but other settings that affect the voters "
            f"have changed since the last fit, or optiboost's version has. {remedy}"
        )
    if plan.n_voters < previous_ensemble.plan.n_voters:
        raise ValueError(
            f"warm_start can only add voters, but the model has {previous_ensemble.plan.n_voters} and n_voters "
            f"asks for {plan.n_voters}."
        )
