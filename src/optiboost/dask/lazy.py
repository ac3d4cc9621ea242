"""Lazy predictions on Dask collections."""

from typing import Any

import numpy as np
import pandas as pd

from optiboost.dask.blocks import is_dask_array, merge_column_chunks, wrap_constant


def _predict_block(block: Any, model: Any, method_name: str, empty_result: np.ndarray) -> np.ndarray:
    return getattr(model, method_name)(block) if block.shape[0] else empty_result


def _predict_frame(frame: Any, model: Any, method_name: str, meta: Any) -> Any:
    if not len(frame):
        return meta.reindex(frame.index)
    values = getattr(model, method_name)(frame)
    if values.ndim == 1:
        return pd.Series(values, frame.index, meta.dtype)
    return pd.DataFrame(values, frame.index, meta.columns)


def predict_lazily(model: Any, method_name: str, X: Any) -> Any:
    """Apply `model`'s method to each block of `X` lazily. A data frame gives a series or frame with its index."""
    classes = model.classes_
    is_1d = method_name == "predict" or (method_name == "decision_function" and len(classes) == 2)
    empty_result = classes[:0] if method_name == "predict" else np.zeros(0 if is_1d else (0, len(classes)))
    if not is_dask_array(X):
        index = X._meta.index
        meta = pd.Series(empty_result, index) if is_1d else pd.DataFrame(empty_result, index, classes)
        return X.map_partitions(
            _predict_frame, wrap_constant(model), method_name, meta, meta=meta, enforce_metadata=False
        )
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D array, but X has {X.ndim} dimension(s).")
    X = merge_column_chunks(X)
    shape_options = {"drop_axis": 1} if is_1d else {"chunks": (X.chunks[0], (len(classes),))}
    return X.map_blocks(
        _predict_block,
        wrap_constant(model),
        method_name,
        wrap_constant(empty_result),
        meta=empty_result,
        **shape_options,
    )
