"""Operations of 1.0 to those of 0.80 or 0.60, or the reason that there are none."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nnspec.formats.tosa.legacy.old_operands import CONVOLUTIONS, OLD_OPERANDS, RENAMED
from nnspec.formats.tosa.reading.variables import ACCESSES
from nnspec.formats.tosa.schema import Schema
from nnspec.formats.tosa.writing.file_form import plain_graph
from nnspec.graph.flow import needed
from nnspec.graph.rewriting import rewritten
from nnspec.model.dtypes import Array, DType, Shape, TosaType
from nnspec.model.errors import InvalidError, UnsupportedError, located
from nnspec.model.graph import Graph, Operation, Tensor
from nnspec.model.testcase import TestCase
from nnspec.operators.tosa.requirements import require_version

_OLD_NAMES = {new: old for old, new in RENAMED.items()}
_LONGEST_MEASURED = 1 << 20
_SINCE_0_80 = ("local_bound", "input_unsigned", "output_unsigned")


def downgraded(test: TestCase, schema: Schema) -> tuple[Graph, set[Tensor]]:
    """The test's graph with old operations, and which of its tensors have unsigned types."""
    require_version(test.graph, schema.version)
    graph = plain_graph(test)
    unsigned = _unsigned(graph)

    def downgrade(graph: Graph) -> Graph:
        operations = []
        for operation in _with_replaced_restored(graph):
            with located(operation.location, operation.operator):
                _check_exists(operation, schema, unsigned)
                is_too_high = schema.version < "0.80" and _reduces_past_rank_4(operation)
                steps = (_at_rank_3 if is_too_high else _DOWNGRADERS.get(operation.operator, _with_attributes))(
                    operation
                )
                operations += [_in_old_terms(step, schema) for step in steps]
        result = replace(graph, operations=tuple(operations), declared=())
        for tensor in result.tensors:
            if tensor.dtype.name not in schema.enums["DType"] or (tensor.variable and schema.version < "0.80"):
                lacks = "variables" if tensor.variable else tensor.dtype
                raise UnsupportedError(f'"{tensor.name}": TOSA {schema.version} has no {lacks}', tensor.location)
        return result

    return _with_measured_shapes(rewritten(graph, downgrade)), unsigned


def _unsigned(graph: Graph) -> set[Tensor]:
    """The tensors that nothing touches but a RESCALE that takes them as unsigned."""
    unsigned, signed = set[Tensor](), set[Tensor]()
    for each in graph.walk():
        signed.update(() if each is graph else (*each.inputs, *each.outputs))
        for operation in each.operations:
            for tensors, flag in ((operation.inputs, "input_unsigned"), (operation.outputs, "output_unsigned")):
                count = int(operation.attributes.get(flag, False) and not _pairs_uint16_with_int8(operation))
                unsigned.update(tensors[:count])
                signed.update(tensors[count:])
    return {tensor for tensor in unsigned - signed if tensor.data is None and tensor.dtype.bits in (8, 16)}


def _pairs_uint16_with_int8(rescale: Operation) -> bool:
    """The old unsigned types have no such RESCALE. 0.80 can say it with its flags alone."""
    unsigned, signed = rescale.inputs[0], rescale.outputs[0]
    if rescale.attributes["output_unsigned"]:
        unsigned, signed = signed, unsigned
    return (unsigned.dtype.bits, signed.dtype.bits) == (16, 8)


def _with_replaced_restored(graph: Graph) -> list[Operation]:
    """An upgraded FULLY_CONNECTED is itself again, without the operations that only its 1.0 form needed."""
    operations = [(operation.upgrade and operation.upgrade.replaces) or operation for operation in graph.operations]
    return operations if operations == list(graph.operations) else needed(operations, graph.outputs)


def _check_exists(operation: Operation, schema: Schema, unsigned: set[Tensor]) -> None:
    attributes, tensors = operation.attributes, (*operation.inputs[:1], *operation.outputs[:1])
    lacks = None
    if operation.operator not in (*schema.enums["Op"], *ACCESSES):
        lacks = "such operator"
    elif attributes.get("nan_mode") == "IGNORE" and any(tensor.dtype.is_float for tensor in tensors):
        lacks = "way to ignore NaN"
    elif operation.operator == "IDENTITY" and any(tensor.dtype.bits in (4, 48) for tensor in tensors):
        lacks = f"IDENTITY of {tensors[0].dtype}"
    elif operation.operator == "RESCALE" and schema.version < "0.80":
        flags = attributes["input_unsigned"], attributes["output_unsigned"]
        if any(flags) and _pairs_uint16_with_int8(operation):
            lacks = "RESCALE between UINT16 and INT8"
        elif any(flag and tensor not in unsigned for flag, tensor in zip(flags, tensors, strict=False)):
            lacks = "way to read one tensor as both signed and unsigned"
    old_form = OLD_OPERANDS.get(operation.operator)
    if old_form and (len(operation.inputs), len(operation.outputs)) != (old_form.inputs + len(old_form.operands), 1):
        lacks = "form with this number of operands"
    if lacks:
        raise UnsupportedError(f"TOSA {schema.version} has no {lacks}")


def _in_old_terms(operation: Operation, schema: Schema) -> Operation:
    dropped = _SINCE_0_80 if schema.version < "0.80" else ()
    attributes = {_OLD_NAMES.get(name, name): value for name, value in operation.attributes.items()}
    if operation.operator != "AVG_POOL2D":
        attributes.pop("accum_dtype", None)
    for name, kind in schema.tables.get(schema.attributes.get(operation.operator, ""), {}).items():
        if name in attributes and "int" in kind:
            _check_fits(name, attributes[name], TosaType[kind.strip("[]").upper()])
    return replace(operation, attributes={name: value for name, value in attributes.items() if name not in dropped})


def _check_fits(name: str, values: Any, dtype: DType) -> None:
    try:
        dtype.narrow(np.array(values))
    except InvalidError as error:
        raise UnsupportedError(f"{name} does not fit its old attribute: {error.message}") from None


def _with_attributes(operation: Operation, **changes: Any) -> list[Operation]:
    """Turn the constant operands that were once attributes back into them."""
    if (old_form := OLD_OPERANDS.get(operation.operator)) is None:
        return [operation]
    attributes = {**operation.attributes, **changes}
    for name, tensor in zip(old_form.operands, operation.inputs[old_form.inputs :], strict=True):
        values = _constant(name, tensor)
        if name.endswith("_zp") and attributes.get(name.replace("_zp", "_unsigned")):
            values = values.view(f"u{values.itemsize}")
        is_scalar = name.endswith(("_zp", "_const")) or operation.operator == "MUL"
        if is_scalar and values.size != 1:
            raise UnsupportedError(f'{name} "{tensor.name}" has {values.size} values, where an attribute holds one')
        attributes[name] = values.item() if is_scalar else tuple(values.tolist())
    return [replace(operation, inputs=operation.inputs[: old_form.inputs], attributes=attributes)]


def _constant(role: str, tensor: Tensor) -> Array:
    if tensor.constant is None:
        raise UnsupportedError(f'before TOSA 1.0, {role} must be a constant, which "{tensor.name}" is not')
    return tensor.constant.data.ravel()


def _numbers(operation: Operation, **values: float) -> dict[str, float]:
    """CLAMP and PAD have an integer and a float form of each value, and the old tools want both."""
    dtype, result = operation.outputs[0].dtype, dict[str, float]()
    for name, value in values.items():
        rounded = float(dtype.narrow(np.array([value]))[0]) if dtype.is_float else 0.0
        result |= {f"{name}_int": 0 if dtype.is_float else value, f"{name}_fp": rounded}
    return result


def _clamp(operation: Operation) -> list[Operation]:
    bounds = _numbers(operation, min=operation.attributes["min_val"], max=operation.attributes["max_val"])
    return _with_attributes(operation, **bounds)


def _pad(operation: Operation) -> list[Operation]:
    (old,) = _with_attributes(operation)
    return [replace(old, attributes={**old.attributes, **_numbers(old, pad_const=old.attributes["pad_const"])})]


def _rescale(operation: Operation) -> list[Operation]:
    return _with_attributes(operation, double_round=operation.attributes["rounding_mode"] == "DOUBLE_ROUND")


def _convolution(operation: Operation) -> list[Operation]:
    """An old convolution has a bias for each channel, and gives its accumulator's type."""
    (x, weights, bias, *zero_points), (output,) = operation.inputs, operation.outputs
    channels, wide = output.shape[-1:], operation.attributes["acc_type"]
    before, after, sums = list[Operation](), list[Operation](), output
    if wide is TosaType.FP32 and output.dtype is not wide:
        sums, narrowed = _like(output, "sums", dtype=wide), _like(output, "narrowed")
        row = _like(bias, "row", shape=(1,) * (len(output.shape) - 1) + bias.shape)
        after = [
            _step(operation, "CAST", [sums], narrowed),
            _step(operation, "RESHAPE", [bias], row, new_shape=row.shape),
            _step(operation, "ADD", [narrowed, row], output),
        ]
        bias = replace(_like(bias, "zero", dtype=wide, shape=channels), data=np.zeros(np.maximum(channels, 0)))
    elif bias.shape == (1,) and channels > (1,):
        each = _like(bias, "each", shape=channels)
        if bias.data is None and bias.dtype is not TosaType.INT48:
            before, bias = [_step(operation, "TILE", [bias], each, multiples=channels)], each
        else:
            bias = replace(each, data=np.repeat(_constant("an INT48 bias of one value", bias), channels))
    old = replace(operation, inputs=(x, weights, bias, *zero_points), outputs=(sums,))
    return [*before, *_with_attributes(old, output_shape=output.shape), *after]


def _branch(operation: Operation) -> list[Operation]:
    """An old condition has rank 0."""
    if not (operation.inputs and operation.inputs[0].shape and operation.inputs[0].size == 1):
        return [operation]
    condition, *passed = operation.inputs
    bare = _like(condition, "bare", shape=())
    return [_step(operation, "RESHAPE", [condition], bare, new_shape=()), replace(operation, inputs=(bare, *passed))]


def _loop(operation: Operation) -> list[Operation]:
    graph = operation.attributes["cond_graph"]
    if [bool(output.shape) and output.size for output in graph.outputs] != [1]:
        return [operation]
    bare = _like(graph.outputs[0], "bare", shape=())
    reshape = _step(operation, "RESHAPE", graph.outputs, bare, new_shape=())
    graph = replace(graph, operations=(*graph.operations, reshape), outputs=(bare,))
    return [replace(operation, attributes={**operation.attributes, "cond_graph": graph})]


def _reduces_past_rank_4(operation: Operation) -> bool:
    if not (operation.operator.startswith("REDUCE_") or operation.operator == "ARGMAX") or not operation.inputs:
        return False
    return max(operation.attributes["axis"], 4) < len(operation.inputs[0].shape) and operation.attributes["axis"] >= 0


def _at_rank_3(operation: Operation) -> list[Operation]:
    """The axes before the reduced one are merged, and so are those after it."""
    x, output, axis = operation.inputs[0], operation.outputs[0], operation.attributes["axis"]
    before, after = math.prod(x.shape[:axis]), math.prod(x.shape[axis + 1 :])
    merged = _like(x, "merged", shape=(before, x.shape[axis], after))
    reduced = _like(output, "merged", shape=(before, after) if operation.operator == "ARGMAX" else (before, 1, after))
    return [
        _step(operation, "RESHAPE", [x], merged, new_shape=merged.shape),
        replace(operation, inputs=(merged,), outputs=(reduced,), attributes={**operation.attributes, "axis": 1}),
        _step(operation, "RESHAPE", [reduced], output, new_shape=output.shape),
    ]


def _with_measured_shapes(graph: Graph) -> Graph:
    """An old shape is one size at rank 0, and only DIM gives one."""
    steps = {}
    for output in (tensor for tensor in graph.outputs if tensor.dtype is TosaType.SHAPE):
        sizes = output.constant.data.ravel().tolist() if output.constant else []
        if len(sizes) != 1 or not 0 < sizes[0] <= _LONGEST_MEASURED:
            problem = f"before TOSA 1.0, a shape must be one constant size from 1 to {_LONGEST_MEASURED:,}"
            raise UnsupportedError(f'"{output.name}": {problem}', output.location)
        measured = replace(_like(output, "measured", TosaType.INT8, tuple(sizes)), data=np.zeros(sizes, np.int8))
        steps[output] = Operation("DIM", (measured,), (replace(output, shape=(), data=None),), {"axis": 0})
    outputs = tuple(steps[tensor].outputs[0] if tensor in steps else tensor for tensor in graph.outputs)
    return replace(graph, operations=(*graph.operations, *steps.values()), outputs=outputs) if steps else graph


def _like(tensor: Tensor, role: str, dtype: DType | None = None, shape: Shape | None = None) -> Tensor:
    shape = tensor.shape if shape is None else shape
    return Tensor(f"{tensor.name}/{role}", dtype or tensor.dtype, shape, location=tensor.location)


def _step(origin: Operation, operator: str, inputs: Sequence[Tensor], output: Tensor, **attributes: Any) -> Operation:
    return Operation(operator, tuple(inputs), (output,), attributes, origin.location)


_DOWNGRADERS: dict[str, Callable[[Operation], list[Operation]]] = {
    **dict.fromkeys(CONVOLUTIONS, _convolution),
    "CLAMP": _clamp,
    "COND_IF": _branch,
    "PAD": _pad,
    "RESCALE": _rescale,
    "WHILE_LOOP": _loop,
}
