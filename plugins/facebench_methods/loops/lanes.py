"""Loops over SIMD vectors, which compare one sample with many at once.

An array "in lanes" has one more axis at the end, as long as a vector register, as a rule with a
sample in each lane. Lanes never mix, so a pair's result doesn't depend on its neighbours.

A `compiled` function is run once for each set of shapes, on stand-ins that write down what is done
to them, and LLVM turns that record into machine code. So Python's own loops and branches unroll,
a list of vectors is a tile of registers, and only `loop` is a loop at run time. No optimiser
rearranges the record: compiling takes about a tenth of a second, and nothing is kept on disk.
"""

import copy
import functools
import inspect
import math
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, Self, TypeAlias

import numpy as np
from llvmlite import ir
from numpy.typing import DTypeLike

from facebench import FloatArray
from facebench.base import Array
from facebench_methods.loops import processor

_INTEGER, _ADDRESS = ir.IntType(64), ir.IntType(8).as_pointer()
_ELEMENTS = {"float32": ir.FloatType(), "float64": ir.DoubleType(), "int64": _INTEGER}

_builder: ContextVar[ir.IRBuilder] = ContextVar("builder")
_compiling = threading.Lock()


def lane_count(dtype: DTypeLike = np.float32) -> int:
    """Return how many numbers a register holds."""
    return processor.current().register_bytes // np.dtype(dtype).itemsize


def scratch(dtype: DTypeLike, *shape: int) -> FloatArray:
    """Return zeros in lanes. They are aligned, as a load across two cache lines costs double."""
    width = processor.current().register_bytes
    memory = np.zeros((math.prod(shape) + 1) * width, np.uint8)
    start = -memory.ctypes.data % width
    return memory[start : start - width].view(dtype).reshape(*shape, lane_count(dtype))


def in_lanes(samples: FloatArray, multiple: int = 1) -> FloatArray:
    """Turn (count, ...) into (n_groups, ..., n_lanes), with n_groups a multiple of `multiple`.

    The last sample fills any spare lanes.
    """
    lanes = lane_count(samples.dtype)
    count = -(-len(samples) // (lanes * multiple)) * multiple
    groups = scratch(samples.dtype, count, *samples.shape[1:])
    for group, members in zip(groups, np.arange(count * lanes).reshape(-1, lanes), strict=True):
        group[:] = np.moveaxis(samples.take(members, axis=0, mode="clip"), 0, -1)
    return groups


class Index:
    """An integer that is known at run time only."""

    def __init__(self, value: ir.Value) -> None:
        self.value = value

    def __add__(self, other: "Integer") -> "Index":
        return Index(_builder.get().add(self.value, _integer(other))) if other else self

    def __sub__(self, other: "Integer") -> "Index":
        return Index(_builder.get().sub(self.value, _integer(other))) if other else self

    def __mul__(self, other: "Integer") -> "Index":
        return self if other == 1 else Index(_builder.get().mul(self.value, _integer(other)))

    def __rsub__(self, other: int) -> "Index":
        return Index(_INTEGER(other)) - self

    def __divmod__(self, other: int) -> tuple["Index", "Index"]:
        quotient = Index(_builder.get().udiv(self.value, _INTEGER(other)))
        return quotient, self - quotient * other

    __radd__, __rmul__ = __add__, __mul__

    def at_most(self, limit: "Integer") -> "Index":
        """Return the lesser of the two."""
        builder, other = _builder.get(), _integer(limit)
        return Index(builder.select(builder.icmp_signed("<", self.value, other), self.value, other))


Integer: TypeAlias = Index | int


def _integer(number: Integer) -> ir.Value:
    return number.value if isinstance(number, Index) else _INTEGER(number)


class Vector:
    """A register of floats. A product that is added to something becomes one multiply-add."""

    def __init__(self, value: ir.Value) -> None:
        self.value = value

    def __add__(self, other: "Vector | float") -> "Vector":
        return self._apply("fadd", other)

    def __sub__(self, other: "Vector | float") -> "Vector":
        return self._apply("fsub", other)

    def __mul__(self, other: "Vector | float") -> "Vector":
        return self._apply("fmul", other)

    def __truediv__(self, other: "Vector | float") -> "Vector":
        return self._apply("fdiv", other)

    def __rtruediv__(self, number: float) -> "Vector":
        return Vector(self.value.type(number)) / self

    __radd__, __rmul__ = __add__, __mul__

    def sqrt(self) -> "Vector":
        """Return each lane's square root."""
        kind = self.value.type
        name = f"llvm.sqrt.v{kind.count}{kind.element.intrinsic_name}"
        return Vector(_call(name, kind, self.value))

    def log(self) -> "Vector":
        """Return the logarithms of positive float32, to rounding. LLVM's goes lane by lane."""
        builder, kind = _builder.get(), self.value.type
        whole = ir.VectorType(ir.IntType(32), kind.count)
        bits = builder.bitcast(self.value, whole)
        # x = 2ᵉ m, where m is from √½ to √2, and ln m = 2 artanh((m − 1) / (m + 1)).
        lowest = whole(int(np.float32(0.5**0.5).view(np.int32)))
        exponent = builder.ashr(builder.sub(bits, lowest), whole(23))
        m = Vector(builder.bitcast(builder.sub(bits, builder.shl(exponent, whole(23))), kind))
        s = (m - 1.0) / (m + 1.0)
        square = s * s
        series = square * (square * (square * (square * (2 / 9) + 2 / 7) + 2 / 5) + 2 / 3) + 2.0
        # The last term keeps NaN and infinity from becoming numbers.
        return s * series + Vector(builder.sitofp(exponent, kind)) * math.log(2) + self * 0.0

    def _apply(self, instruction: str, other: "Vector | float") -> "Vector":
        operand = other.value if isinstance(other, Vector) else self.value.type(other)
        emit = getattr(_builder.get(), instruction)
        return Vector(emit(self.value, operand, flags=("contract",)))


class Numbers:
    """Stands for an array without lanes. A float goes to every lane, and an integer is an `Index`.

    Indices and slices work as in NumPy, but nothing checks them, and a negative one counts back
    from the start. The length of an argument's first axis is an `Index`, and a slice that starts at
    an `Index` has none.
    """

    def __init__(self, pointer: ir.Value, shape: tuple[Any, ...], dtype: str) -> None:
        self.pointer, self.shape, self.dtype = pointer, shape, dtype
        self.strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))

    def __getitem__(self, key: Any) -> Any:
        view = self._view(key)
        return view if view.shape else view._read()

    @property
    def zero(self) -> Vector:
        """A vector of zeros of this precision."""
        return Vector(_vector_type(self.dtype)(None))

    @property
    def T(self) -> Self:
        """The array with its axes reversed."""
        return self._like(self.pointer, self.shape[::-1], self.strides[::-1])

    def reshape(self, *shape: int) -> Self:
        """Give a contiguous array another shape."""
        return type(self)(self.pointer, shape, self.dtype)

    def part(self, start: Integer, length: Integer) -> Self:
        """Return ``self[start : start + length]``, where the start may be an `Index`."""
        return self._like(self._view(start).pointer, (length, *self.shape[1:]), self.strides)

    def vectors(self, offset: Integer) -> "Lanes":
        """See the memory from `offset` numbers on as vectors of neighbouring numbers."""
        builder = _builder.get()
        start = builder.gep(self.pointer, [_integer(offset)])
        return Lanes(
            builder.bitcast(start, _vector_type(self.dtype).as_pointer()), (1,), self.dtype
        )

    def prefetch(self) -> None:
        """Ask for the start of the array to be brought to the L2 cache. Any address will do."""
        builder, whole = _builder.get(), ir.IntType(32)
        address = builder.bitcast(self.pointer, _ADDRESS)
        _call("llvm.prefetch.p0", ir.VoidType(), address, whole(0), whole(2), whole(1))

    def _view(self, key: Any) -> Self:
        keys = key if isinstance(key, tuple) else (key,)
        offset: Integer = 0
        shape, strides = [], []
        for axis, (size, stride) in enumerate(zip(self.shape, self.strides, strict=True)):
            place = keys[axis] if axis < len(keys) else slice(None)
            if isinstance(place, slice):
                stop, place = size if place.stop is None else place.stop, place.start or 0
                shape.append(None if stop is None or isinstance(place, Index) else stop - place)
                strides.append(stride)
            offset += place * stride
        pointer = _builder.get().gep(self.pointer, [_integer(offset)]) if offset else self.pointer
        return self._like(pointer, tuple(shape), tuple(strides))

    def _like(self, pointer: ir.Value, shape: tuple[Any, ...], strides: tuple[int, ...]) -> Self:
        view = copy.copy(self)
        view.pointer, view.shape, view.strides = pointer, shape, strides
        return view

    def _read(self) -> Vector | Index:
        builder = _builder.get()
        number = builder.load(self.pointer)
        if number.type == _INTEGER:
            return Index(number)
        kind = _vector_type(self.dtype)
        first = builder.insert_element(kind(ir.Undefined), number, _INTEGER(0))
        everywhere = ir.VectorType(ir.IntType(32), kind.count)(None)
        return Vector(builder.shuffle_vector(first, first, everywhere))


class Lanes(Numbers):
    """Stands for an array in lanes, without its last axis: an entry is a `Vector`."""

    def __setitem__(self, key: Any, vector: Vector) -> None:
        _builder.get().store(vector.value, self._view(key).pointer, align=4)

    def _read(self) -> Vector:
        return Vector(_builder.get().load(self.pointer, align=4))


def loop(
    start: Integer, stop: Integer, step: int = 1, *, carry: list[Vector] | None = None
) -> Iterator[Index]:
    """Loop at run time, like `range`. The body must not be left early.

    The vectors in the list `carry` pass from round to round, and out of the loop. Whatever else the
    body computes is valid within it only.
    """
    builder, carry = _builder.get(), [] if carry is None else carry
    first, last, within = _integer(start), _integer(stop), "<" if step > 0 else ">"
    before, body, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.cbranch(builder.icmp_signed(within, first, last), body, after)

    builder.position_at_end(body)
    initial = [first, *(vector.value for vector in carry)]
    inside = [builder.phi(value.type) for value in initial]
    carry[:] = map(Vector, inside[1:])
    yield Index(inside[0])
    final = [builder.add(inside[0], _INTEGER(step)), *(vector.value for vector in carry)]
    end = builder.block
    builder.cbranch(builder.icmp_signed(within, final[0], last), body, after)

    builder.position_at_end(after)
    outside = [builder.phi(value.type) for value in initial]
    for merged in (inside, outside):
        for phi, old, new in zip(merged, initial, final, strict=True):
            phi.add_incoming(old, before)
            phi.add_incoming(new, end)
    carry[:] = map(Vector, outside[1:])


def compiled(function: Callable[..., None]) -> Callable[..., None]:
    """Compile a function on first use, for each processor, precision and set of shapes.

    Its positional parameters are annotated `Numbers` or `Lanes`, and take C-contiguous arrays. Its
    keyword parameters are constants of the compiled code.
    """

    @functools.wraps(function)
    def call(*arrays: Array, **constants: object) -> None:
        if not all(array.flags.c_contiguous and array.flags.aligned for array in arrays):
            raise ValueError(f"{function.__name__} takes aligned C-contiguous arrays only.")
        layouts = tuple((array.dtype, array.shape[1:]) for array in arrays)
        with _compiling:
            run = _machine_code(processor.current(), function, layouts, **constants)
        run(*(number for array in arrays for number in (array.ctypes.data, len(array))))

    return call


@functools.lru_cache(maxsize=256)
def _machine_code(
    target: processor.Processor,
    function: Callable[..., None],
    layouts: tuple[tuple[np.dtype[Any], tuple[int, ...]], ...],
    **constants: object,
) -> Callable[..., None]:
    module = ir.Module()
    signature = ir.FunctionType(ir.VoidType(), [_ADDRESS, _INTEGER] * len(layouts))
    run = ir.Function(module, signature, "run")
    run.attributes.add("nounwind")
    builder = ir.IRBuilder(run.append_basic_block())
    _builder.set(builder)

    stand_ins = []
    parameters = inspect.signature(function).parameters.values()
    for place, ((dtype, shape), parameter) in enumerate(zip(layouts, parameters, strict=False)):
        kind, element = parameter.annotation, _ELEMENTS[dtype.name]
        if kind is Lanes:
            if shape[-1] != lane_count(dtype):
                raise ValueError(f"{parameter.name} is not in this processor's lanes.")
            shape, element = shape[:-1], _vector_type(dtype.name)
        address, length = run.args[2 * place : 2 * place + 2]
        pointer = builder.bitcast(address, element.as_pointer())
        stand_ins.append(kind(pointer, (Index(length), *shape), dtype.name))
    function(*stand_ins, **constants)
    builder.ret_void()
    return target.load(module)


def _call(name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    builder = _builder.get()
    if name not in builder.module.globals:
        ir.Function(builder.module, ir.FunctionType(result, [a.type for a in arguments]), name)
    return builder.call(builder.module.get_global(name), arguments)


def _vector_type(dtype: str) -> ir.VectorType:
    return ir.VectorType(_ELEMENTS[dtype], lane_count(dtype))
