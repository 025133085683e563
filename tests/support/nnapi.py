"""NNAPI tests of one operation, built from Python values."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from nnspec.graph.rewriting import graph_of
from nnspec.model.dtypes import LiteRtType, NnapiType
from nnspec.model.errors import Location
from nnspec.model.graph import NnapiOperand, Operation, OperatorSet, Quantization, Tensor
from nnspec.model.testcase import TestCase
from nnspec.runtime.interpreter import execute

TYPES = {
    "bool": NnapiType.TENSOR_BOOL8,
    "float16": NnapiType.TENSOR_FLOAT16,
    "float32": NnapiType.TENSOR_FLOAT32,
    "int32": NnapiType.TENSOR_INT32,
    "int64": LiteRtType.TENSOR_INT64,
    "uint8": NnapiType.TENSOR_QUANT8_ASYMM,
    "int8": NnapiType.TENSOR_QUANT8_ASYMM_SIGNED,
    "symm8": NnapiType.TENSOR_QUANT8_SYMM,
    "uint16": NnapiType.TENSOR_QUANT16_ASYMM,
    "int16": NnapiType.TENSOR_QUANT16_SYMM,
}
_SCALARS = {bool: NnapiType.BOOL, int: NnapiType.INT32, float: NnapiType.FLOAT32, np.float16: NnapiType.FLOAT16}
PLACE = Location(Path("test.mod.py"), 7, 1)


def result(kind="float32", scale=0.0, zero_point=0, shape=(), name="out"):
    return Tensor(name, TYPES[kind], tuple(shape), Quantization(float(scale), int(zero_point)))


def tensor(values, kind="float32", scale=0.0, zero_point=0, name="t"):
    data = np.asarray(values, TYPES[kind].storage)
    return replace(result(kind, scale, zero_point, data.shape, name), data=data)


def per_channel(values, scales, axis):
    quantization = Quantization(channel_scales=tuple(map(float, scales)), channel_axis=axis)
    return replace(tensor(values, "int8"), dtype=NnapiType.TENSOR_QUANT8_SYMM_PER_CHANNEL, quantization=quantization)


def omitted(kind="float32"):
    return replace(result(kind, name="omitted"), nnapi=NnapiOperand(omitted=True))


def like(source):
    """An output with the type and quantization of an input."""
    return Tensor("out", source.dtype, (), source.quantization)


def random_tensor(random, shape, kind, scale=None, zero_point=None):
    if kind.startswith("float"):
        return tensor(random.normal(size=shape), kind)
    low, high = TYPES[kind].range
    scale = np.float32(2 ** random.uniform(-7, -2)) if scale is None else scale
    zero_point = random.integers(low, high + 1) if zero_point is None else zero_point
    return tensor(random.integers(low, high + 1, shape), kind, scale, zero_point)


def operand(value):
    """A Python scalar is a scalar operand, and a list a TENSOR_INT32."""
    if isinstance(value, Tensor):
        return value
    if isinstance(value, list):
        return tensor(value, "int32")
    value = int(value) if isinstance(value, np.integer) else value
    return Tensor("scalar", _SCALARS[type(value)], (), data=np.array([value]))


def case(operator, *inputs, out=None):
    inputs = tuple(map(operand, inputs))
    outputs = tuple(out) if isinstance(out, list) else (out or like(inputs[0]),)
    graph = graph_of(OperatorSet.NNAPI, [Operation(operator, inputs, outputs, location=PLACE)], outputs)
    return TestCase(operator.lower(), graph, (None,) * len(graph.inputs), (None,) * len(outputs), PLACE)


def run(operator, *inputs, out=None):
    """The result, or the list of them when `out` is a list."""
    results = execute(case(operator, *inputs, out=out))
    return results if isinstance(out, list) else results[0]
