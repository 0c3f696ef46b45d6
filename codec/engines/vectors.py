"""Vector operations in LLVM's terms, for the CPU that numba compiles for."""

from collections.abc import Sequence

from llvmlite import ir
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features

_CHOSEN = config.CPU_FEATURES  # type: ignore[attr-defined]
_FEATURES = (get_host_cpu_features() if _CHOSEN is None else _CHOSEN).split(",")
LANES = 16 if "+avx512bw" in _FEATURES else 8
HAS_INT8_PRODUCT = "+avx2" in _FEATURES
_HAS_VNNI = ("+avx512vnni" if LANES == 16 else "+avxvnni") in _FEATURES
SUMS_IN_SHORTS = HAS_INT8_PRODUCT and not _HAS_VNNI
"""Without VNNI, x86 multiplies bytes into 16-bit sums, and widening those costs as much again."""
INSTRUCTIONS = ("AVX-512" if LANES == 16 else "AVX2") + " VNNI" * _HAS_VNNI if HAS_INT8_PRODUCT else "float32"

BYTE, SHORT, INT, LONG, FLOAT = ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.FloatType()


class Vectors:
    """Emits operations on vectors of `count` lanes. Addresses are plain numbers."""

    def __init__(self, builder: ir.IRBuilder, count: int) -> None:
        self.builder, self.count = builder, count

    def of(self, lane: ir.Type) -> ir.VectorType:
        return ir.VectorType(lane, self.count)

    def step(self, start: ir.Value, index: ir.Value, size: ir.Value) -> ir.Value:
        return self.builder.add(start, self.builder.mul(index, size))

    def pointer(self, kind: ir.Type, address: ir.Value, offset: int = 0) -> ir.Value:
        return self.builder.inttoptr(self.builder.add(address, LONG(offset)), kind.as_pointer())

    def index(self, address: ir.Value, offset: int = 0) -> ir.Value:
        """One int32, widened."""
        return self.builder.sext(self.builder.load(self.pointer(INT, address, offset)), LONG)

    def load(self, lane: ir.Type, address: ir.Value, offset: int = 0) -> ir.Value:
        return self.builder.load(self.pointer(self.of(lane), address, offset), align=1)

    def store(self, value: ir.Value, address: ir.Value, offset: int = 0) -> None:
        self.builder.store(value, self.pointer(value.type, address, offset), align=1)

    def constant(self, lane: ir.Type, value: float) -> ir.Value:
        return ir.Constant(self.of(lane), [value] * self.count)

    def splat(self, value: ir.Value) -> ir.Value:
        first = self.builder.insert_element(self.constant(value.type, 0), value, INT(0))
        return self.builder.shuffle_vector(first, first, self.constant(INT, 0))

    def floats(self, value: ir.Value) -> ir.Value:
        return value if value.type.element == FLOAT else self.builder.sitofp(value, self.of(FLOAT))

    def clamped(self, value: ir.Value, low: ir.Value, high: ir.Value) -> ir.Value:
        if value.type.element == FLOAT:
            larger, smaller, kind, flags = "maxnum", "minnum", "f32", ["nnan"]
        else:
            larger, smaller, kind, flags = "smax", "smin", str(value.type.element), []
        for name, limit in ((larger, low), (smaller, high)):
            value = self.call(f"llvm.{name}.v{self.count}{kind}", value.type, value, limit, flags=flags)
        return value

    def divided(self, value: ir.Value, power_of_two: int) -> ir.Value:
        """int16 over a constant, rounded with ties to even."""
        builder, shift = self.builder, self.constant(SHORT, power_of_two.bit_length() - 1)
        odd = builder.and_(builder.ashr(value, shift), self.constant(SHORT, 1))
        return builder.ashr(builder.add(builder.add(value, odd), self.constant(SHORT, power_of_two // 2 - 1)), shift)

    def interleaved(self, even: ir.Value, odd: ir.Value) -> ir.Value:
        """The low 16 bits of each 32-bit lane, from two vectors in turn."""
        builder, both = self.builder, Vectors(self.builder, 2 * self.count)
        raised = builder.shl(builder.bitcast(odd, self.of(INT)), self.constant(INT, 16))
        lane_indices = ir.Constant(
            both.of(INT), [lane_index + both.count * (lane_index % 2) for lane_index in range(both.count)]
        )
        return builder.shuffle_vector(
            *(builder.bitcast(vector, both.of(SHORT)) for vector in (even, raised)), lane_indices
        )

    def multiply_add(self, total: ir.Value, inputs: ir.Value, weights: ir.Value) -> ir.Value:
        """A lane is one float, or four unsigned input bytes against four signed weights."""
        kind = total.type
        if kind.element == FLOAT:
            return self.call(f"llvm.fmuladd.v{self.count}f32", kind, inputs, weights, total)
        return self.call(f"llvm.x86.avx512.vpdpbusd.{32 * self.count}", kind, total, inputs, weights)

    def pair_sums(self, inputs: ir.Value, weights: ir.Value) -> ir.Value:
        """Two int16 a lane, each from two unsigned bytes and two signed. Weights within ±63 never saturate them."""
        name = "llvm.x86.avx512.pmaddubs.w.512" if self.count == 16 else "llvm.x86.avx2.pmadd.ub.sw"
        operands = [self.builder.bitcast(value, ir.VectorType(BYTE, 4 * self.count)) for value in (inputs, weights)]
        return self.call(name, ir.VectorType(SHORT, 2 * self.count), *operands)

    def widened(self, pairs: ir.Value) -> ir.Value:
        """Each lane's two int16, added."""
        name = "llvm.x86.avx512.pmaddw.d.512" if self.count == 16 else "llvm.x86.avx2.pmadd.wd"
        return self.call(name, self.of(INT), pairs, ir.Constant(pairs.type, [1] * pairs.type.count))

    def pinned(self, value: ir.Value) -> ir.Value:
        """The value, computed here and now. LLVM would reorder a loop's sums until its weights left the registers."""
        return self.builder.asm(ir.FunctionType(value.type, [value.type]), "", "=v,0", [value], side_effect=True)

    def call(self, name: str, result: ir.Type, *values: ir.Value, flags: Sequence[str] = ()) -> ir.Value:
        kind = ir.FunctionType(result, [value.type for value in values])
        return self.builder.call(
            cgutils.get_or_insert_function(self.builder.module, kind, name), values, fastmath=flags
        )
