"""Sixteen floats handled as one value, which LLVM maps onto whatever SIMD the machine has.

numba's auto-vectoriser cannot keep a block of sums in registers; these few operations can.
Offsets count elements from the start of a C-ordered array, and are not checked.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from fusionkit import Array
from fusionkit_plugins.solvers.compiled import subroutine

WIDTH = 16
CACHE_LINE = 64
intrinsic: Any = extending.intrinsic  # its stubs count the typing context as an argument


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, WIDTH))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.gep(data, [args[1]])


def _lanes_address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    vector = context.get_value_type(Lanes(signature.args[0].dtype))
    return builder.bitcast(_address(context, builder, signature, args), vector.as_pointer())


def _indices(values: Any) -> Any:
    return ir.Constant(ir.VectorType(ir.IntType(32), len(values)), list(values))


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The sixteen elements from `offset` on."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_lanes_address(context, builder, signature, args), align=4)

    return Lanes(array.dtype)(array, types.intp), build


@intrinsic
def load_double(_: Any, array: Any, offset: Any) -> Any:
    """`load`, in double precision."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = builder.load(_lanes_address(context, builder, signature, args), align=4)
        return builder.fpext(lanes, context.get_value_type(signature.return_type))

    return Lanes(types.float64)(array, types.intp), build


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write the lanes, rounded to the array's precision."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        rounded = builder.fptrunc(args[2], context.get_value_type(Lanes(array.dtype)))
        builder.store(rounded, _lanes_address(context, builder, signature, args), align=4)

    return types.void(array, types.intp, lanes), build


def _repeated(context: Any, builder: Any, signature: Any, value: Any) -> Any:
    blank = ir.Constant(context.get_value_type(signature.return_type), None)
    first = builder.insert_element(blank, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, _indices([0] * WIDTH))


@intrinsic
def spread(_: Any, array: Any, offset: Any) -> Any:
    """The element at `offset`, in every lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = builder.load(_address(context, builder, signature, args))
        return _repeated(context, builder, signature, value)

    return Lanes(array.dtype)(array, types.intp), build


@intrinsic
def filled(_: Any, array: Any, value: Any) -> Any:
    """`value` in every lane, in the array's precision."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _repeated(context, builder, signature, args[1])

    return Lanes(array.dtype)(array, array.dtype), build


def _define(operation: Any, instruction: str) -> None:
    def typer(context: Any) -> Any:
        return lambda left, right: left if isinstance(left, Lanes) and left == right else None

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args)

    type_callable(operation)(typer)
    lower_builtin(operation, Lanes, Lanes)(build)


for _operation, _instruction in [("add", "fadd"), ("sub", "fsub"), ("mul", "fmul")]:
    _define(getattr(operator, _operation), _instruction)
    _define(getattr(operator, f"i{_operation}"), _instruction)


@intrinsic
def fma(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """``left * right + addend``, in one instruction where the machine has it."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name = f"llvm.fmuladd.v{WIDTH}f{left.dtype.bitwidth}"
        kind = ir.FunctionType(args[0].type, [args[0].type] * 3)
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return left(left, left, left), build


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(_sums(builder, [args[0]] * WIDTH), ir.IntType(32)(0))

    return lanes.dtype(lanes), build


@intrinsic
def row_sums(_: Any, array: Any, offset: Any) -> Any:
    """The sum of each row of the 16 x 16 block at `offset`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = _lanes_address(context, builder, signature, args)
        rows = [builder.load(builder.gep(first, [args[1].type(i)]), align=4) for i in range(WIDTH)]
        return _sums(builder, rows)

    return Lanes(array.dtype)(array, types.intp), build


def _sums(builder: Any, rows: list[Any]) -> Any:
    even, odd = (_indices(range(start, 2 * WIDTH, 2)) for start in (0, 1))
    while len(rows) > 1:
        rows = [
            builder.fadd(builder.shuffle_vector(a, b, even), builder.shuffle_vector(a, b, odd))
            for a, b in zip(rows[::2], rows[1::2], strict=True)
        ]
    return rows[0]


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """An uninitialised array that starts on a cache line."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.empty(size + CACHE_LINE, np.uint8)
    return raw[-raw.ctypes.data % CACHE_LINE :][:size].view(dtype).reshape(shape)


@subroutine
def array_sum(array: Array) -> float:
    """The sum of an array whose length is a multiple of sixteen."""
    sums = filled(array, 0)
    for at in range(0, len(array), WIDTH):
        sums += load(array, at)
    return total(sums)


@subroutine
def combine_rows(out: Array, matrix: Array, starts: Array, factors: Array, count: int) -> None:
    """Set `out` to the sum of `count` rows of `matrix`, each times its factor.

    `starts` holds the rows' offsets. It and `factors` need room for up to seven more entries.
    """
    for j in range(count, (count + 7) // 8 * 8):
        starts[j], factors[j] = starts[0], 0
    for at in range(0, len(out), WIDTH):
        store(out, at, filled(out, 0))
    for j in range(0, count, 8):
        f0, f1, f2 = spread(factors, j), spread(factors, j + 1), spread(factors, j + 2)
        f3, f4, f5 = spread(factors, j + 3), spread(factors, j + 4), spread(factors, j + 5)
        f6, f7 = spread(factors, j + 6), spread(factors, j + 7)
        r0, r1, r2, r3 = starts[j], starts[j + 1], starts[j + 2], starts[j + 3]
        r4, r5, r6, r7 = starts[j + 4], starts[j + 5], starts[j + 6], starts[j + 7]
        for at in range(0, len(out), WIDTH):
            part = fma(f1, load(matrix, r1 + at), fma(f0, load(matrix, r0 + at), load(out, at)))
            part = fma(f3, load(matrix, r3 + at), fma(f2, load(matrix, r2 + at), part))
            part = fma(f5, load(matrix, r5 + at), fma(f4, load(matrix, r4 + at), part))
            store(out, at, fma(f7, load(matrix, r7 + at), fma(f6, load(matrix, r6 + at), part)))
