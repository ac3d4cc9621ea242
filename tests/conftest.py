"""Settings for every test process."""

import gc

# Imports and Numba's compiler allocate millions of long-lived objects, which the default threshold rescans too often.
gc.set_threshold(100_000)
