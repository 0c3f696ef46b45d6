"""Runs the product for an x86 CPU that need not be this one, with its byte products spelt out in plain vectors.

The arguments are its 32-bit lanes and "vnni" or "plain". Standard input has pickled cases.
"""

import pickle
import sys

import numpy as np
from llvmlite import ir

from viewpcgc.codec.engines import vectors
from viewpcgc.codec.engines.vectors import BYTE, INT, SHORT, Vectors


def summed_products(vectors, left, right, lane, terms):
    """Each int32 sums `terms` products of neighbouring lanes. Bytes on the left have no sign."""
    builder = vectors.builder
    count = 32 * vectors.count // lane.width
    left, right = (builder.bitcast(each, ir.VectorType(lane, count)) for each in (left, right))
    wide, narrow = ir.VectorType(INT, count), ir.VectorType(INT, count // terms)
    products = builder.mul((builder.zext if lane == BYTE else builder.sext)(left, wide), builder.sext(right, wide))
    total = narrow([0] * narrow.count)
    for term in range(terms):
        total = builder.add(total, builder.shuffle_vector(products, products, narrow(list(range(term, count, terms)))))
    return total


def pair_sums(vectors, inputs, weights):
    pairs = Vectors(vectors.builder, 2 * vectors.count)
    limits = pairs.constant(INT, -(2**15)), pairs.constant(INT, 2**15 - 1)
    return pairs.builder.trunc(
        pairs.clamped(summed_products(vectors, inputs, weights, BYTE, 2), *limits), pairs.of(SHORT)
    )


if __name__ == "__main__":
    vectors.LANES, vectors.SUMS_IN_SHORTS = int(sys.argv[1]), sys.argv[2] != "vnni"
    Vectors.pair_sums, Vectors.pinned = pair_sums, lambda self, value: value
    Vectors.widened = lambda self, pairs: summed_products(self, pairs, pairs.type([1] * pairs.type.count), SHORT, 2)
    Vectors.multiply_add = lambda self, total, *bytes_: self.builder.add(total, summed_products(self, *bytes_, BYTE, 4))
    from viewpcgc.codec.engines.cpu import run_on_cpu

    print(sum(np.array_equal(run_on_cpu(*given), expected) for given, expected in pickle.load(sys.stdin.buffer)))
