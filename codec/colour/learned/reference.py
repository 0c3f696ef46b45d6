"""The inter network's extra inputs. The tree then holds the residual: each colour less its inter prediction.

The network sees the prediction around a node as it sees the residual, and so learns where, and at which scales, to
trust it. With two references it also sees their disagreement: the first one's prediction less the blend of both.
"""

import math
from typing import NamedTuple

import numpy as np

from viewpcgc.codec.colour.learned.frames import (
    CELL_SLOTS,
    CENTRE,
    OWN_SLOTS,
    PARENT_SLOTS,
    SLOTS,
    TOUCHING,
    TURNED_OCTANTS,
    LevelNeighbourhood,
)
from viewpcgc.codec.colour.learned.rows import FLAT, GAIN, INPUT_UNIT, LOWEST_BIT, SCALE, Rows, log2, to_byte
from viewpcgc.codec.colour.learned.stage import ROOT_WEIGHT, LevelState
from viewpcgc.codec.colour.tree import RANKS
from viewpcgc.codec.entropy.binary import HALF, BinaryCoder, code_bit, code_signed
from viewpcgc.codec.networks.colour import OUTPUT_UNIT, REFERENCE_CONTEXT, REFERENCE_VALUES
from viewpcgc.codec.runtime.jit import float32, int64, kernel, uint64

# A node's means. The first three columns are the prediction's channels.
_DISAGREEMENT, _ABSOLUTE_DISAGREEMENT, _DISTANCE, _COLUMNS = 3, 6, 7, 8
_RESIDUAL_SLOT, _DISAGREEMENT_SLOT, _CHILD_DISAGREEMENT_SLOTS = SLOTS, SLOTS + 1, REFERENCE_VALUES - 8
_HINTED_LEVELS, _MAX_HINT, _SLOPE_UNIT = 4, 12, 10
_MAX_SKIPPED_FRACTION = 0.05
"""The finest level takes three quarters of the time. The encoder skips it if so little of its energy exceeds a step."""


class ReferenceLevel(NamedTuple):
    """The means under one level's nodes and under their children.

    hints: the level's slope of residual detail on predicted detail in tenths, and log2 of the ratio of their energies.
    """

    parents: np.ndarray
    children: np.ndarray
    hints: np.ndarray


def describe_points(
    predicted: np.ndarray, first_predicted: np.ndarray, squared_distances: np.ndarray, fineness: int
) -> np.ndarray:
    """Return each point's means. The predictions are (N, 3) integers, in 1 / `fineness` of an 8-bit level."""
    means = np.empty((len(predicted), _COLUMNS), np.float32)
    _describe_points(predicted, first_predicted, squared_distances, float32(1 / fineness), means)
    return means


def build_reference_levels(tree: list[LevelNeighbourhood], means: np.ndarray) -> list[ReferenceLevel]:
    """Return one entry for each level of `tree`, with its hints at zero. means: from `describe_points`."""
    levels = []
    for level, weights, *_ in tree:
        parents = np.zeros((len(weights), _COLUMNS), np.float32)
        _average_children(means, level.first, level.child_weights, weights, parents)
        levels.append(ReferenceLevel(parents, means, np.zeros(2, np.int64)))
        means = parents
    return levels


def code_level_header(
    coder: BinaryCoder, model: np.ndarray, stage: LevelState, reference: ReferenceLevel, fineness: int | None
) -> bool:
    """Write or read `reference.hints`, and return whether the level is skipped.

    fineness: the unit of the true `stage.sums`, or None when decoding.
    The hints are needed at low rates, where the decoded residual is mostly zero however poor the prediction is.
    """
    if stage.height >= _HINTED_LEVELS:
        return False
    is_skipped = False
    if fineness:
        residual, product, predicted, codable = _sum_detail_moments(stage, reference, fineness)
        best = _SLOPE_UNIT * product / (predicted + 1), math.log2((residual + 1e-3) / (predicted + 1))
        reference.hints[:] = np.rint(best).clip(-_MAX_HINT, _MAX_HINT)
        # A frame with two references predicts no other, so its small loss does not spread.
        has_two_references = reference.parents[:, _ABSOLUTE_DISAGREEMENT].any()
        is_skipped = bool(has_two_references and codable <= _MAX_SKIPPED_FRACTION * residual)
    hints = [code_signed(*coder, model, 2, hint) for hint in reference.hints]
    reference.hints[:] = np.clip(hints, -_MAX_HINT, _MAX_HINT)
    return stage.height == 0 and not stage.exact and code_bit(*coder, HALF, is_skipped)


def fill_skipped_level(stage: LevelState, reference: ReferenceLevel) -> None:
    """Give the children the predicted detail, scaled by the level's slope, without running the networks."""
    _scale_detail(stage.first, reference, float32(reference.hints[0] / _SLOPE_UNIT), stage.children)


def add_reference_inputs(stage: LevelState, reference: ReferenceLevel, nodes: np.ndarray, rows: Rows) -> None:
    """Fill the last REFERENCE_VALUES slots and REFERENCE_CONTEXT columns of rows that `gather_rows` has made."""
    _gather(stage, reference, nodes, rows, np.empty(SLOTS, np.uint8), np.empty((3, SLOTS), np.float32))


@kernel
def _describe_points(
    predicted: np.ndarray, first_predicted: np.ndarray, squared_distances: np.ndarray, unit: float, means: np.ndarray
) -> None:
    for row in range(len(means)):
        for channel in range(3):
            means[row, channel] = float32(predicted[row, channel]) * unit
            means[row, _DISAGREEMENT + channel] = (
                float32(first_predicted[row, channel] - predicted[row, channel]) * unit
            )
        means[row, _ABSOLUTE_DISAGREEMENT] = abs(means[row, _DISAGREEMENT])
        means[row, _DISTANCE] = min(squared_distances[row], float32(64))


@kernel
def _average_children(
    children: np.ndarray, first: np.ndarray, child_weights: np.ndarray, weights: np.ndarray, parents: np.ndarray
) -> None:
    for node in range(len(parents)):
        for child in range(uint64(first[node]), uint64(first[node + 1])):
            fraction = float32(child_weights[child]) / float32(weights[node])
            for column in range(_COLUMNS):
                parents[node, column] += children[child, column] * fraction


@kernel
def _sum_detail_moments(
    stage: LevelState, reference: ReferenceLevel, fineness: int
) -> tuple[float, float, float, float]:
    """Return the sums of r², r p and p² over the children, for luma's residual r and prediction p less their node's.

    The fourth sum is the energy of each node's r beyond a squared step.
    """
    residual_energy = product = predicted_energy = codable_energy = 0.0
    for node in range(len(reference.parents)):
        total = weight = energy = 0.0
        for child in range(stage.first[node], stage.first[node + 1]):
            residual = stage.sums[child, 0] / fineness
            detail = reference.children[child, 0] - reference.parents[node, 0]
            total, weight = total + residual, weight + stage.masses[child]
            energy += residual * residual / stage.masses[child]
            product += residual * detail
            predicted_energy += detail * detail * stage.masses[child]
        energy = max(energy - total * total / weight, 0.0)
        residual_energy += energy
        codable_energy += max(energy - stage.steps[node] ** 2, 0.0)
    return residual_energy, product, predicted_energy, codable_energy


@kernel
def _scale_detail(first: np.ndarray, reference: ReferenceLevel, slope: float, children: np.ndarray) -> None:
    for node in range(len(reference.parents)):
        for child in range(first[node], first[node + 1]):
            for channel in range(3):
                children[child, channel] += slope * (
                    reference.children[child, channel] - reference.parents[node, channel]
                )


@kernel
def _gather(
    stage: LevelState, reference: ReferenceLevel, nodes: np.ndarray, rows: Rows, slots: np.ndarray,
    differences: np.ndarray,
) -> None:  # fmt: skip
    table, first, masks, residuals = stage.table, stage.first, stage.masks, stage.parents
    parents, children, hints = reference
    values, context, scales = rows
    start, one = uint64(values.shape[2] - REFERENCE_VALUES), uint64(1)
    for row in range(len(nodes)):
        node = uint64(nodes[row])
        frame, count = stage.frames[node], uint64(0)
        y, u, v = parents[node, 0], parents[node, 1], parents[node, 2]
        agreement = disagreement = residual_energy = own_energy = float32(0)
        for tap in range(27):
            if table[node, tap] < 0:
                continue
            other = uint64(table[node, tap])
            half_difference, residual = parents[other, _DISAGREEMENT], residuals[other, 0]
            agreement += half_difference * residual
            disagreement += half_difference * half_difference
            residual_energy += residual * residual
            if tap != CENTRE:
                slots[count] = PARENT_SLOTS[frame, tap]
                differences[0, count], differences[1, count] = parents[other, 0] - y, parents[other, 1] - u
                differences[2, count] = parents[other, 2] - v
                count += one
            mask = masks[other]
            bits = mask & TOUCHING[tap]
            while bits:
                octant = LOWEST_BIT[uint64(bits)]
                bits &= bits - 1
                child = uint64(first[other] + RANKS[mask, octant])
                slots[count] = CELL_SLOTS[frame, tap, octant]
                differences[0, count], differences[1, count] = children[child, 0] - y, children[child, 1] - u
                differences[2, count] = children[child, 2] - v
                count += one
        luma = chroma = float32(0)
        for entry in range(count):
            a, b, c = differences[0, entry], differences[1, entry], differences[2, entry]
            luma, chroma = luma + a * a, chroma + (b * b + c * c)
        child_count = float32(first[node + one] - first[node])
        for child in range(uint64(first[node]), uint64(first[node + one])):
            own_energy += (children[child, 0] - y) * (children[child, 0] - y)
        luma, chroma = luma / float32(count), chroma / float32(2 * count)
        for channel in range(3):
            scale, energy = scales[row, SCALE, channel], chroma if channel else luma
            factor = float32(INPUT_UNIT) / (scale * np.sqrt(float32(1) + energy / (float32(4) * scale * scale)))
            own, middle = values[channel, row, start:], parents[node, _DISAGREEMENT + channel]
            for entry in range(count):
                own[slots[entry]] = to_byte(differences[channel, entry] * factor)
            own[_RESIDUAL_SLOT] = to_byte(residuals[node, channel] * factor)
            if parents[node, _ABSOLUTE_DISAGREEMENT] > 0:
                own[_DISAGREEMENT_SLOT], child = to_byte(middle * factor), uint64(first[node])
                for octant in range(8):
                    if masks[node] >> octant & 1:
                        slot = _CHILD_DISAGREEMENT_SLOTS + TURNED_OCTANTS[frame, octant]
                        own[slot] = to_byte((children[child, _DISAGREEMENT + channel] - middle) * factor)
                        child += one
            if energy > FLAT:
                scales[row, GAIN, channel] = scale / float32(OUTPUT_UNIT)
        luma_product = chroma_product = int64(0)
        for slot in range(uint64(OWN_SLOTS)):
            luma_product += int64(values[0, row, slot]) * values[0, row, start + slot]
            chroma_product += int64(values[1, row, slot]) * values[1, row, start + slot]
            chroma_product += int64(values[2, row, slot]) * values[2, row, start + slot]
        step = stage.steps[node]
        unit = step * np.sqrt(child_count) / residuals[node, ROOT_WEIGHT]
        per_energy, per_product = float32(64) / (unit * unit), 48 / (INPUT_UNIT * INPUT_UNIT * int64(count))
        for column, feature in enumerate(
            (
                6 * log2(1 + luma * per_energy),
                6 * log2(1 + chroma * per_energy),
                6 * log2(1 + own_energy * per_energy / child_count),
                luma_product * per_product,
                chroma_product * per_product / 2,
                12 * log2(1 + 32 * parents[node, _ABSOLUTE_DISAGREEMENT] / step),
                8 * log2(1 + 4 * parents[node, _DISTANCE]),
                6 * log2(1 + disagreement * per_energy / 8),
                48.0 * agreement / (disagreement + residual_energy + unit * unit / 16),
                6 * log2(1 + residual_energy * per_energy / 8),
                6.0 * hints[0],
                6.0 * hints[1],
                24.0 * (disagreement > 0),
                (y - 128.0) / 4,
                24.0 * (stage.height == 2),
                24.0 * (stage.height >= _HINTED_LEVELS),
            )
        ):
            context[row, context.shape[1] - REFERENCE_CONTEXT + column] = to_byte(feature)
