"""The upgrade of a model's evidence from format 2 to format 3.

Format 2 stores the out-of-bag metrics in the ensemble's entry. The command line stored its other evidence in the
metadata, which outlives compression and can be copied between models, so it is used only if it matches the model.
"""

from contextlib import suppress
from typing import Any

from optiboost.learners.toolkit.arrays import ArrayReader, check_condition, validate_float, validate_integer

_QUERIED_ROWS_REASON = "its rows were chosen for labelling, so they are no sample of the population"
_INVALIDATION_PREFIXES = (
    _QUERIED_ROWS_REASON,
    "the rows were chosen by ",
    "the rows are ordered by ",
    "the model was compressed",
)
_DROPPED_ROWS_REASON = "rows of weight zero were dropped, so the error on such rows is unknown"
# Metadata is arbitrary user data. An entry with another structure is not evidence, and stays in the metadata.
_UNRELATED_METADATA_ERRORS = (LookupError, TypeError, ValueError)


def upgrade_evidence(manifest: dict[str, Any], reader: ArrayReader) -> None:
    """Add format 3's "evidence" and "training_rows" entries to `manifest`, in place. It reads the "metadata" entry."""
    ensemble = manifest["ensemble"]
    stored_errors = ensemble.pop("evidence")
    evidence = {
        "oob_errors": _upgrade_oob_errors(stored_errors, manifest),
        "oob_score": ensemble.pop("oob_score"),
        "oob_effective_size": ensemble.pop("oob_size"),
        "baseline_error": ensemble.pop("baseline_error"),
        "disagreements": None,
        "validation": None,
        "is_suppressed": bool(ensemble.pop("withheld")),
        "is_invalidated": isinstance(stored_errors, str) and stored_errors.startswith(_INVALIDATION_PREFIXES),
        "warm_start_count": 0,
    }
    if "compression" not in manifest:
        with suppress(*_UNRELATED_METADATA_ERRORS):
            evidence["disagreements"] = _extract_disagreements(manifest, evidence)
        with suppress(*_UNRELATED_METADATA_ERRORS):
            evidence["validation"] = _extract_labelling_certificate(manifest, evidence)
    manifest["evidence"] = evidence
    manifest["training_rows"] = ensemble.pop("training_rows")


def _get_array_length(manifest: dict[str, Any], array_index: int) -> int:
    _, (length,) = manifest["arrays"][array_index]
    return length


def _upgrade_oob_errors(entry: dict[str, Any] | str, manifest: dict[str, Any]) -> dict[str, Any] | str:
    if isinstance(entry, str):
        return entry
    if _get_array_length(manifest, manifest["ensemble"]["row_order"]["dropped"]):
        return _DROPPED_ROWS_REASON
    return {
        "mean_vote_errors": entry["errors"],
        "block_sizes": entry["block_sizes"],
        "n_votes": entry["n_voters"],
        "majority_errors": entry.get("vote_errors"),
        "is_grouped": bool(entry["clustered"]),
        "prior": entry["prior"],
        "delta_fraction": 1.0,
        "group_cause": None,
        "excludes_common_rows": False,
    }


def _extract_disagreements(manifest: dict[str, Any], evidence: dict[str, Any]) -> dict[str, Any]:
    entry = manifest["metadata"]["command_line_figures"]
    n_hypotheses = sum(
        _get_array_length(manifest, component["weights"])
        for learner in manifest["ensemble"]["families"]
        for component in learner["parts"]
    )
    check_condition(entry["signature"] == [n_hypotheses, evidence["oob_score"], True], "the signature differs")
    rates = [validate_float(rate, "a disagreement rate", 0, 1) for rate in entry["disagreements"]["rates"]]
    n_voter_groups = _get_array_length(manifest, evidence["oob_errors"]["majority_errors"])
    check_condition(len(rates) == n_voter_groups, "the number of voter groups differs")
    size = validate_integer(entry["disagreements"]["size"], "size", min_value=1)
    return {"rates": rates, "size": size, "drift": None}


def _extract_labelling_certificate(manifest: dict[str, Any], evidence: dict[str, Any]) -> dict[str, Any]:
    # This entry has no signature, but the model must have been trained on queried rows, and on no more than it lists.
    entry = manifest["metadata"]["labelling"]
    last_round = entry["progress"][-1]
    check_condition(evidence["oob_errors"] == _QUERIED_ROWS_REASON, "the model was not trained on queried rows")
    check_condition(manifest["ensemble"]["row_order"]["n_given"] <= last_round["labels"], "the label count differs")
    return {
        "bound": validate_float(last_round["bound"], "bound", 0, 1),
        "delta": validate_float(entry["delta"], "delta", 0, 1),
        "basis": str(entry["basis"]),
        "population": str(entry.get("unit") or "new rows"),
    }
