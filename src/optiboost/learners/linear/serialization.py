"""Serialization of linear models."""

from typing import Any

import numpy as np

from optiboost.data.encoding import Encoder
from optiboost.learners.linear.scorer import LinearScorer, get_unique_columns
from optiboost.learners.linear.terms import DenseTerms, SparseCategoryTerms, SparseNumericTerms
from optiboost.learners.text.terms import EmbeddingTerms, NGramTerms
from optiboost.learners.toolkit.arrays import ArrayReader, ArrayWriter, check_condition

_READERS = {
    block.type_name: block.from_arrays
    for block in (DenseTerms, SparseCategoryTerms, SparseNumericTerms, EmbeddingTerms, NGramTerms)
}


def write_linear_models(models: LinearScorer, writer: ArrayWriter) -> dict[str, Any]:
    return {
        "blocks": [{"kind": block.type_name} | block.to_arrays(writer) for block in models.blocks],
        "classes": writer.add(models.classes),
        "coefficients": writer.add(models.coefficients),
        "intercepts": writer.add(models.intercepts),
        "means": writer.add(models.means),
        "variances": writer.add(models.variances),
    }


def read_linear_models[Models: LinearScorer](
    cls: type[Models], entry: dict[str, Any], reader: ArrayReader, encoder: Encoder, n_classes: int
) -> Models:
    blocks = tuple(_READERS[block["kind"]](block, reader, encoder) for block in entry["blocks"])
    sizes = [len(block.columns) for block in blocks]
    check_condition(all(sizes), "a linear model has an empty block")
    classes = reader.read_array(entry, "classes", np.int64, min_value=0, max_value=n_classes - 1)
    check_condition(1 < len(classes) == len(set(classes.tolist())), "the classes of a linear model are not distinct")
    intercepts = reader.read_array(entry, "intercepts", np.float64, (None, 1 if len(classes) == 2 else len(classes)))
    coefficients = reader.read_array(entry, "coefficients", np.float16, (sum(sizes), *intercepts.shape))
    means = reader.read_array(entry, "means", np.float16, (sum(sizes),))
    variances = reader.read_array(
        entry, "variances", np.float32, (len(intercepts), len(get_unique_columns(blocks))), min_value=0
    )
    return cls(blocks, classes, coefficients, intercepts, means, variances)
