"""Sines and cosines several times faster than NumPy's, and the sums and products that use them."""

import numpy as np

from optiboost.runtime.jit import polynomial_kernel, summing_kernel
from optiboost.runtime.pointers import get_pointer, offset_pointer
from optiboost.runtime.vectors import LANES, load, store


@polynomial_kernel
def compute_cos_sin(
    cycles: np.ndarray,
    sine_coefficients: tuple[float, ...],
    cosine_coefficients: tuple[float, ...],
    features: np.ndarray,
) -> None:
    """Fill each row of `features` with cos(2π·cycles), followed by sin(2π·cycles).

    The coefficients approximate sin(πx)/x and cos(πx) as polynomials in x², highest power first, for |x| ≤ 1/2.
    """
    n_frequencies = cycles.shape[1]
    for row in range(len(cycles)):
        angles = get_pointer(cycles[row])
        cosines = get_pointer(features[row])
        sines = offset_pointer(cosines, n_frequencies)
        for i in range(n_frequencies):
            x = angles[i] - np.rint(angles[i])
            square = x * x
            half_sine = sine_coefficients[0]
            half_cosine = cosine_coefficients[0]
            for k in range(1, len(sine_coefficients)):
                half_sine = half_sine * square + sine_coefficients[k]
                half_cosine = half_cosine * square + cosine_coefficients[k]
            half_sine *= x
            cosines[i] = half_cosine * half_cosine - half_sine * half_sine
            sines[i] = (half_sine + half_sine) * half_cosine


@polynomial_kernel
def fill_paired_features(base: np.ndarray, stride: int, features: np.ndarray) -> None:
    """Fill `features` by the angle addition formulas, in the order defined in `optiboost.learners.fourier.pairing`."""
    half = base.shape[1] // 4
    n_frequencies = features.shape[1] // 2
    for row in range(len(base)):
        base_cosines = get_pointer(base[row])
        base_sines = offset_pointer(base_cosines, 2 * half)
        for k in range(n_frequencies // (2 * half)):
            cosines = offset_pointer(get_pointer(features[row]), 2 * half * k)
            sines = offset_pointer(cosines, n_frequencies)
            for i in range(0, half, LANES):
                paired_index = half + i + k * stride
                if paired_index >= 2 * half:
                    paired_index -= half
                cos_a = load(base_cosines, i)
                sin_a = load(base_sines, i)
                cos_b = load(base_cosines, paired_index)
                sin_b = load(base_sines, paired_index)
                store(cosines, i, cos_a * cos_b - sin_a * sin_b)
                store(sines, i, sin_a * cos_b + cos_a * sin_b)
                store(cosines, half + i, cos_a * cos_b + sin_a * sin_b)
                store(sines, half + i, sin_a * cos_b - cos_a * sin_b)


@summing_kernel
def compute_dot_products(features: np.ndarray, coefficients: np.ndarray, products: np.ndarray) -> None:
    """Compute products = features · coefficientsᵀ. With few coefficient rows BLAS is slower, as it copies first."""
    last = len(coefficients) - 1
    for row in range(len(features)):
        values = get_pointer(features[row])
        for start in range(0, len(coefficients), 3):  # Three sums share each load.
            middle = min(start + 1, last)
            end = min(start + 2, last)
            first_coefficients = get_pointer(coefficients[start])
            second_coefficients = get_pointer(coefficients[middle])
            third_coefficients = get_pointer(coefficients[end])
            first_sum = 0.0
            second_sum = 0.0
            third_sum = 0.0
            for i in range(features.shape[1]):
                first_sum += values[i] * first_coefficients[i]
                second_sum += values[i] * second_coefficients[i]
                third_sum += values[i] * third_coefficients[i]
            products[row, start] = first_sum
            products[row, middle] = second_sum
            products[row, end] = third_sum


@polynomial_kernel
def compute_path_cycles(
    background_cycles: np.ndarray,
    shifts: np.ndarray,
    frequencies: np.ndarray,
    column_offsets: np.ndarray,
    background_indices: np.ndarray,
    columns: np.ndarray,
    is_first: np.ndarray,
    cycles: np.ndarray,
) -> None:
    """Fill `cycles` with the angles after each step, which adds its background row's `shifts` to one column's inputs.

    Inputs are sorted by column, and those of column c are column_offsets[c]:column_offsets[c + 1].
    """
    n_frequencies = cycles.shape[1]
    for step in range(len(cycles)):
        background_index = background_indices[step]
        before = get_pointer(background_cycles[background_index]) if is_first[step] else get_pointer(cycles[step - 1])
        after = get_pointer(cycles[step])
        for i in range(n_frequencies):
            after[i] = before[i]
        for j in range(column_offsets[columns[step]], column_offsets[columns[step] + 1]):
            shift = shifts[background_index, j]
            if shift != 0:
                frequency = get_pointer(frequencies[j])
                for i in range(n_frequencies):
                    after[i] += shift * frequency[i]
