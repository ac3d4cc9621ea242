"""Plots in scikit-learn's `Display` style. They require the `plots` extra."""

from optiboost.plots.calibration import CalibrationDisplay
from optiboost.plots.edges import EdgesByRoundDisplay
from optiboost.plots.importances import ImportanceDisplay
from optiboost.plots.margins import MarginDisplay
from optiboost.plots.margins_by_round import MarginsByRoundDisplay

__all__ = ["CalibrationDisplay", "EdgesByRoundDisplay", "ImportanceDisplay", "MarginDisplay", "MarginsByRoundDisplay"]
