"""Operations of 0.x to operations of 1.0: one step for each difference."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nnspec.formats.tosa.legacy import shapes
from nnspec.formats.tosa.legacy.old_operands import CONVOLUTIONS, OLD_OPERANDS, RENAMED, check_counts
from nnspec.model.dtypes import DType, TosaType
from nnspec.model.errors import InvalidError, located, require
from nnspec.model.graph import Operation, Tensor, Upgrade
from nnspec.operators.tosa import OPERATORS

Upgrader = Callable[[Operation], list[Operation]]

_SHAPE_OPERANDS_SINCE = "0.90"


def upgraded(operations: Sequence[Operation], outputs: Sequence[Tensor], version: str) -> list[Operation]:
    result = []
    for operation in operations:
        with located(operation.location, operation.operator):
            _check_operands(operation, version)
            attributes = {RENAMED.get(name, name): value for name, value in operation.attributes.items()}
            if operation.operator in OPERATORS and OPERATORS[operation.operator].has_nan_mode:
                attributes["nan_mode"] = "PROPAGATE"
            result += _UPGRADERS.get(operation.operator, _with_operands)(replace(operation, attributes=attributes))
    return _rescaled_before_reshaping(result, outputs)


def _check_operands(operation: Operation, version: str) -> None:
    if old_form := OLD_OPERANDS.get(operation.operator):
        counts = {old_form.inputs, old_form.inputs + old_form.shapes * (version >= _SHAPE_OPERANDS_SINCE)}
        check_counts(operation, *counts)
    for tensor in (*operation.inputs, *operation.outputs):
        if tensor.unsigned and operation.operator not in ("RESCALE", "CUSTOM", "COND_IF", "WHILE_LOOP"):
            raise InvalidError(f'"{tensor.name}" is U{tensor.dtype}, which only RESCALE takes')


def _constant(operation: Operation, role: str, dtype: DType, values: Any, unsigned: bool = False) -> Tensor:
    data = np.atleast_1d(np.array(values, np.float64 if dtype.is_float else np.int64))
    with located(operation.location, f"{operation.operator}: {role}"):
        if unsigned:
            require(0 <= data[0] < 1 << dtype.bits, f"value {data[0]} is not a U{dtype}")
            data = data.astype(dtype.storage)
        data = dtype.narrow(data)
    return Tensor(f"{operation.outputs[0].name}/{role}", dtype, data.shape, data=data, location=operation.location)


def _with_operands(operation: Operation, **changes: Any) -> list[Operation]:
    """Turn the attributes that 1.0 has as operands into constants."""
    if (old_form := OLD_OPERANDS.get(operation.operator)) is None:
        return [operation]
    attributes, inputs = {**operation.attributes, **changes}, list(operation.inputs)
    for position, (name, source) in enumerate(old_form.operands.items(), start=old_form.inputs):
        values = attributes.pop(name)
        if position == len(inputs):
            dtype = source if isinstance(source, DType) else source(operation)
            unsigned = name.endswith("_zp") and attributes.get(name.replace("_zp", "_unsigned"), False)
            inputs.append(_constant(operation, name, dtype, values, unsigned))
    return [replace(operation, inputs=tuple(inputs), attributes=attributes)]


def _without(operation: Operation, *names: str) -> Operation:
    kept = {name: value for name, value in operation.attributes.items() if name not in names}
    return replace(operation, attributes=kept)


def _number(operation: Operation, name: str) -> float:
    """CLAMP and PAD have an integer and a float form of each value."""
    value: float = operation.attributes[f"{name}_fp" if operation.outputs[0].dtype.is_float else f"{name}_int"]
    return value


def _clamp(operation: Operation) -> list[Operation]:
    dtype, low, high = operation.outputs[0].dtype, _number(operation, "min"), _number(operation, "max")
    if not dtype.is_float:
        low, high = max(low, dtype.range[0]), min(high, dtype.range[1])  # a bound past the type's own never binds
    low, high = dtype.narrow(np.array([low, high])).tolist()
    return [replace(operation, attributes={"min_val": low, "max_val": high, "nan_mode": "PROPAGATE"})]


def _pad(operation: Operation) -> list[Operation]:
    return _with_operands(
        _without(operation, "pad_const_int", "pad_const_fp"), pad_const=_number(operation, "pad_const")
    )


def _multiply(operation: Operation) -> list[Operation]:
    is_used = operation.inputs[0].dtype is TosaType.INT32
    return _with_operands(operation, shift=operation.attributes["shift"] if is_used else 0)


def _reshape(operation: Operation) -> list[Operation]:
    shape = shapes.new_shape(operation)
    return _with_operands(replace(operation, inputs=operation.inputs[:1]), new_shape=shape)


def _rescale(operation: Operation) -> list[Operation]:
    old = operation.attributes
    return _with_operands(
        _without(operation, "double_round"),
        rounding_mode="DOUBLE_ROUND" if old["double_round"] else "SINGLE_ROUND",
        input_unsigned=old["input_unsigned"] or operation.inputs[0].unsigned,
        output_unsigned=old["output_unsigned"] or operation.outputs[0].unsigned,
    )


def _convolution(operation: Operation) -> list[Operation]:
    """The old output type is the accumulator's. 1.0 has no FP32 result of narrower floats, so those are cast first."""
    (x, weights, bias), (output,) = operation.inputs, operation.outputs
    declared = operation.attributes.get("output_shape") or output.shape
    require(declared == output.shape, f'output_shape is {list(declared)}, but "{output.name}" is {list(output.shape)}')
    casts = []
    if output.dtype is TosaType.FP32 and x.dtype is weights.dtype and x.dtype in (TosaType.FP16, TosaType.BF16):
        casts = [_cast(tensor, output, operation) for tensor in (x, weights)]
        x, weights = (cast.outputs[0] for cast in casts)
    widened = replace(_without(operation, "output_shape"), inputs=(x, weights, bias))
    return casts + _with_operands(widened, acc_type=operation.attributes.get("acc_type") or output.dtype)


def _cast(tensor: Tensor, output: Tensor, user: Operation) -> Operation:
    result = Tensor(f"{tensor.name}/{output.dtype}", output.dtype, tensor.shape, location=user.location)
    return Operation("CAST", (tensor,), (result,), {}, user.location)


def _fully_connected(operation: Operation) -> list[Operation]:
    """A 1x1 convolution of one cell for each batch."""
    check_counts(operation, 3)
    (x, weights, bias), (output,) = operation.inputs, operation.outputs
    for tensor in (x, weights, output):
        require(len(tensor.shape) == 2, f'"{tensor.name}" has shape {list(tensor.shape)}, expected rank 2')
    image, kernel, sums = (_as_cells(tensor) for tensor in (x, weights, output))
    reshapes = [_reshaping(x, image, operation), _reshaping(weights, kernel, operation)]
    window = {"pad": (0, 0, 0, 0), "stride": (1, 1), "dilation": (1, 1), "local_bound": False}
    attributes = {**operation.attributes, **window}
    return [
        *(reshape for reshape in reshapes if reshape.outputs[0].data is None),
        *_convolution(Operation("CONV2D", (image, kernel, bias), (sums,), attributes, operation.location)),
        _reshaping(sums, output, operation, replaces=operation),
    ]


def _as_cells(matrix: Tensor) -> Tensor:
    rows, columns = matrix.shape
    data = None if matrix.variable else matrix.data
    return replace(
        matrix,
        name=f"{matrix.name}/cells",
        shape=(rows, 1, 1, columns),
        data=data,
        tosa=matrix.tosa._replace(variable=None),
    )


def _reshaping(source: Tensor, target: Tensor, origin: Operation, replaces: Operation | None = None) -> Operation:
    reshape = Operation("RESHAPE", (source,), (target,), {}, origin.location, Upgrade(replaces))
    return _with_operands(reshape, new_shape=target.shape)[0]


def is_wide_reshape(operation: Operation) -> bool:
    return operation.upgrade is not None and operation.inputs[0].dtype is TosaType.INT48


def _rescaled_before_reshaping(operations: list[Operation], outputs: Sequence[Tensor]) -> list[Operation]:
    """1.0 cannot reshape INT48, so a RESCALE of an old FULLY_CONNECTED's result takes the convolution's instead."""
    reshaped = {reshape.outputs[0]: reshape.inputs[0] for reshape in filter(is_wide_reshape, operations)}
    if not reshaped:
        return operations
    result, bypassed = [], set()
    for operation in operations:
        if operation.operator == "RESCALE" and operation.inputs[0] in reshaped and len(operation.outputs[0].shape) == 2:
            (sums, *parameters), (output,) = operation.inputs, operation.outputs
            cells = _as_cells(output)
            result.append(replace(operation, inputs=(reshaped[sums], *parameters), outputs=(cells,)))
            result.append(_reshaping(cells, output, operation))
            bypassed.add(sums)
        else:
            result.append(operation)
    below = (graph for operation in result for subgraph in operation.subgraphs for graph in subgraph.walk())
    bypassed.difference_update(
        outputs, *(operation.inputs for operation in result), *(graph.tensors for graph in below)
    )
    return [operation for operation in result if bypassed.isdisjoint(operation.outputs)]


_UPGRADERS: dict[str, Upgrader] = {
    **dict.fromkeys(CONVOLUTIONS, _convolution),
    "CLAMP": _clamp,
    "FULLY_CONNECTED": _fully_connected,
    "MATMUL": lambda operation: _with_operands(_without(operation, "acc_type")),
    "MAX_POOL2D": lambda operation: [_without(operation, "input_zp", "output_zp", "acc_type")],
    "MUL": _multiply,
    "PAD": _pad,
    "RESCALE": _rescale,
    "RESHAPE": _reshape,
    "RFFT2D": lambda operation: [replace(operation, attributes={"local_bound": False, **operation.attributes})],
}
