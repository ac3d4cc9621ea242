"""Initialising a tree: quantizing the weights, and assigning the rows to the root.

With resampling, a row whose weight is below a threshold is sampled with probability weight / threshold, and then has
the threshold as its weight. This preserves the expected value of every sum. A row that is not sampled is passive: its
quantized weight is zero, and it is routed through the splits only to obtain its prediction.
"""

import numpy as np

from optiboost.learners.tree.kernels.partition import get_segment
from optiboost.learners.tree.kernels.splitmix64 import draw_uniform_at
from optiboost.learners.tree.kernels.workspace import Examples, Workspace
from optiboost.runtime.jit import inlined, subroutine
from optiboost.runtime.pointers import Pointer, offset_pointer


@inlined
def _resample_weight(w: Workspace, row: int, weight: float) -> float:
    threshold = w.examples.resample_threshold[0]
    # The seed is complemented, because the splits use the seed itself.
    is_sampled = weight > threshold * draw_uniform_at(~w.split_scratch.random_state[0], row)
    return is_sampled * (weight if weight > threshold else threshold)


@subroutine
def _quantize_weights(w: Workspace, weights: Pointer, start: int, stop: int, sums: Pointer) -> int:
    examples = w.examples
    end = start
    while start < stop:
        label = examples.labels[start]
        class_stop = stop if stop < examples.class_stops[label] else examples.class_stops[label]
        total = 0.0
        for row in range(start, class_stop):
            weight = _resample_weight(w, row, weights[row]) if w.rules.resamples else weights[row]
            quantized = np.floor(weight * examples.weight_scale) + (weight > 0.0) * examples.row_unit
            examples.quantized_weights[row] = quantized
            total += quantized
            w.partition.rows[end] = row
            end += weight > 0.0
        sums[label] = total
        start = class_stop
    return end


@subroutine
def sum_row(examples: Examples, values: Pointer, row: int) -> float:
    total = 0.0
    for k in range(examples.width):
        total += values[row * examples.width + k]
    return total


@subroutine
def _quantize_costs(w: Workspace, weights: Pointer, start: int, stop: int, sums: Pointer) -> int:
    examples = w.examples
    end = start
    for row in range(start, stop):
        class_rewards = offset_pointer(weights, row * examples.width)
        quantized = offset_pointer(examples.quantized_weights, row * examples.width)
        factor = 1.0
        if w.rules.resamples:
            weight = sum_row(examples, weights, row)
            factor = _resample_weight(w, row, weight) / weight if weight else 0.0
        best_label = 0
        max_reward = 0.0
        for label in range(examples.width):
            reward = class_rewards[label] * factor
            quantized[label] = np.floor(reward * examples.weight_scale)
            sums[label] += quantized[label]
            best_label = label if reward > max_reward else best_label
            max_reward = reward if reward > max_reward else max_reward
        if max_reward > 0.0:
            quantized[best_label] += examples.row_unit
            sums[best_label] += examples.row_unit
            w.partition.rows[end] = row
            end += 1
    return end


@subroutine
def init_shard(w: Workspace, shard: int, weights: Pointer) -> None:
    examples = w.examples
    partition = w.partition
    start = shard * examples.n_rows // partition.n_shards
    stop = (shard + 1) * examples.n_rows // partition.n_shards
    sums = offset_pointer(partition.shard_class_weights, shard * examples.n_classes)
    for label in range(examples.n_classes):
        sums[label] = 0.0
    if examples.width == 1:
        end = _quantize_weights(w, weights, start, stop, sums)
    else:
        end = _quantize_costs(w, weights, start, stop, sums)
    root = np.int64(0)
    active = get_segment(partition, root, shard)
    active[0] = start
    active[1] = end
    if not w.rules.resamples:
        return
    passive = get_segment(partition, root, partition.n_shards + shard)
    passive[0] = end
    for row in range(start, stop):
        if end == stop:
            break
        partition.rows[end] = row
        if examples.width == 1:
            end += (weights[row] > 0.0) & (examples.quantized_weights[row] == 0.0)
        else:
            end += (sum_row(examples, weights, row) > 0.0) & (sum_row(examples, examples.quantized_weights, row) == 0.0)
    passive[1] = end
