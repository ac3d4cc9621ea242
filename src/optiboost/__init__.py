"""Sample-optimal boosting."""

from optiboost.runtime.lazy_exports import create_lazy_exports

__version__ = "0.2.0"
# The stub lists the public names. They load on first use, so that `optiboost --help` does not import NumPy.
__getattr__, __dir__, __all__ = create_lazy_exports(__name__, __file__)
