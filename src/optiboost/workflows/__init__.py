"""Training, prediction, evaluation, explanation and reports on data files. The command line calls these functions."""

from optiboost.runtime.lazy_exports import create_lazy_exports

# Names load on first use, so that the workflows that use a saved model do not import scikit-learn.
__getattr__, __dir__, __all__ = create_lazy_exports(__name__, __file__)
