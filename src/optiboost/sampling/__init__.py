"""Assignment of rows to voters: Algorithm 1, the sampling plans based on it, and alternative plans."""

from optiboost.sampling.recursion import get_sub_sample as get_sub_sample
