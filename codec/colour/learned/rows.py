"""The networks' input: a row for each node, of the colours and masses around it.

Colours are differences from the node's own, over their RMS. So one network fits every level and step, in int8.
"""

import math
from typing import NamedTuple

import numpy as np

from viewpcgc.codec.colour.learned.frames import (
    CELL_SLOTS,
    CENTRE,
    PARENT_SLOTS,
    SLOTS,
    TOUCHING,
    TURNED_OCTANTS,
)
from viewpcgc.codec.colour.learned.stage import NOTES, ROOT_WEIGHT, UNSPLIT, LevelState
from viewpcgc.codec.colour.tree import RANKS
from viewpcgc.codec.engines.intrinsics import prefetch_row
from viewpcgc.codec.networks.colour import (
    FILTER_CONTEXT,
    FILTER_VALUES,
    OUTPUT_UNIT,
    PREDICTOR_CONTEXT,
    PREDICTOR_VALUES,
    REFERENCE_CONTEXT,
    REFERENCE_VALUES,
)
from viewpcgc.codec.runtime.jit import float32, kernel, subkernel, uint64
from viewpcgc.codec.sparse.level import TAPS

SCALE, GAIN = 0, 1
INPUT_UNIT, _MASS_UNIT = 24, 24
_RMS_FLOOR, _FILTER_REACH = 0.2, 0.5  # In steps.
FLAT = 1e-12  # Not 0, as a host may have set the CPU to flush tiny numbers to zero.
LOWEST_BIT = np.array([max((byte & -byte).bit_length() - 1, 0) for byte in range(256)], np.uint8)
_SAY = np.array([0, 4, 2, 1], np.float32)[np.abs(TAPS).sum(axis=1)]
"""How much a neighbour's activity counts: a face more than an edge or a corner."""


class Rows(NamedTuple):
    values: np.ndarray  # (3, R, slots) int8
    context: np.ndarray  # (R, width) int8
    scales: np.ndarray  # (R, 2, 3): each channel's signed RMS, and the colour that an output of 1 stands for.


def gather_rows(stage: LevelState, nodes: np.ndarray, filtering: bool, inter: bool = False) -> Rows:
    """If `inter`, the rows end with zeroed space for `add_reference_inputs`."""
    values, context = (FILTER_VALUES, FILTER_CONTEXT) if filtering else (PREDICTOR_VALUES, PREDICTOR_CONTEXT)
    rows = Rows(
        np.zeros((3, len(nodes), values + REFERENCE_VALUES * inter), np.int8),
        np.zeros((len(nodes), context + REFERENCE_CONTEXT * inter), np.int8),
        np.empty((len(nodes), 2, 3), np.float32),
    )
    slots, differences = np.empty(FILTER_VALUES, np.uint8), np.empty((3, FILTER_VALUES), np.float32)
    _gather(stage, nodes, filtering, rows, slots, differences, np.empty(28, np.uint8))
    return rows


@subkernel
def log2(value: float) -> float:
    """To within 0.01, from the float's bits: the C library's differs between machines."""
    bits = float32(value).view(np.int32)
    rest = (bits & 0x7FFFFF) * (1 / 0x800000)
    return (bits >> 23) - 127 + rest + 0.346 * rest * (1 - rest)


@subkernel
def to_byte(value: float) -> int:
    return np.int8(np.rint(min(max(float32(value), float32(-127)), float32(127))))  # type: ignore[return-value]


@kernel
def _gather(
    stage: LevelState, nodes: np.ndarray, filtering: bool, rows: Rows, slots: np.ndarray, differences: np.ndarray,
    taps: np.ndarray,
) -> None:  # fmt: skip
    table, frames, waves, first, masks, steps, parents, children, _, _, residuals, activity, notes, height, exact = (
        stage
    )
    values, context, scales = rows
    one = uint64(1)
    for row in range(len(nodes)):
        # A wave's nodes lie too far apart for the hardware to read ahead.
        node, ahead = uint64(nodes[row]), nodes[min(row + 3, len(nodes) - 1)]
        prefetch_row(table, ahead)
        prefetch_row(children, first[ahead])
        prefetch_row(parents, ahead)
        prefetch_row(activity, ahead)
        frame, wave = frames[node], 127 if filtering else waves[node]
        y, u, v = parents[node, 0], parents[node, 1], parents[node, 2]
        root_mass = parents[node, ROOT_WEIGHT] / float32(math.sqrt(first[node + one] - first[node]))
        per_mass = float32(_MASS_UNIT) / root_mass
        present = count = uint64(0)
        for tap in range(27):
            taps[present] = tap
            present += uint64(table[node, tap] >= 0)
        old_luma = old_chroma = new_luma = new_chroma = float32(0)
        old_say = new_say = float32(0.01)
        for place in range(present):
            tap = taps[place]
            other = uint64(table[node, tap])
            mask, known = masks[other], waves[other] < wave
            if tap != CENTRE:
                slots[count] = slot = PARENT_SLOTS[frame, tap]
                context[row, slot] = np.int8(min(parents[other, ROOT_WEIGHT] * per_mass * float32(0.5), 127))
                differences[0, count], differences[1, count] = parents[other, 0] - y, parents[other, 1] - u
                differences[2, count] = parents[other, 2] - v
                count += one
            say, recent = _SAY[tap], _SAY[tap] * float32(known & (waves[other] != UNSPLIT))
            old_luma, old_chroma = old_luma + say * activity[other, 0], old_chroma + say * activity[other, 1]
            new_luma, new_chroma = new_luma + recent * activity[other, 2], new_chroma + recent * activity[other, 3]
            old_say, new_say = old_say + say, new_say + recent
            # The sign of a child's mass says whether it is decoded.
            signed, bits = per_mass if known or tap == CENTRE else -per_mass, mask & TOUCHING[tap]
            while bits:
                octant = LOWEST_BIT[uint64(bits)]
                bits &= bits - 1
                child = uint64(first[other] + RANKS[mask, octant])
                slots[count] = slot = CELL_SLOTS[frame, tap, octant]
                context[row, slot] = np.int8(min(max(children[child, ROOT_WEIGHT] * signed, -127), 127))
                differences[0, count], differences[1, count] = children[child, 0] - y, children[child, 1] - u
                differences[2, count] = children[child, 2] - v
                count += uint64(filtering or tap != CENTRE)
        total = yy = uu = vv = yu = yv = uv = float32(0)
        for entry in range(count):
            a, b, c = differences[0, entry], differences[1, entry], differences[2, entry]
            total, yy, uu, vv = total + a, yy + a * a, uu + b * b, vv + c * c
            yu, yv, uv = yu + a * b, yv + a * c, uv + b * c
        unit = steps[node] / root_mass
        floor, share = (_RMS_FLOOR * unit) ** 2, 1 / max(count, one)
        luma, chroma = math.sqrt(yy * share + floor), math.sqrt((uu + vv) * share / 2 + floor)
        # Signs are chosen too: luma lies mostly above the node's, and chroma rises with it.
        sign = -1.0 if total < 0 else 1.0
        sign_u, sign_v = -sign if yu < 0 else sign, -sign if yv < 0 else sign
        for channel, (scale, energy) in enumerate(((sign * luma, yy), (sign_u * chroma, uu), (sign_v * chroma, vv))):
            factor = float32(INPUT_UNIT / scale)
            for entry in range(count):
                values[channel, row, slots[entry]] = to_byte(differences[channel, entry] * factor)
            if filtering:
                # What is left to correct is under a step, however strong the contrast.
                scale /= math.sqrt(1 + (scale / (_FILTER_REACH * unit)) ** 2)
                factor = float32(INPUT_UNIT / scale)
                for octant in range(8):
                    if (masks[node] >> octant) & 1:
                        residual = residuals[uint64(first[node] + RANKS[masks[node], octant]), channel]
                        values[channel, row, SLOTS + TURNED_OCTANTS[frame, octant]] = to_byte(residual * factor)
            # Where all is one colour, so is the prediction.
            scales[row, SCALE, channel], scales[row, GAIN, channel] = scale, scale / OUTPUT_UNIT * (energy > FLAT)
        if filtering:
            for note in range(NOTES):
                context[row, PREDICTOR_CONTEXT + note] = notes[node, note]
        now = 1.0 if filtering else 0.0
        for place, feature in enumerate(
            (
                12 * log2(luma / unit),
                12 * log2(chroma / unit),
                32 * abs(yu) * share / (luma * chroma),
                32 * abs(yv) * share / (luma * chroma),
                32 * uv * sign_u * sign_v * share / (chroma * chroma),
                12 * (uu - vv) * share / (chroma * chroma),
                32.0 * exact,
                24.0 * (height == 0),
                24.0 * (height == 1),
                8 * min(log2(root_mass), 3.0),
                8 * (log2(unit) - 3),
                (y - 128.0) / 4,
                8 * sign,
                new_say / 2.0,
                _activity_feature(activity[node, 0]),
                _activity_feature(activity[node, 1]),
                _activity_feature(old_luma / old_say),
                _activity_feature(old_chroma / old_say),
                _activity_feature(new_luma / new_say),
                _activity_feature(new_chroma / new_say),
                now * _activity_feature(activity[node, 2]),
                now * _activity_feature(activity[node, 3]),
            )
        ):
            context[row, SLOTS + place] = to_byte(feature)


@subkernel
def _activity_feature(activity: float) -> float:
    return 12 * log2(1 + 8 * activity)
