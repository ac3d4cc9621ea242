"""Kernels on one voter's (row, incorrect class) pair weights, as classes × rows. A row's true class has weight 0."""

import math

import numpy as np

from optiboost.runtime.jit import kernel, summing_kernel
from optiboost.runtime.pointers import get_pointer, offset_pointer


@kernel
def reweight_pairs(
    pairs: np.ndarray, row_sums: np.ndarray, labels: np.ndarray, predictions: np.ndarray, step: float, floor: float
) -> None:
    """Multiply by exp(−step·outcome), which changes all pairs of a correct row and one pair of a misclassified row."""
    n_classes, n_rows = pairs.shape
    decay = math.exp(-step)
    growth_rate = math.expm1(step)
    for i in range(n_rows):
        pair = offset_pointer(get_pointer(pairs), i)
        predicted = predictions[i]
        if row_sums[i] == 0.0:
            continue
        if predicted != labels[i]:
            increment = pair[predicted * n_rows] * growth_rate
            pair[predicted * n_rows] += increment
            row_sums[i] += increment
            continue
        total = 0.0
        for k in range(n_classes):
            old = pair[k * n_rows]
            new = old * decay if old * decay > floor or k == predicted else floor
            pair[k * n_rows] = new
            total += new
        row_sums[i] = total


@summing_kernel
def fill_class_rewards(
    pairs: np.ndarray, row_sums: np.ndarray, labels: np.ndarray, classes: np.ndarray, class_rewards: np.ndarray
) -> None:
    """Fill rows × `classes` with each class's reward minus the row's minimum reward, normalised to sum to 1."""
    n_rows, width = class_rewards.shape
    total = 0.0
    for i in range(n_rows):
        pair = offset_pointer(get_pointer(pairs), i)
        rewards = offset_pointer(get_pointer(class_rewards), i * width)
        max_loss = 0.0
        for k in range(width):
            loss = pair[classes[k] * n_rows]
            rewards[k] = row_sums[i] if classes[k] == labels[i] else -loss
            max_loss = loss if loss > max_loss else max_loss
        for k in range(width):
            rewards[k] += max_loss
            total += rewards[k]
        if row_sums[i] > 0.0 and width < len(pairs):
            rewards[0] += 1e-250  # A row with equal rewards for all `classes` must keep a nonzero weight.
    scale = 1.0 / total
    for offset in range(n_rows * width):
        get_pointer(class_rewards)[offset] *= scale


@kernel
def add_rewards_by_leaf(
    pairs: np.ndarray, row_sums: np.ndarray, labels: np.ndarray, leaves: np.ndarray, rewards: np.ndarray
) -> None:
    """Add to `rewards` (classes × leaves) the edge that each leaf would contribute by predicting each class."""
    n_classes, n_rows = pairs.shape
    n_leaves = rewards.shape[1]
    leaf = get_pointer(leaves)
    for first in range(0, n_classes, 4):  # Four classes at once, to hide the latency of dependent additions.
        pair = offset_pointer(get_pointer(pairs), first * n_rows)
        sums = offset_pointer(get_pointer(rewards), first * n_leaves)
        for i in range(n_rows):
            for k in range(4):
                if first + k < n_classes:
                    offset_pointer(sums, k * n_leaves)[leaf[i]] -= offset_pointer(pair, k * n_rows)[i]
    for i in range(n_rows):
        get_pointer(rewards)[labels[i] * n_leaves + leaf[i]] += row_sums[i]
