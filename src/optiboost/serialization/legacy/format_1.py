"""The upgrade from model format 1 (optiboost 0.1.0) to format 2. Both formats are frozen."""

from typing import Any

import numpy as np

from optiboost.learners.toolkit.arrays import ArrayReader, validate_float, validate_integer


def upgrade_format_1(manifest: dict[str, Any], reader: ArrayReader) -> None:
    """Add the entries that format 2 introduced, with the values that reproduce 0.1.0's predictions."""
    _upgrade_columns(manifest["columns"])
    _upgrade_ensemble(manifest["ensemble"], reader)


def _upgrade_columns(columns: dict[str, Any]) -> None:
    date_types = [(column, {"kind": "date", "zoned": None}) for column in columns["dates"]]
    category_types = [
        (column, {"kind": "category", "unknown_share": 0.5, "exact": True}) for column, _ in columns["levels"]
    ]
    columns.setdefault("allow_nd", False)
    columns.update(
        types=date_types + category_types, missing=[], not_missing=[], keep_case=False, ignored=[], numbered=False
    )


def _upgrade_ensemble(ensemble: dict[str, Any], reader: ArrayReader) -> None:
    ensemble.update(
        vote={"by_group": False, "calibrations": []},
        oob_size=None,
        baseline_error=None,
        withheld=False,
        training_rows=None,
    )
    ensemble["plan"].setdefault("seed", 0)
    ensemble["calibration"]["intercepts"] = []
    if isinstance(ensemble["evidence"], dict):
        ensemble["evidence"]["clustered"] = False
    n_voters = validate_integer(ensemble["plan"]["n_voters"], "n_voters", min_value=1)
    for learner in ensemble["families"]:
        mixture_weight = validate_float(learner.pop("share"), "a mixture weight", 0, 1)
        # A view uses no memory until it is read, by which time `n_voters` is validated against the stored arrays.
        learner["shares"] = reader.add(np.broadcast_to(mixture_weight, n_voters))
