"""0.1.0's internal classes as data-only records, and their conversion to format 1 entries.

Both formats are frozen, so this module does not depend on the current classes. The names are those of 0.1.0.
"""

from collections import UserDict
from typing import Any, NoReturn

import numpy as np

from optiboost.learners.toolkit.arrays import ArrayWriter
from optiboost.serialization.archive import pack_manifest

_LEGACY_CLASS_NAMES = {
    "optiboost.calibration": ["Calibration"],
    "optiboost.certificate": ["Evidence"],
    "optiboost.encoding": ["Encoder"],
    "optiboost.ensemble": ["Ensemble", "Family", "Run"],
    "optiboost.fitted": ["Compression"],
    "optiboost.hypotheses.finite": ["FiniteHypotheses"],
    "optiboost.hypotheses.forest": ["Forest"],
    "optiboost.hypotheses.fourier": ["FourierModels", "Inputs"],
    "optiboost.learners.outside": ["Constant", "OutsideHypotheses", "Renumbered"],
    "optiboost.sampling": ["AllSubSamples", "Bootstraps", "DrawnSubSamples", "Partition", "RowOrder", "Whole"],
    "optiboost.voting": ["Committee", "Part"],
}
_PLAN_TYPES = {
    "AllSubSamples": "all_sub_samples",
    "Bootstraps": "bootstraps",
    "DrawnSubSamples": "drawn_sub_samples",
    "Partition": "partition",
    "Whole": "whole",
}
_STOP_REASONS = ("max_rounds", "margin_reached", "perfect", "no_edge")


class LegacyRecord:
    """The attributes of an object, without its behaviour."""

    def __reduce__(self) -> NoReturn:
        raise ValueError(f"it holds a {type(self).__name__} of optiboost 0.1.0 that is not part of a classifier")


class LegacyFittedRecord(UserDict[str, Any]):
    """Replaces a fitted model on unpickling, and converts its state to the stored form."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        writer = ArrayWriter(for_pickle=True)
        manifest = {
            "version": 1,
            # In format 1, OptimalBoostClassifier and AdaBoostStarClassifier are read identically.
            "class": "AdaBoostClassifier" if state["samme"] else "OptimalBoostClassifier",
            "classes": {"object": writer.add_object(state["classes"], "the labels")},
            "columns": _convert_columns(state["encoder"]),
            "ensemble": _convert_ensemble(state["ensemble"], writer),
        }
        if state["compression"] is not None:
            manifest["compression"] = vars(state["compression"])
        self.data = dict(pack_manifest(manifest, writer, state["metadata"]))

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return dict, (self.data,)


LEGACY_RECORD_CLASSES: dict[tuple[str, str], type] = {
    (module, name): type(name, (LegacyRecord,), {}) for module, names in _LEGACY_CLASS_NAMES.items() for name in names
}
LEGACY_RECORD_CLASSES["optiboost.fitted", "Fitted"] = LegacyFittedRecord


def _add_attributes(record: Any, writer: ArrayWriter, *names: str) -> dict[str, Any]:
    return {name: writer.add(getattr(record, name)) for name in names}


def _convert_columns(encoder: Any) -> dict[str, Any]:
    return {
        "count": int(encoder.n_columns),
        "names": encoder.names,
        "dates": encoder.dates,
        "levels": list(encoder.levels.items()),
        "allow_nd": encoder.allow_nd,
    }


def _convert_ensemble(ensemble: Any, writer: ArrayWriter) -> dict[str, Any]:
    order = ensemble.row_order
    return {
        "plan": _convert_plan(ensemble.plan),
        "row_order": {"n_given": int(order.n_given), "dropped": writer.add(order.dropped), "seed": order.seed},
        "calibration": {name: float(slope) for name, slope in vars(ensemble.calibration).items()},
        "evidence": _convert_evidence(ensemble.evidence, writer),
        "oob_score": ensemble.oob_score,
        "fingerprint": ensemble.fingerprint,
        "families": [
            _convert_family(family, mixture_weight, writer)
            for family, mixture_weight in zip(ensemble.families, ensemble.shares, strict=True)
        ],
    }


def _convert_plan(plan: Any) -> dict[str, Any]:
    names = [name for name in ("n_rows", "n_voters", "seed", "n_draws") if hasattr(plan, name)]
    return {"kind": _PLAN_TYPES[type(plan).__name__]} | {name: int(getattr(plan, name)) for name in names}


def _convert_evidence(evidence: Any, writer: ArrayWriter) -> dict[str, Any] | str:
    if isinstance(evidence, str):
        return evidence
    return _add_attributes(evidence, writer, "errors", "block_sizes", "n_voters") | {"prior": float(evidence.prior)}


def _convert_family(family: Any, mixture_weight: float, writer: ArrayWriter) -> dict[str, Any]:
    runs = family.runs
    parts = [
        _convert_hypotheses(part.hypotheses, writer) | _add_attributes(part, writer, "voters", "weights")
        for part in family.committee.parts
    ]
    return {
        "share": float(mixture_weight),
        "offsets": writer.add(family.committee.offsets),
        "n_rounds": writer.add(np.array([len(run.weights) for run in runs], int)),
        "errors": writer.add(np.concatenate([np.zeros(0), *(run.errors for run in runs)])),
        "steps": writer.add(np.concatenate([np.zeros(0), *(run.weights for run in runs)])),
        "min_margins": writer.add(np.array([run.min_margin for run in runs], float)),
        "stop_reasons": writer.add(np.array([_STOP_REASONS.index(run.stop_reason) for run in runs], int)),
        "parts": parts,
    }


def _convert_hypotheses(hypotheses: Any, writer: ArrayWriter) -> dict[str, Any]:
    converters = {
        "Forest": _convert_forest,
        "FourierModels": _convert_fourier_models,
        "FiniteHypotheses": _convert_finite_hypotheses,
        "OutsideHypotheses": _convert_custom_hypotheses,
    }
    return converters[type(hypotheses).__name__](hypotheses, writer)


def _convert_forest(forest: Any, writer: ArrayWriter) -> dict[str, Any]:
    is_split = forest.feature >= 0
    return {
        "kind": "trees",
        **_add_attributes(forest, writer, "sizes", "feature", "label", "n_rows", "class_weights", "members"),
        **_add_attributes(forest, writer, "threshold", "gain"),  # 0.1.0 pickled these for split nodes only.
        **{name: writer.add(getattr(forest, name)[is_split]) for name in ("missing_right", "left", "set_size")},
    }


def _convert_fourier_models(models: Any, writer: ArrayWriter) -> dict[str, Any]:
    return {
        "kind": "fourier",
        **_add_attributes(models.inputs, writer, "feature", "level", "mean", "scale"),
        **_add_attributes(models, writer, "frequencies", "classes", "coefficients", "intercepts"),
    }


def _convert_finite_hypotheses(hypotheses: Any, writer: ArrayWriter) -> dict[str, Any]:
    return {
        "kind": "finite",
        "positive": writer.add_shared(hypotheses.positive),
        "chosen": writer.add(hypotheses.chosen),
    }


def _convert_custom_hypotheses(hypotheses: Any, writer: ArrayWriter) -> dict[str, Any]:
    # The attributes of a Constant and of a Renumbered are the keys that the format uses.
    models = [vars(model) if isinstance(model, LegacyRecord) else {"model": model} for model in hypotheses.models]
    return {
        "kind": "custom",
        "models": writer.add_object(models, "the hypotheses"),
        "names": writer.add_object(hypotheses.names, "the labels"),
        "classes": writer.add(hypotheses.classes),
    }
