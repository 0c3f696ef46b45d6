"""Interpolation of values that are scattered over a surface, at positions on or near that surface.

A sample's weight falls with its squared distance less that of the nearest sample. So a query that lies off the surface
gets the value of its projection, with no more blur. Sums run in a fixed order, so every machine agrees.
"""

import numpy as np

from viewpcgc.codec.runtime.jit import float32, int64, kernel, subkernel, uint64
from viewpcgc.codec.runtime.threads import map_parallel

NO_SAMPLE = 1024.0
"""The squared distance that is reported for a query with no sample in range. Its value is a median."""
_CELL_SIDE = 4
_MARGINS = (2.0, 8.0)
_MAX_BOX_SIDE = 7.5
_MAX_QUERIES, _MAX_SAMPLES = 32, 2048
_QUERIES_PER_TASK = 1 << 15


class ScatteredSamples:
    """positions: (N, 3) float64, about 1 apart. values: (N, 3)."""

    def __init__(self, positions: np.ndarray, values: np.ndarray) -> None:
        count = len(positions)
        self.bucket_starts = np.zeros((1 << (count // 3 + 64).bit_length()) + 2, np.int32)
        self.default = np.median(values[:: count // 255 + 1], axis=0).astype(np.float32)
        self.positions, self.values = np.empty((count, 3)), np.empty((count, 3), np.float32)
        _sort_into_buckets(
            positions,
            np.ascontiguousarray(values),
            self.bucket_starts,
            np.empty(count, np.int32),
            self.positions,
            self.values,
        )

    def interpolate(self, queries: np.ndarray, squared_radius: float) -> np.ndarray:
        """Return (M, 4) float32: the three values and the squared distance to the nearest sample.

        queries: (M, 3) float64. They are fastest where consecutive ones are neighbours, as in Morton order.
        """
        output = np.empty((len(queries), 4), np.float32)

        def interpolate_from(start: int) -> None:
            _interpolate_blocks(
                self.positions, self.values, self.bucket_starts, queries[start : start + _QUERIES_PER_TASK],
                float32(1 / squared_radius), self.default, output[start:],
                np.empty((_MAX_SAMPLES, 6), np.float32), np.zeros(8 * _MAX_QUERIES, np.float32), np.empty((2, 3)),
            )  # fmt: skip

        map_parallel(interpolate_from, range(0, len(queries), _QUERIES_PER_TASK))
        return output


@subkernel
def _to_cell(coordinate: float) -> int:
    return int64(np.floor(coordinate * (1 / _CELL_SIDE)))


@subkernel
def _hash_cell(x: int, y: int, z: int, bucket_starts: np.ndarray) -> int:
    return uint64((x * 1_640_531 + y * 7_919 + z) & (len(bucket_starts) - 3))


@kernel
def _sort_into_buckets(
    positions: np.ndarray, values: np.ndarray, starts: np.ndarray, buckets: np.ndarray, sorted_positions: np.ndarray,
    sorted_values: np.ndarray,
) -> None:  # fmt: skip
    """A stable counting sort by the hash of each position's cell."""
    for row in range(len(positions)):
        x, y, z = _to_cell(positions[row, 0]), _to_cell(positions[row, 1]), _to_cell(positions[row, 2])
        buckets[row] = _hash_cell(x, y, z, starts)
        starts[buckets[row] + 2] += 1
    for bucket in range(1, len(starts)):
        starts[bucket] += starts[bucket - 1]
    for row in range(len(positions)):
        index = starts[buckets[row] + 1]
        starts[buckets[row] + 1] += 1
        for axis in range(3):
            sorted_positions[index, axis], sorted_values[index, axis] = positions[row, axis], values[row, axis]


@subkernel
def _gather_samples(
    positions: np.ndarray, values: np.ndarray, starts: np.ndarray, box: np.ndarray, margin: float, samples: np.ndarray
) -> int:
    """Copy the samples within `margin` of the box (centre, half extent), relative to its centre. Return their count."""
    x, y, z, count = box[0, 0], box[0, 1], box[0, 2], uint64(0)
    rx, ry, rz = box[1, 0] + margin, box[1, 1] + margin, box[1, 2] + margin
    for i in range(_to_cell(x - rx), _to_cell(x + rx) + 1):
        for j in range(_to_cell(y - ry), _to_cell(y + ry) + 1):
            for k in range(_to_cell(z - rz), _to_cell(z + rz) + 1):
                bucket = _hash_cell(i, j, k, starts)
                for row in range(uint64(starts[bucket]), uint64(starts[bucket + uint64(1)])):
                    dx, dy, dz = positions[row, 0] - x, positions[row, 1] - y, positions[row, 2] - z
                    samples[count, 0], samples[count, 1], samples[count, 2] = dx, dy, dz
                    samples[count, 3], samples[count, 4], samples[count, 5] = (
                        values[row, 0],
                        values[row, 1],
                        values[row, 2],
                    )
                    count += uint64((abs(dx) <= rx) & (abs(dy) <= ry) & (abs(dz) <= rz))
                    if count == _MAX_SAMPLES:
                        return count
    return count


# The rows of the flat scratch array that holds a column for each query. Constant offsets let the loops vectorise.
_X, _Y, _Z, _NEAREST, _WEIGHT, _A, _B, _C = (np.uint64(row * _MAX_QUERIES) for row in range(8))


@subkernel
def _accumulate(samples: np.ndarray, sample_count: int, lanes: np.ndarray, width: int, falloff: float) -> None:
    for sample in range(sample_count):
        x, y, z = samples[sample, 0], samples[sample, 1], samples[sample, 2]
        for lane in range(width):
            dx, dy, dz = lanes[_X + lane] - x, lanes[_Y + lane] - y, lanes[_Z + lane] - z
            distance, nearest = dx * dx + dy * dy + dz * dz, lanes[_NEAREST + lane]
            lanes[_NEAREST + lane] = distance if distance < nearest else nearest
    for sample in range(sample_count):
        x, y, z = samples[sample, 0], samples[sample, 1], samples[sample, 2]
        a, b, c = samples[sample, 3], samples[sample, 4], samples[sample, 5]
        for lane in range(width):
            dx, dy, dz = lanes[_X + lane] - x, lanes[_Y + lane] - y, lanes[_Z + lane] - z
            weight = float32(1) - (dx * dx + dy * dy + dz * dz - lanes[_NEAREST + lane]) * falloff
            weight = weight * weight * weight if weight > 0 else float32(0)
            lanes[_WEIGHT + lane] += weight
            lanes[_A + lane] += weight * a
            lanes[_B + lane] += weight * b
            lanes[_C + lane] += weight * c


@subkernel
def _fit_box(queries: np.ndarray, first: int, box: np.ndarray) -> int:
    """Fill `box` with the centre and half extent of the longest compact run of queries from `first`. Return its end."""
    end = first + 1
    x0, y0, z0 = x1, y1, z1 = queries[first, 0], queries[first, 1], queries[first, 2]
    while end < min(first + _MAX_QUERIES, len(queries)):
        x, y, z = queries[end, 0], queries[end, 1], queries[end, 2]
        if max(x - x0, x1 - x, y - y0, y1 - y, z - z0, z1 - z) > _MAX_BOX_SIDE:
            break
        x0, y0, z0, x1, y1, z1 = min(x0, x), min(y0, y), min(z0, z), max(x1, x), max(y1, y), max(z1, z)
        end += 1
    box[0, 0], box[0, 1], box[0, 2] = (x0 + x1) / 2, (y0 + y1) / 2, (z0 + z1) / 2
    box[1, 0], box[1, 1], box[1, 2] = (x1 - x0) / 2, (y1 - y0) / 2, (z1 - z0) / 2
    return end


@kernel
def _interpolate_blocks(
    positions: np.ndarray, values: np.ndarray, bucket_starts: np.ndarray, queries: np.ndarray, falloff: float,
    default: np.ndarray, output: np.ndarray, samples: np.ndarray, lanes: np.ndarray, box: np.ndarray,
) -> None:  # fmt: skip
    first = int64(0)
    while first < len(queries):
        count = _fit_box(queries, first, box) - first
        for axis in range(3):
            for lane in range(count):
                lanes[axis * _MAX_QUERIES + lane] = queries[first + lane, axis] - box[0, axis]
        sample_count = uint64(0)
        for margin in _MARGINS:
            if sample_count < (count + 1) // 2:
                sample_count = _gather_samples(positions, values, bucket_starts, box, margin, samples)
        width = uint64(count + 7 & -8)
        for lane in range(width):
            lanes[_NEAREST + lane] = NO_SAMPLE
            lanes[_WEIGHT + lane] = lanes[_A + lane] = lanes[_B + lane] = lanes[_C + lane] = 0
        _accumulate(samples, sample_count, lanes, width, falloff)
        for lane in range(uint64(count)):
            row, total = uint64(first) + lane, lanes[_WEIGHT + lane]
            for channel, offset in enumerate((_A, _B, _C)):
                output[row, channel] = lanes[offset + lane] / total if total else default[channel]
            output[row, 3] = lanes[_NEAREST + lane]
        first += count
