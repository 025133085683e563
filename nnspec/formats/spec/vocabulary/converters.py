"""The variations that change operands' types and values."""

# ruff: noqa: N803 - the names that specs use are AOSP's

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from nnspec.formats.spec.sandbox.values import listed
from nnspec.formats.spec.vocabulary.models import Model
from nnspec.formats.spec.vocabulary.types import OperandType
from nnspec.formats.spec.vocabulary.variants import Variant, VariantOperand
from nnspec.formats.spec.vocabulary.variations import Variation, keyword
from nnspec.model.dtypes import Array
from nnspec.model.errors import InvalidError, require

# AOSP saturates these types only. A value that does not fit another one is an error.
_SATURATION = {
    "TENSOR_QUANT8_ASYMM": (0, 255),
    "TENSOR_QUANT8_ASYMM_SIGNED": (-128, 127),
    "TENSOR_QUANT8_SYMM_PER_CHANNEL": (-127, 127),
    "TENSOR_QUANT16_ASYMM": (0, 65535),
    "UINT32": (0, np.inf),
}
# The first of these that a conversion produces gives it its name.
_NAMES_BY_TYPE = {
    "TENSOR_QUANT8_SYMM_PER_CHANNEL": "channelQuant8",
    "TENSOR_QUANT8_ASYMM": "quant8",
    "TENSOR_QUANT8_ASYMM_SIGNED": "quant8_signed",
    "TENSOR_INT32": "int32",
    "TENSOR_FLOAT16": "float16",
}
# What float32 tensors and scalars become.
_AUTOMATIC_TYPES = {
    "float16": ("TENSOR_FLOAT16", "FLOAT16"),
    "int32": ("TENSOR_INT32", "INT32"),
    "quant8": ("TENSOR_QUANT8_ASYMM", None),
    "quant8_signed": ("TENSOR_QUANT8_ASYMM_SIGNED", None),
}
# The fused activation's code, and its bounds.
ACTIVATIONS = {"none": (0, None, None), "relu": (1, 0.0, None), "relu1": (2, -1.0, 1.0), "relu6": (3, 0.0, 6.0)}


def _dequantized(stored: Array, kind: OperandType) -> Array:
    """An operand's real values in float32, whose rounding shows in the digits of every converted value."""
    real = (stored.astype(np.float32) - kind.zeroPoint) * (kind.scale or 1)
    if kind.extraParams:
        real = (real * _channel_scales(kind)).astype(np.float32)
    return np.asarray(real)


def _quantized(real: Any, kind: OperandType) -> Any:
    stored = real / (kind.scale or 1)
    if kind.extraParams:
        stored = stored / _channel_scales(kind)
    stored = stored + kind.zeroPoint  # also turns -0.0 into 0.0
    if kind.dtype.is_float:
        return stored
    stored = np.rint(stored, dtype=np.float64)
    if kind.type in _SATURATION:
        low, high = _SATURATION[kind.type]
        stored = np.minimum(np.maximum(stored, low), high)
    return stored


def _channel_scales(kind: OperandType) -> Array:
    assert kind.extraParams
    scales = kind.extraParams.broadcast_scales(len(kind.shape))
    channels = kind.shape[kind.extraParams.channelDim]
    require(scales.size in (1, channels), f"{scales.size} scales for {channels} channels")
    return scales


def _integer(value: int) -> Array:
    return np.array([value], np.int32)


class DataTypeConverter(Variation):
    words = tuple(_AUTOMATIC_TYPES)

    def __init__(self, targetType: Any = None, name: Any = None, scale: Any = None, zeroPoint: Any = None) -> None:
        super().__init__(name)
        self.target_type = None if targetType is None else keyword(targetType, self.words, "the target type")
        self.quantization = scale, zeroPoint
        self._subgraph_converters: dict[Model, DataTypeConverter] = {}

    def default_name(self) -> str:
        if self.target_type:
            return self.target_type
        require(self.targets, "DataTypeConverter needs a target type, or operands from Identify")
        produced = [_new_type(how)[0] for how in self.targets.values() if type(how) is not DataTypeConverter]
        return next((name for kind, name in _NAMES_BY_TYPE.items() if kind in produced), "float32")

    def apply(self, variant: Variant) -> Variant | None:
        if self.target_type and not self.targets:  # the first model decides for all later ones, as in AOSP
            self.targets = self._float32_operands(variant, *_AUTOMATIC_TYPES[self.target_type])
        return super().apply(variant)

    def _float32_operands(self, variant: Variant, tensor_type: str, scalar_type: str | None) -> dict[Any, Any]:
        new_types: dict[str, Any] = {"TENSOR_FLOAT32": [tensor_type], "FLOAT32": [scalar_type]}
        if scalar_type is None:
            require(
                all(each is not None for each in self.quantization), f"{self.target_type} needs a scale and a zeroPoint"
            )
            new_types = {"TENSOR_FLOAT32": [tensor_type, *self.quantization]}
        return {
            operand: self._converter_for(operand.subgraph.model) if operand.subgraph else new_types[operand.type.type]
            for operand in variant.operands.values()
            if operand.subgraph or operand.type.type in new_types
        }

    def _converter_for(self, model: Model) -> DataTypeConverter:
        """The converter of a subgraph. Each model has one, so that a subgraph that is used twice stays one subgraph."""
        if model not in self._subgraph_converters:
            converter = self._subgraph_converters[model] = DataTypeConverter(self.target_type, None, *self.quantization)
            converter._subgraph_converters = self._subgraph_converters
        return self._subgraph_converters[model]

    def convert(self, operand: VariantOperand, how: Any) -> VariantOperand:
        if type(how) is DataTypeConverter and operand.subgraph:
            result = operand.changed(operand.type)
            result.subgraph = how.varied(operand.subgraph)
            return result
        name, *quantization = _new_type(how)
        new_type = OperandType(name, operand.type.shape, *quantization)
        if (values := operand.array) is None:
            return operand.changed(new_type)
        return operand.changed(new_type, _quantized(_dequantized(values, operand.type), new_type))


def _new_type(how: Any) -> Any:
    if not isinstance(how, (list, tuple)) or not 1 <= len(how) <= 4 or type(how[0]) is not str:
        raise InvalidError("DataTypeConverter needs (type,) or (type, scale, zero point) for each operand")
    return how


class DataLayoutConverter(Variation):
    words = ("nhwc", "nchw")
    supports_subgraphs = False

    def __init__(self, targetLayout: Any = "nchw", name: Any = None) -> None:
        super().__init__(name)
        self.layout = keyword(targetLayout, self.words, "the layout")

    def default_name(self) -> str:
        return self.layout

    def convert(self, operand: VariantOperand, how: Any) -> VariantOperand:
        order = [0, 3, 1, 2] if self.layout == "nchw" else [0, 2, 3, 1]
        kind, values = operand.type, operand.array
        if len(kind.shape) == 4:
            new_type = kind.reshaped([kind.shape[axis] for axis in order])
            return operand.changed(new_type, None if values is None else values.transpose(order))
        if kind.shape == (4,) and values is not None:
            return operand.changed(kind, values[order])
        if kind.type == "BOOL":
            return operand.changed(kind, [self.layout == "nchw"])
        raise self.unsuited(operand)


class AxisConverter(Variation):
    """Moves the axis that an operation works on, and drops others."""

    supports_subgraphs = False

    def __init__(self, origin: Any, target: Any, dim: Any, drop: Any = (), name: Any = None) -> None:
        super().__init__(name)
        self.rank, self.target = operator.index(dim), operator.index(target)
        dropped = [drop] if type(drop) is int else [operator.index(axis) for axis in listed(drop)]
        axes = (operator.index(origin), self.target, *dropped)
        require(self.rank <= 32 and all(-self.rank <= axis < self.rank for axis in axes), "an axis is out of range")
        self.dropped = {axis % self.rank for axis in dropped}
        require(self.target % self.rank not in self.dropped, "the target axis cannot be dropped")
        self.order = list(range(self.rank))
        self.order.insert(self.target % self.rank, self.order.pop(origin))
        self.kept = [axis for axis in range(self.rank) if axis not in self.dropped]
        self.new_axis = self.kept.index(self.target % self.rank)

    def default_name(self) -> str:
        return f"dim{len(self.kept)}_axis{self.new_axis}{'_neg' if self.target < 0 else ''}"

    def convert(self, operand: VariantOperand, how: Any) -> VariantOperand:
        kind, values = operand.type, operand.array
        if kind.type == "INT32":
            return operand.changed(kind, _integer(self.new_axis - (len(self.kept) if self.target < 0 else 0)))
        if len(kind.shape) != self.rank:
            raise self.unsuited(operand)
        new_type = kind.reshaped([kind.shape[self.order[axis]] for axis in self.kept])
        first_of_dropped = tuple(0 if axis in self.dropped else slice(None) for axis in range(self.rank))
        return operand.changed(new_type, None if values is None else values.transpose(self.order)[first_of_dropped])


class ActivationConverter(Variation):
    words = tuple(ACTIVATIONS)
    supports_subgraphs = False

    def __init__(self, act: Any = "relu", name: Any = None) -> None:
        super().__init__(name)
        self.activation = keyword(act, self.words, "the activation")

    def default_name(self) -> str:
        return self.activation

    def convert(self, operand: VariantOperand, how: Any) -> VariantOperand:
        code, low, high = ACTIVATIONS[self.activation]
        if operand.type.type == "INT32":
            return operand.changed(operand.type, _integer(code))
        if operand.role not in ("output", "ignored output"):
            raise self.unsuited(operand)
        if (values := operand.array) is None or low is None:
            return operand
        values = np.maximum(values, _quantized(low, operand.type))
        return operand.changed(
            operand.type, values if high is None else np.minimum(values, _quantized(high, operand.type))
        )
