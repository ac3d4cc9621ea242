"""Serialization of a model's evidence."""

from typing import Any

import numpy as np

from optiboost.bounds.certificate import Certificate
from optiboost.bounds.error_bounds import Disagreements, OutOfBagErrors, ValidationCounts, ValidationEvidence
from optiboost.bounds.evidence import Evidence
from optiboost.learners.toolkit.arrays import (
    ArrayReader,
    ArrayWriter,
    check_condition,
    validate_float,
    validate_integer,
)

_MAX_RATE = 1 + 1e-9


def write_evidence(evidence: Evidence, writer: ArrayWriter) -> dict[str, Any]:
    return {
        "oob_errors": _write_oob_errors(evidence.oob_errors, writer),
        "oob_score": evidence.oob_score,
        "oob_effective_size": evidence.oob_effective_size,
        "baseline_error": evidence.baseline_error,
        "disagreements": _write_disagreements(evidence.disagreements),
        "validation": _write_validation(evidence.validation),
        "is_suppressed": evidence.is_suppressed,
        "is_invalidated": evidence.is_invalidated,
        "warm_start_count": evidence.warm_start_count,
    }


def read_evidence(entry: dict[str, Any], reader: ArrayReader, n_voter_groups: int) -> Evidence:
    def read_optional_float(key: str, *limits: float) -> float | None:
        return None if entry[key] is None else validate_float(entry[key], key, *limits)

    evidence = Evidence(
        oob_errors=_read_oob_errors(entry["oob_errors"], reader, n_voter_groups),
        oob_score=read_optional_float("oob_score", 0, _MAX_RATE),
        oob_effective_size=read_optional_float("oob_effective_size", 0.5),
        baseline_error=read_optional_float("baseline_error", 0, 1),
        validation=_read_validation(entry["validation"]),
        is_suppressed=bool(entry["is_suppressed"]),
        is_invalidated=bool(entry["is_invalidated"]),
        warm_start_count=validate_integer(entry["warm_start_count"], "warm_start_count"),
    )
    return evidence.with_disagreements(_read_disagreements(entry["disagreements"], n_voter_groups))


def _write_oob_errors(oob_errors: OutOfBagErrors | str, writer: ArrayWriter) -> dict[str, Any] | str:
    if isinstance(oob_errors, str):
        return oob_errors
    return {
        "mean_vote_errors": writer.add(oob_errors.mean_vote_errors),
        "block_sizes": writer.add(oob_errors.block_sizes),
        "n_votes": writer.add(oob_errors.n_votes),
        "majority_errors": None if oob_errors.majority_errors is None else writer.add(oob_errors.majority_errors),
        "is_grouped": oob_errors.is_grouped,
        "prior": float(oob_errors.prior),
        "delta_fraction": float(oob_errors.delta_fraction),
        "group_cause": oob_errors.group_cause,
        "excludes_common_rows": oob_errors.excludes_common_rows,
    }


def _read_oob_errors(entry: dict[str, Any] | str, reader: ArrayReader, n_voter_groups: int) -> OutOfBagErrors | str:
    if isinstance(entry, str):
        return entry

    def read_rates(key: str) -> tuple[float, ...]:
        return tuple(reader.read_array(entry, key, np.float64, (n_voter_groups,), 0, _MAX_RATE).tolist())

    def read_counts(key: str) -> tuple[int, ...]:
        return tuple(reader.read_array(entry, key, np.int64, (n_voter_groups,), 1).tolist())

    return OutOfBagErrors(
        mean_vote_errors=read_rates("mean_vote_errors"),
        block_sizes=read_counts("block_sizes"),
        n_votes=read_counts("n_votes"),
        majority_errors=None if entry["majority_errors"] is None else read_rates("majority_errors"),
        is_grouped=bool(entry["is_grouped"]),
        prior=validate_float(entry["prior"], "the mixture's prior", 1e-300, 1),
        delta_fraction=validate_float(entry["delta_fraction"], "delta_fraction", 1e-300, 1),
        group_cause=None if entry["group_cause"] is None else str(entry["group_cause"]),
        excludes_common_rows=bool(entry["excludes_common_rows"]),
    )


def _write_disagreements(disagreements: Disagreements | None) -> dict[str, Any] | None:
    if disagreements is None:
        return None
    return {"rates": list(disagreements.rates), "size": int(disagreements.size), "drift": disagreements.drift}


def _read_disagreements(entry: dict[str, Any] | None, n_voter_groups: int) -> Disagreements | None:
    if entry is None:
        return None
    rates = tuple(validate_float(rate, "a disagreement rate", 0, _MAX_RATE) for rate in entry["rates"])
    check_condition(len(rates) == n_voter_groups, "the disagreement rates and the voter groups differ in number")
    size = validate_integer(entry["size"], "the number of unlabelled rows", min_value=1)
    return Disagreements(rates, size, None if entry["drift"] is None else str(entry["drift"]))


def _write_validation(validation: ValidationEvidence | Certificate | None) -> dict[str, Any] | None:
    if validation is None:
        return None
    if isinstance(validation, Certificate):
        return validation.to_dict()
    return {
        "counts": [_write_validation_counts(counts) for counts in validation.counts],
        "delta_fraction": float(validation.delta_fraction),
        "n_validation_rows": int(validation.n_validation_rows),
        "is_grouped": bool(validation.is_grouped),
    }


def _read_validation(entry: dict[str, Any] | None) -> ValidationEvidence | Certificate | None:
    if entry is None:
        return None
    if "bound" in entry:
        bound, delta = (validate_float(entry[key], key, 0, 1) for key in ("bound", "delta"))
        return Certificate(bound, delta, str(entry["basis"]), str(entry["population"]))
    n_rows = validate_integer(entry["n_validation_rows"], "n_validation_rows")
    counts = tuple(_read_validation_counts(counts_entry, n_rows) for counts_entry in entry["counts"])
    check_condition(counts, "the validation evidence has no counts")
    delta_fraction = validate_float(entry["delta_fraction"], "delta_fraction", 0, 1)
    return ValidationEvidence(counts, delta_fraction, n_rows, bool(entry["is_grouped"]))


def _write_validation_counts(counts: ValidationCounts) -> dict[str, Any]:
    return {
        "n_validation": int(counts.n_validation),
        "n_misclassified": int(counts.n_misclassified),
        "n_unlabelled": int(counts.n_unlabelled),
        "n_compared": None if counts.n_compared is None else int(counts.n_compared),
        "n_disagreements": int(counts.n_disagreements),
        "exclusion_reason": counts.exclusion_reason,
    }


def _read_validation_counts(entry: dict[str, Any], n_rows: int) -> ValidationCounts:
    def read_count(key: str, max_value: int = 2**63 - 1) -> int:
        return validate_integer(entry[key], key, max_value=max_value)

    n_validation = read_count("n_validation", n_rows)
    n_misclassified = read_count("n_misclassified", n_validation)
    return ValidationCounts(
        n_validation=n_validation,
        n_misclassified=n_misclassified,
        n_unlabelled=read_count("n_unlabelled", n_validation - n_misclassified),
        n_compared=None if entry["n_compared"] is None else read_count("n_compared"),
        n_disagreements=read_count("n_disagreements"),
        exclusion_reason=None if entry["exclusion_reason"] is None else str(entry["exclusion_reason"]),
    )
