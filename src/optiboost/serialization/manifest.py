"""Writing and reading a model file."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from optiboost.learners.toolkit.arrays import (
    ArrayReader,
    ArrayWriter,
    check_condition,
    validate_float,
    validate_integer,
)
from optiboost.model.ensemble import apply_samme_settings
from optiboost.model.fitted import CompressionReport, FittedModel
from optiboost.runtime import limits
from optiboost.serialization.archive import open_archive, write_archive
from optiboost.serialization.columns import read_columns, write_columns
from optiboost.serialization.ensembles import read_ensemble, write_ensemble
from optiboost.serialization.evidence import read_evidence, write_evidence
from optiboost.serialization.legacy.upgrade import upgrade_manifest
from optiboost.serialization.row_summaries import read_row_summaries, write_row_summaries
from optiboost.serialization.values import decode_parameters, decode_value, encode_parameters, encode_value
from optiboost.serialization.versions import MODEL_FORMAT

SAVED_CLASSES = ("OptimalBoostClassifier", "AdaBoostStarClassifier", "AdaBoostClassifier")

# The exceptions that zipfile, json and NumPy raise on corrupt bytes, or that a malformed manifest causes.


@dataclass(frozen=True)
class SavedModel:
    """The contents of a model file.

    Attributes
    ----------
    class_name : str
        One of `SAVED_CLASSES`.
    parameters : dict
        The arguments of that class.
    fitted : FittedModel
    """

    class_name: str
    parameters: dict[str, Any]
    fitted: FittedModel


def write_model(path: str | os.PathLike[str], saved_model: SavedModel) -> None:
    """Write a model file. Nothing is written if the model contains an object that requires pickle."""
    writer = ArrayWriter()
    manifest = {
        "class": saved_model.class_name,
        "parameters": encode_parameters(saved_model.parameters, writer),
        "metadata": saved_model.fitted.metadata,
        "classes": encode_value(saved_model.fitted.classes, writer),
        **serialize_fitted_model(saved_model.fitted, writer),
    }
    write_archive(path, manifest, writer)


def read_fitted_model(path: str | os.PathLike[str], text_model: str | os.PathLike[str] | None = None) -> FittedModel:
    """Read the fitted model without its estimator and parameters, which need scikit-learn."""
    with _open_model_file(path) as (manifest, reader):
        fitted = _attach_metadata(deserialize_fitted_model(manifest, reader), manifest)
    _load_text_model(fitted, text_model)
    return fitted


def read_model[Estimator](
    path: str | os.PathLike[str],
    build_estimator: Callable[[SavedModel], Estimator],
    text_model: str | os.PathLike[str] | None = None,
) -> Estimator:
    """Read the estimator. Exceptions from `build_estimator` are also reported as a corrupt file."""
    with _open_model_file(path) as (manifest, reader):
        fitted = _attach_metadata(deserialize_fitted_model(manifest, reader), manifest)
        parameters = decode_parameters(manifest["parameters"], reader)
        estimator = build_estimator(SavedModel(manifest["class"], parameters, fitted))
    _load_text_model(fitted, text_model)
    return estimator


def serialize_fitted_model(fitted: FittedModel, writer: ArrayWriter) -> dict[str, Any]:
    """Return the manifest entries that are common to model files and pickles."""
    entries = {
        "columns": write_columns(fitted.encoder, writer),
        "ensemble": write_ensemble(fitted.ensemble, writer),
        "evidence": write_evidence(fitted.evidence, writer),
        **write_row_summaries(fitted, writer),
    }
    if fitted.compression is not None:
        entries["compression"] = _write_compression(fitted.compression)
    return entries


def deserialize_fitted_model(manifest: dict[str, Any], reader: ArrayReader) -> FittedModel:
    """Build the model that `manifest` describes, without its metadata."""
    check_condition(manifest["class"] in SAVED_CLASSES, "the estimator's class is unknown")
    encoder = read_columns(manifest["columns"], reader)
    classes = _read_classes(manifest["classes"], reader)
    n_scores = max(2, len(classes))  # A single-class model has two scores.
    ensemble = read_ensemble(manifest["ensemble"], reader, encoder, n_scores)
    compression = _read_compression(manifest["compression"]) if "compression" in manifest else None
    if manifest["class"] == "AdaBoostClassifier":
        ensemble = apply_samme_settings(ensemble)
    evidence = read_evidence(manifest["evidence"], reader, len(ensemble.plan.get_voter_groups()))
    row_summaries = read_row_summaries(manifest, reader, encoder)
    return FittedModel(encoder, classes, ensemble, evidence, compression=compression, **row_summaries)


@contextmanager
def _open_model_file(path: str | os.PathLike[str]) -> Iterator[tuple[dict[str, Any], ArrayReader]]:
    with open_archive(path, MODEL_FORMAT) as (manifest, reader):
        upgrade_manifest(manifest, reader)
        yield manifest, reader


def _load_text_model(fitted: FittedModel, text_model: str | os.PathLike[str] | None) -> None:
    if text_model is not None:
        from optiboost.learners.text.terms import load_text_model

        load_text_model(
            [component.hypotheses for component in fitted.ensemble.voters.components], os.fspath(text_model)
        )


def _attach_metadata(fitted: FittedModel, manifest: dict[str, Any]) -> FittedModel:
    check_condition(isinstance(manifest["metadata"], dict), "the metadata is not a dictionary")
    return replace(fitted, metadata=manifest["metadata"])


def _read_classes(entry: dict[str, Any], reader: ArrayReader) -> np.ndarray:
    classes = decode_value(entry, reader)
    check_condition(isinstance(classes, np.ndarray) and classes.ndim == 1, "the classes are not a list")
    check_condition(len(set(classes.tolist())) == len(classes), "the classes are not distinct")
    validate_integer(len(classes), "the number of classes", 1, limits.MAX_CLASSES)
    return classes


def _write_compression(report: CompressionReport) -> dict[str, Any]:
    return {
        "method": report.method,
        "n_estimators": report.n_estimators,
        "hypotheses_before": report.hypotheses_before,
        "hypotheses_after": report.hypotheses_after,
        "disagreement": report.disagreement,
        "n_rows": report.n_rows,
    }


def _read_compression(entry: dict[str, Any]) -> CompressionReport:
    return CompressionReport(
        method=str(entry["method"]),
        n_estimators=validate_integer(entry["n_estimators"], "n_estimators"),
        hypotheses_before=validate_integer(entry["hypotheses_before"], "hypotheses_before"),
        hypotheses_after=validate_integer(entry["hypotheses_after"], "hypotheses_after"),
        disagreement=validate_float(entry["disagreement"], "disagreement", 0, 1),
        n_rows=validate_integer(entry["n_rows"], "n_rows"),
    )
