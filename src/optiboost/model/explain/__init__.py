"""SHAP values of the voters' mean scores. `docs/explanations.md` defines them."""

from optiboost.model.explain.explanation import Explanation
from optiboost.model.explain.shap_values import explain_model

__all__ = ["Explanation", "explain_model"]
