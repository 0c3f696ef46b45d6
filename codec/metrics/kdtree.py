"""The compiled kernels of a k-d tree that merges identical points and reports ties.

Library trees take 1.3 s for the D1 of a million points. This one is built and searched in the points'
own spatial order, stops at an exact match, and prunes by tight boxes, which keeps distant clouds quick.
"""

import numpy as np

from viewpcgc.codec.runtime.jit import compile_kernel

LEAF_POINTS = 24
# The columns of `nodes`. CHILD is the first of two adjacent children, and 0 in a leaf.
START, END, CHILD, AXIS, DEPTH = range(5)
# The columns of `boxes`: the low corner, the high corner, and the plane between the children.
LOW, HIGH, PLANE = 0, 3, 6
# Distances that differ by rounding alone are ties.
TIE_RATIO = 1 + 1e-14


@compile_kernel()
def build_tree(points: np.ndarray, order: np.ndarray, nodes: np.ndarray, boxes: np.ndarray) -> int:
    """Sorts `points` and `order` into leaves, halving each box's longest side.

    Returns the number of nodes, or 0 if `nodes` is too short.
    """
    nodes[0, START], nodes[0, END], nodes[0, DEPTH] = 0, len(points), 0
    count, node = 1, 0
    while node < count:
        start, end = nodes[node, START], nodes[node, END]
        low_x = low_y = low_z = np.inf
        high_x = high_y = high_z = -np.inf
        for row in range(np.uint64(start), np.uint64(end)):
            x, y, z = points[row, 0], points[row, 1], points[row, 2]
            low_x, low_y, low_z = min(low_x, x), min(low_y, y), min(low_z, z)
            high_x, high_y, high_z = max(high_x, x), max(high_y, y), max(high_z, z)
        box = boxes[node]
        box[0], box[1], box[2], box[3], box[4], box[5] = low_x, low_y, low_z, high_x, high_y, high_z
        axis = 0
        for other in range(1, 3):
            if box[HIGH + other] - box[other] > box[HIGH + axis] - box[axis]:
                axis = other
        nodes[node, CHILD], nodes[node, AXIS] = 0, axis
        if end - start > LEAF_POINTS and box[HIGH + axis] > box[axis]:
            if count + 2 > len(nodes):
                return 0
            plane = (box[axis] + box[HIGH + axis]) / 2
            plane = box[PLANE] = plane if plane > box[axis] else box[HIGH + axis]
            middle = np.uint64(start)
            for row in range(np.uint64(start), np.uint64(end)):
                # Swapping every row costs less than a branch that cannot be predicted.
                below = np.uint64(points[row, axis] < plane)
                for column in range(3):
                    points[row, column], points[middle, column] = points[middle, column], points[row, column]
                order[row], order[middle] = order[middle], order[row]
                middle += below
            nodes[node, CHILD] = count
            nodes[count, START], nodes[count, END] = start, middle
            nodes[count + 1, START], nodes[count + 1, END] = middle, end
            nodes[count, DEPTH] = nodes[count + 1, DEPTH] = nodes[node, DEPTH] + 1
            count += 2
        node += 1
    return count


@compile_kernel()
def merge_duplicates(
    points: np.ndarray, order: np.ndarray, nodes: np.ndarray, leaves: np.ndarray, rows: np.ndarray
) -> int:
    """Closes up identical points, which always share a leaf. Fills `rows`; returns how many remain."""
    kept = 0
    for leaf in leaves:
        first = kept
        for row in range(nodes[leaf, START], nodes[leaf, END]):
            x, y, z = points[row, 0], points[row, 1], points[row, 2]
            same = np.int64(kept)
            for other in range(np.uint64(first), np.uint64(kept)):
                if (points[other, 0] == x) & (points[other, 1] == y) & (points[other, 2] == z):
                    same = np.int64(other)
            rows[order[row]] = same
            if same == kept:
                points[kept, 0], points[kept, 1], points[kept, 2] = x, y, z
                kept += 1
        nodes[leaf, START], nodes[leaf, END] = first, kept
    return kept


@compile_kernel()
def search_tree(
    points: np.ndarray,
    nodes: np.ndarray,
    boxes: np.ndarray,
    queries: np.ndarray,
    most: int,
    ties_only: bool,
    pending: np.ndarray,
    gaps: np.ndarray,
    best: np.ndarray,
    squared: np.ndarray,
    counts: np.ndarray,
    found: np.ndarray,
) -> int:
    """Each query's `most` nearest points, or only those of them that tie with the nearest.

    pending, gaps, best: working space, as long as the tree is deep and as `most`.
    Fills `squared` (nearest distance) and `counts` by query, and `found` with all results in a row.
    Returns the length of `found`.
    """
    total = 0
    for query in range(len(queries)):
        x, y, z = queries[query, 0], queries[query, 1], queries[query, 2]
        count, bound = 0, np.inf
        pending[0], gaps[0], waiting = 0, 0.0, 1
        while waiting:
            waiting -= 1
            if gaps[waiting] > bound:
                continue
            node = np.uint64(pending[waiting])
            while True:
                if count:
                    gap_x = max(boxes[node, LOW] - x, max(x - boxes[node, HIGH], 0.0))
                    gap_y = max(boxes[node, LOW + 1] - y, max(y - boxes[node, HIGH + 1], 0.0))
                    gap_z = max(boxes[node, LOW + 2] - z, max(z - boxes[node, HIGH + 2], 0.0))
                    if gap_x * gap_x + gap_y * gap_y + gap_z * gap_z > bound:
                        break
                child = nodes[node, CHILD]
                if child:
                    beyond = queries[query, np.uint64(nodes[node, AXIS])] - boxes[node, PLANE]
                    pending[waiting], gaps[waiting] = child + (beyond < 0), beyond * beyond
                    waiting += 1
                    node = np.uint64(child + (beyond >= 0))
                    continue
                for row in range(np.uint64(nodes[node, START]), np.uint64(nodes[node, END])):
                    dx, dy, dz = points[row, 0] - x, points[row, 1] - y, points[row, 2] - z
                    distance = dx * dx + dy * dy + dz * dz
                    if distance > bound or (count == most and distance >= best[most - 1]):
                        continue
                    place = min(count, most - 1)
                    count = place + 1
                    while place and best[place - 1] > distance:
                        best[place], found[total + place] = best[place - 1], found[total + place - 1]
                        place -= 1
                    best[place], found[total + place] = distance, row
                    if ties_only:
                        bound = best[0] * TIE_RATIO
                        if bound == 0:
                            waiting = 0
                            break
                    if count == most:
                        bound = min(bound, best[most - 1])
                break
        while best[count - 1] > bound:
            count -= 1
        squared[query], counts[query] = best[0], count
        total += count
    return total
