"""Compilation settings for this process. The environment is read once, on import."""

import os

import numba

# The minor version that pyproject.toml allows. The overrides in `internals` apply to all its patch releases.
TESTED_NUMBA_VERSION = "0.68"
IS_TESTED_NUMBA = numba.__version__.startswith(f"{TESTED_NUMBA_VERSION}.")

USE_NUMBA_INTERNALS = IS_TESTED_NUMBA and os.environ.get("OPTIBOOST_PUBLIC_NUMBA") != "1"
BOUNDS_CHECK_ENABLED = bool(numba.config.BOUNDSCHECK)
