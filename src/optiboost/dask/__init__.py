"""Training and predicting on a Dask cluster."""

from optiboost.runtime.optional_dependencies import import_optional

import_optional("distributed", "dask")
import_optional("pandas", "dask")

from optiboost.dask.cluster import ClusterError  # noqa: E402
from optiboost.dask.estimator import DaskOptimalBoostClassifier  # noqa: E402

__all__ = ["ClusterError", "DaskOptimalBoostClassifier"]
