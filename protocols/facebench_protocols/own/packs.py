"""InsightFace's .bin packs of pairs.

A pack is a pickle. Its opcodes are only read here: a global stays a name and a call stays a record
of its arguments, so nothing that a pack names is ever imported or run.
"""

import pickletools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from facebench import InputError
from facebench.base import Array, Pairs
from facebench.datasets import refuse_one_kind

MAX_BYTES = 2_000_000_000

_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_LITERALS = {
    *("INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "FLOAT", "BINFLOAT"),
    *("STRING", "BINSTRING", "SHORT_BINSTRING", "BINBYTES", "SHORT_BINBYTES", "BINBYTES8"),
    *("BYTEARRAY8", "UNICODE", "BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8", "GLOBAL"),
}
_IGNORED_OPCODES = {"PROTO", "FRAME", "READONLY_BUFFER"}
_NUMBER_TYPES = {"b1", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"}


@dataclass
class _Call:
    """A call that unpickling would have made."""

    function: str
    arguments: tuple[Any, ...]
    state: Any = None


def read_pack(path: Path) -> tuple[list[bytes], Array, Pairs]:
    """Return a pack's distinct encoded pictures, the first place of each, and the pairs."""
    try:
        if (size := path.stat().st_size) > MAX_BYTES:
            raise InputError(f"{path} has {size:,} bytes, past the limit of {MAX_BYTES:,}.")
        encoded, answers = map(_plain, _walk(path.read_bytes()))
        pictures = _pictures(encoded)
        same = np.array([_answer(_plain(answer)) for answer in answers], bool)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}.") from None
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged, or is not an InsightFace pack of pictures and answers "
            f"({str(error)[:200]}). Nothing in it was run. Get it again."
        ) from None
    if len(pictures) != 2 * len(same) or not pictures:
        raise InputError(
            f"{path} has {len(pictures):,} pictures for {len(same):,} pairs; expected two for each."
        )
    numbers = {picture: number for number, picture in enumerate(dict.fromkeys(pictures))}
    rows = np.array([numbers[picture] for picture in pictures])
    pairs = Pairs(rows[::2], rows[1::2], same)
    refuse_one_kind(str(path), pairs)
    return list(numbers), np.unique(rows, return_index=True)[1], pairs


def _walk(content: bytes) -> Any:
    stack: list[Any] = []
    marked: list[list[Any]] = []
    memo: dict[Any, Any] = {}
    for opcode, argument, _ in pickletools.genops(content):
        match name := opcode.name:
            case "MARK":
                marked.append(stack)
                stack = []
            case "TUPLE" | "LIST":
                items, stack = stack, marked.pop()
                stack.append(tuple(items) if name == "TUPLE" else items)
            case "APPENDS":
                items, stack = stack, marked.pop()
                stack[-1].extend(items)
            case "APPEND":
                stack[-2].append(stack.pop())
            case "EMPTY_LIST":
                stack.append([])
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack[-int(name[-1]) :] = [tuple(stack[-int(name[-1]) :])]
            case "PUT" | "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
                memo[len(memo) if argument is None else argument] = stack[-1]
            case "GET" | "BINGET" | "LONG_BINGET":
                stack.append(memo[argument])
            case "STACK_GLOBAL":
                stack[-2:] = [" ".join(stack[-2:])]
            case "REDUCE":
                stack[-2:] = [_Call(stack[-2].rpartition(" ")[2], stack[-1])]
            case "BUILD":
                stack[-2].state = stack[-1]
                stack.pop()
            case "STOP":
                return stack.pop()
            case _ if name in _LITERALS or name in _CONSTANTS:
                stack.append(_CONSTANTS.get(name, argument))
            case _ if name not in _IGNORED_OPCODES:
                raise ValueError(f"it has the opcode {name}")
    raise ValueError("it breaks off")


def _plain(value: Any) -> Any:
    """Read the few calls by which pickle encodes bytes and NumPy's arrays and numbers."""
    if not isinstance(value, _Call):
        return value
    match value.function, value.arguments, value.state:
        case ("encode" | "bytearray", (content, *_), _):
            return _bytes(content)
        case "scalar", (dtype, content), _:
            return _array(dtype, content, ())
        case "_frombuffer", (content, dtype, shape, *_), _:
            return _array(dtype, content, shape)
        case "_reconstruct", _, (_, shape, dtype, _, content):
            return content if isinstance(content, list) else _array(dtype, content, shape)
    raise ValueError(f"it asks to call {value.function}")


def _array(dtype: _Call, content: Any, shape: tuple[int, ...]) -> Array:
    if not isinstance(code := dtype.arguments[0], str) or code not in _NUMBER_TYPES:
        raise ValueError("it has an array of something other than numbers")
    order = ">" if dtype.state[1] == ">" else "<"
    return np.frombuffer(_bytes(content), order + code).reshape(shape)


def _bytes(value: Any) -> bytes:
    match plain := _plain(value):
        case str():  # Python 2's strings, which pickletools reads as Latin-1
            return plain.encode("latin-1")
        case bytes() | bytearray():
            return bytes(plain)
        case np.ndarray() if plain.itemsize == 1:
            return plain.tobytes()
    raise ValueError(f"it has a {type(plain).__name__} in place of an encoded picture")


def _pictures(encoded: Any) -> list[bytes]:
    """Convert each object once, since a small pack may refer to one many times."""
    items = list(encoded)
    distinct = {key: _bytes(item) for key, item in {id(item): item for item in items}.items()}
    return [distinct[id(item)] for item in items]


def _answer(value: Any) -> bool:
    if not isinstance(value, int | float | np.generic | np.ndarray) or value not in (0, 1):
        raise ValueError("it has an answer that is neither true nor false")
    return bool(value)
