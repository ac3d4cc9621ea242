"""Serialization of what a model stores about its training rows: two sketches and a summary of their distribution."""

from typing import Any

import numpy as np

from optiboost.data.encoding import Encoder
from optiboost.leakage.distribution_summary import N_WORD_BUCKETS, DistributionSummary
from optiboost.leakage.histograms import N_EDGES, Histograms
from optiboost.leakage.training_overlap import Grid, GroupSketch, RowSketch
from optiboost.learners.toolkit.arrays import (
    ArrayReader,
    ArrayWriter,
    check_condition,
    validate_float,
    validate_integer,
)
from optiboost.model.fitted import FittedModel


def write_row_summaries(fitted: FittedModel, writer: ArrayWriter) -> dict[str, Any]:
    """Return the manifest entries. The optional ones are omitted if the model lacks them."""
    sketch = fitted.training_row_sketch
    entries: dict[str, Any] = {"training_rows": None if sketch is None else _write_row_sketch(sketch, writer)}
    if fitted.training_group_sketch is not None:
        bits = fitted.training_group_sketch.bits
        entries["training_groups"] = {"n_bits": len(bits), "bits": writer.add(np.packbits(bits).view(np.int8))}
    if fitted.training_distribution is not None:
        entries["training_distribution"] = _write_distribution(fitted.training_distribution, writer)
    return entries


def read_row_summaries(manifest: dict[str, Any], reader: ArrayReader, encoder: Encoder) -> dict[str, Any]:
    """Return the arguments of `FittedModel` that `write_row_summaries` stored."""
    rows, groups = manifest["training_rows"], manifest.get("training_groups")
    distribution = manifest.get("training_distribution")
    return {
        "training_row_sketch": None if rows is None else _read_row_sketch(rows, reader, encoder),
        "training_group_sketch": None if groups is None else _read_group_sketch(groups, reader),
        "training_distribution": None if distribution is None else _read_distribution(distribution, reader, encoder),
    }


def _read_column_indices(entry: dict[str, Any], reader: ArrayReader, encoder: Encoder) -> np.ndarray:
    columns = reader.read_array(entry, "columns", np.int64, min_value=0, max_value=encoder.n_encoded_columns - 1)
    check_condition((np.diff(columns) > 0).all(), "the summarised columns are not in ascending order")
    return columns


def _write_row_sketch(sketch: RowSketch, writer: ArrayWriter) -> dict[str, Any]:
    # The checksum is a string, since many JSON parsers round 64-bit integers.
    entry: dict[str, Any] = {
        "checksum": f"{sketch.checksum:016x}",
        "buckets": writer.add(sketch.buckets),
        "repeat_rate": sketch.duplicate_rate,
    }
    if (grid := sketch.grid) is not None:
        entry["grid"] = {
            "columns": writer.add(grid.columns),
            "steps": None if grid.steps is None else writer.add(grid.steps),
            "collision_rate": sketch.collision_rate,
        }
    return entry


def _read_row_sketch(entry: dict[str, Any], reader: ArrayReader, encoder: Encoder) -> RowSketch:
    buckets = reader.read_array(entry, "buckets", np.int64, min_value=-(2**31), max_value=2**31)
    check_condition(len(buckets), "the sketch of the training rows is empty")
    checksum = validate_integer(int(entry["checksum"], 16), "the checksum", max_value=2**64 - 1)
    duplicate_rate = validate_float(entry["repeat_rate"], "the repeat rate", 0, 1)
    if (grid := entry.get("grid")) is None:
        return RowSketch(checksum, buckets, duplicate_rate, duplicate_rate)
    columns = _read_column_indices(grid, reader, encoder)
    steps = None if grid["steps"] is None else reader.read_array(grid, "steps", np.float64, (len(columns),), 1e-100)
    collision_rate = validate_float(grid["collision_rate"], "collision_rate", 0, 1)
    return RowSketch(checksum, buckets, duplicate_rate, collision_rate, Grid(columns, steps))


def _read_group_sketch(entry: dict[str, Any], reader: ArrayReader) -> GroupSketch:
    n_bits = validate_integer(entry["n_bits"], "n_bits", min_value=1)
    packed_bits = reader.read_array(entry, "bits", np.int8, ((n_bits + 7) // 8,))
    return GroupSketch(np.unpackbits(packed_bits.view(np.uint8), count=n_bits).astype(bool))


def _write_histograms(histograms: Histograms, writer: ArrayWriter) -> dict[str, Any]:
    return {"edges": writer.add(histograms.edges), "counts": writer.add(histograms.counts), "n_rows": histograms.n_rows}


def _read_histograms(entry: dict[str, Any], reader: ArrayReader, n_columns: int) -> Histograms:
    n_rows = validate_integer(entry["n_rows"], "the row count of a histogram", min_value=1)
    edges = reader.read_array(entry, "edges", np.float64, (n_columns, N_EDGES), -np.inf, np.inf)
    counts = reader.read_array(entry, "counts", np.int64, (n_columns, N_EDGES + 1), 0, n_rows)
    return Histograms(edges, counts, n_rows)


def _write_distribution(summary: DistributionSummary, writer: ArrayWriter) -> dict[str, Any]:
    return {
        "columns": writer.add(summary.columns),
        "values": _write_histograms(summary.values, writer),
        "word_counts": writer.add(summary.word_counts),
        "n_rows": summary.n_rows,
        "group_size": summary.group_size,
        "single_group_rates": writer.add(summary.single_group_rates),
        "predictions": None if summary.predictions is None else _write_histograms(summary.predictions, writer),
    }


def _read_distribution(entry: dict[str, Any], reader: ArrayReader, encoder: Encoder) -> DistributionSummary:
    columns = _read_column_indices(entry, reader, encoder)
    values = _read_histograms(entry["values"], reader, len(columns))
    word_shape = (len(encoder.text_columns), N_WORD_BUCKETS)
    n_rows = validate_integer(entry["n_rows"], "the number of summarised rows", min_value=1)
    return DistributionSummary(
        columns=columns,
        values=values,
        word_counts=reader.read_array(entry, "word_counts", np.int64, word_shape, 0, values.n_rows),
        n_rows=n_rows,
        group_size=validate_float(entry["group_size"], "group_size", 1, n_rows),
        single_group_rates=reader.read_array(entry, "single_group_rates", np.float64, (len(columns),), 0, 1),
        predictions=None if entry["predictions"] is None else _read_histograms(entry["predictions"], reader, 2),
    )
