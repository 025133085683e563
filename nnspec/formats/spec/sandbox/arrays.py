"""The pure part of numpy: each function with a bound on the size of its result."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from nnspec.formats.spec.sandbox import meter
from nnspec.formats.spec.sandbox.shapes import (
    broadcast_size,
    product_size,
    require_numbers,
    safe_to_compare,
    shape_of,
    size_of,
    volume,
)
from nnspec.formats.spec.sandbox.values import Builtin, Guarded, Module, admitted, builtins, no_instances
from nnspec.model.errors import suggestion

Size: TypeAlias = Callable[..., int]

_SCALAR_TYPES = "bool_ int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 half single double"
# Any other string could name a type of any size, or of Python objects.
_WORDS = frozenset(
    f"{_SCALAR_TYPES} bool int float f d i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 C F A K unsafe safe same_kind ij xy "
    "constant edge reflect symmetric wrap maximum minimum mean even odd clip raise left right stable quicksort".split()
)


# Others, such as `where`, leave part of a result as the memory was found.
_KEYWORD_NAMES = (
    "A M N a a_max a_min arr array ary atol axes axis axis1 axis2 b casting condition constant_values copy ddof "
    "decimals destination dimensions dtype endpoint equal_nan fill_value high indexing indices indices_or_sections "
    "initial k keepdims kind loc low m max mean min mode n nan ndmin neginf new_shape newshape num obj object offset "
    "order out p pad_width posinf reflect_type repeats replace reps retstep return_counts return_index return_inverse "
    "rtol scale seed shape shift side size source sparse start step stop v values weights x y "
)
_KEYWORDS = frozenset(_KEYWORD_NAMES.split())


def _argument(value: Any) -> Any:
    if isinstance(value, Builtin) and value.instances and issubclass(value.instances, (int, float, np.generic)):
        return value.instances
    if type(value) is str:
        if value not in _WORDS:
            raise ValueError(f"{value[:40]!r} is not a type or mode that a spec may give numpy")
    elif value is not None and not isinstance(value, np.dtype):
        meter.weigh(value)
        require_numbers(value)
    return value


def guard(function: Callable[..., Any], size: Size | None = None) -> Guarded:
    """Wrap a numpy function for a spec. `size` bounds its result, which is otherwise no larger than the arguments."""

    def guarded(*arguments: Any, **keywords: Any) -> Any:
        for name in keywords.keys() - _KEYWORDS:
            raise ValueError(f'a spec cannot give numpy "{name}"{suggestion(name, _KEYWORDS)}')
        values = [_argument(value) for value in arguments]
        named = {name: _argument(value) for name, value in keywords.items()}
        meter.current().spend(50)
        if size:
            meter.reserve(size(*values, **named))
        result = function(*values, **named)
        return type(result)(map(admitted, result)) if type(result) in (list, tuple) else admitted(result)

    return guarded


def _elementwise(*values: Any, **named: Any) -> int:
    return broadcast_size(*(each for each in (*values, *named.values()) if not isinstance(each, (str, type, np.dtype))))


def _of_shape(shape: Any, *_: Any, **__: Any) -> int:
    return volume(shape)


def _like(a: Any, fill_value: Any = None, dtype: Any = None) -> int:
    return size_of(a)


def _range_size(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> int:
    start, stop = (0, start) if stop is None else (start, stop)
    return math.ceil((float(stop) - float(start)) / float(step or 1))


def _padded_size(array: Any, pad_width: Any, *_: Any, **__: Any) -> int:
    shape = shape_of(array)
    widths = np.broadcast_to(pad_width, (len(shape), 2)).tolist()
    size = meter.extent(size + sum(width) for size, width in zip(shape, widths, strict=True))
    meter.reserve(size)
    meter.current().spend(200 + max(0, int(np.max(pad_width))))  # some modes fill a wide margin piece by piece
    return size


def _split_size(ary: Any, indices_or_sections: Any, axis: int = 0) -> int:
    """The cost of a split. Each piece is an array object, and indices out of order give pieces that overlap."""
    pieces = size_of(indices_or_sections) if np.ndim(indices_or_sections) else int(indices_or_sections)
    return pieces * 64


def _taken_size(a: Any, indices: Any, axis: int | None = None, *, mode: str = "raise") -> int:
    if mode == "wrap":
        raise ValueError("a spec cannot use take's mode wrap; use the indices modulo the length")
    return size_of(indices) * (1 if axis is None else size_of(a) // max(shape_of(a)[axis], 1))


def _reshaped_size(a: Any, shape: Any = None, *_: Any, newshape: Any = None, **__: Any) -> int:
    return volume(newshape if shape is None else shape)


def _outer_size(*values: Any, **_: Any) -> int:
    return len(values) * math.prod(map(size_of, values[:65]))


_ELEMENTWISE = (
    "abs absolute add allclose arccos arccosh arcsin arcsinh arctan arctan2 arctanh bitwise_and bitwise_or bitwise_xor "
    "cbrt ceil clip copysign cos cosh deg2rad divide exp exp2 expm1 fabs fix floor floor_divide fmax fmin fmod "
    "heaviside hypot invert isclose isfinite isinf isnan ldexp left_shift log "
    "log10 log1p log2 logical_and logical_not logical_or logical_xor maximum minimum mod multiply negative nextafter "
    "power rad2deg reciprocal remainder right_shift rint sign sin sinh sqrt square subtract tan tanh "
    "true_divide trunc"
)
_REDUCING = "all any argmax argmin argsort cumprod cumsum max mean min prod ravel squeeze sum swapaxes"
_REARRANGING = (
    "amax amin append array array_equal asarray ascontiguousarray atleast_1d atleast_2d average column_stack "
    "concatenate copy count_nonzero delete dstack expand_dims flatnonzero flip fliplr flipud frexp hstack median "
    "moveaxis nan_to_num ndim rot90 searchsorted shape size sort stack trace transpose unique vstack"
)
_SIZES: dict[str, Size | None] = {
    **dict.fromkeys(_ELEMENTWISE.split(), _elementwise),
    **dict.fromkeys(f"{_REDUCING} {_REARRANGING}".split()),
    **dict.fromkeys(("zeros", "ones", "full"), _of_shape),
    **dict.fromkeys(("zeros_like", "ones_like", "full_like"), _like),
    **dict.fromkeys(("dot", "matmul"), lambda a, b: product_size(a, b)),
    **dict.fromkeys(("split", "array_split"), _split_size),
    **dict.fromkeys(("outer", "kron", "meshgrid"), _outer_size),
    **dict.fromkeys(("round", "around"), lambda a, decimals=0: abs(int(decimals))),
    **dict.fromkeys(("tril", "triu"), lambda m, k=0: size_of(m) ** (2 if np.ndim(m) == 1 else 1)),
    **dict.fromkeys(("argwhere", "nonzero"), lambda a: size_of(a) * np.ndim(a)),
    **dict.fromkeys(("std", "var"), lambda a, *_, mean=None, **__: broadcast_size(a, mean)),
    "arange": _range_size,
    "broadcast_to": lambda array, shape: volume(shape),
    "diag": lambda v, k=0: (size_of(v) + abs(int(k))) ** 2 if np.ndim(v) == 1 else 0,
    "diff": lambda a, n=1, axis=-1: int(n) * (size_of(a) + 64),
    "eye": lambda N, M=None, k=0, dtype=None: volume((N, N if M is None else M)),  # noqa: N803
    "identity": lambda n, dtype=None: volume((n, n)),
    "indices": lambda dimensions, dtype=None: volume(dimensions) * size_of(dimensions),
    "insert": lambda arr, obj, values, axis=None: (size_of(arr) + 1) * (1 + max(size_of(obj), size_of(values))),
    "linspace": lambda start, stop, num=50, *_, **__: broadcast_size(start, stop) * max(int(num), 1),
    "ndindex": lambda *shape: volume(shape),
    "pad": _padded_size,
    "repeat": lambda a, repeats, axis=None: size_of(a) * int(np.max(repeats)),
    "reshape": _reshaped_size,
    "resize": lambda a, new_shape: volume(new_shape),
    "roll": lambda a, shift, axis=None: 64 * 2 ** min(max(size_of(shift), size_of(axis)), np.ndim(a)),
    "take": _taken_size,
    "take_along_axis": lambda arr, indices, axis: size_of(indices) * size_of(arr) // max(shape_of(arr)[axis], 1),
    "tensordot": lambda a, b, axes=2: size_of(a) * size_of(b),
    "tile": lambda A, reps: size_of(A) * volume(reps),  # noqa: N803
    "unravel_index": lambda indices, shape: size_of(indices) * size_of(shape),
    "where": lambda condition, *two: broadcast_size(condition, *two) * (1 if two else np.ndim(condition)),
}
_FUNCTIONS = {name: guard(getattr(np, name), size) for name, size in _SIZES.items()}


def _comparison(function: np.ufunc) -> Guarded:
    return guard(lambda left, right, /: function(safe_to_compare(left), safe_to_compare(right)), _elementwise)


_FUNCTIONS |= {
    function.__name__: _comparison(function)
    for function in (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
}


def _own_method(name: str, size: Size | None = None) -> Guarded:
    return guard(lambda array, /, *values, **named: getattr(array, name)(*values, **named), size)


def _to_list(array: Any) -> Any:
    meter.current().spend(meter.length(array) // 2 * max(array.ndim // 2, 1))  # each item becomes an object
    return array.tolist()


DATA = ("T", "dtype", "itemsize", "nbytes", "ndim", "shape", "size")
METHODS: dict[str, Guarded] = {
    **{name: _own_method(name) for name in f"{_REDUCING} astype copy fill flatten item sort transpose view".split()},
    **{
        name: _own_method(name, _SIZES[name])
        for name in ("clip", "dot", "nonzero", "repeat", "round", "std", "take", "var")
    },
    "reshape": _own_method("reshape", lambda array, *shape, order="C": volume(shape)),
    "tolist": _to_list,
}

SCALAR_TYPES = {name: Builtin(name, guard(getattr(np, name)), getattr(np, name)) for name in _SCALAR_TYPES.split()}
ARRAY_TYPE = Builtin("ndarray", no_instances, np.ndarray)


def module(random: Module) -> Module:
    members = {
        **builtins(_FUNCTIONS),
        **builtins({name: guard(getattr(np, name)) for name in ("dtype", "finfo", "iinfo")}),
        **SCALAR_TYPES,
        # Until numpy 1.24, which older specs were written for, these were Python's own.
        **{kind.__name__: Builtin(kind.__name__, guard(kind), kind) for kind in (bool, int, float)},
        **{name: Builtin(name, no_instances, getattr(np, name)) for name in ("floating", "integer", "number")},
        "ndarray": ARRAY_TYPE,
        **{name: getattr(np, name) for name in ("e", "inf", "nan", "newaxis", "pi")},
        "empty": Builtin("empty", _FUNCTIONS["zeros"]),  # uninitialized memory is not the spec's to read
        "empty_like": Builtin("empty_like", _FUNCTIONS["zeros_like"]),
        "linalg": Module("numpy.linalg", builtins({"norm": guard(_vector_norm)})),
        "random": random,
    }
    return Module("numpy", members)


def _vector_norm(x: Any, *, axis: Any = None, keepdims: bool = False) -> Any:
    return np.linalg.norm(x, axis=axis, keepdims=keepdims)
