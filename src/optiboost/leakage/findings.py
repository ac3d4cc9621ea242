"""The types of dependence between rows, and the messages that name their causes and cures."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from optiboost.data.encoding import Encoder
from optiboost.data.errors import format_value

type Cause = Literal["duplicates", "oversampling", "interpolation", "near_duplicates", "similar_texts", "entity"]

_CAUSES = {
    "duplicates": "many rows are duplicates",
    "oversampling": "the rows of class {class_name} are repeated, as after oversampling",
    "interpolation": "rows of class {class_name} are interpolated between others, as after SMOTE oversampling",
    "near_duplicates": "many rows are near-duplicates, as noisy copies or the rows of one site are",
    "similar_texts": "many texts in column {column_name} are duplicates or near-duplicates",
    "entity": "rows that share a value of column {column_name} tend to share their label, as one person's rows do",
}


class Finding(NamedTuple):
    """One type of dependence between rows."""

    cause: Cause
    keys: np.ndarray  # of each row; equal for related rows, or NaN
    column: int | None = None  # the encoded column that relates the rows
    class_index: int | None = None  # the oversampled class
    n_candidates: int = 1  # the number of groupings among which the labels chose
    follows_label: bool = False  # whether `column` has numbers that were assigned in label order

    @property
    def is_oversampling(self) -> bool:
        return self.class_index is not None


def _format_cause(finding: Finding, encoder: Encoder, classes: np.ndarray) -> str:
    column_name = class_name = None
    if finding.column is not None:
        column_name = format_value(encoder.display_names[encoder.source_columns[finding.column]])
    if finding.class_index is not None:
        label = classes.tolist()[finding.class_index]
        class_name = format_value(label if isinstance(label, int) else str(label))
    return _CAUSES[finding.cause].format(column_name=column_name, class_name=class_name)


def format_causes(findings: Sequence[Finding], encoder: Encoder, classes: np.ndarray) -> str:
    return ", and ".join(_format_cause(finding, encoder, classes) for finding in findings)
