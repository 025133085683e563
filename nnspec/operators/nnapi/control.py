"""IF and WHILE."""

from collections.abc import Sequence
from typing import Annotated, TypeAlias

from nnspec.model import limits
from nnspec.model.dtypes import Array, NnapiType
from nnspec.model.errors import InvalidError, LimitError, LoopTimeoutError, require
from nnspec.model.graph import Graph, Tensor, Value
from nnspec.operators.nnapi.declaration import Facts, operator
from nnspec.operators.nnapi.operands import MAX_RANK, Repeated, Slot, rank
from nnspec.operators.nnapi.shapes import (
    from_the_data,
    require_declared,
    require_shape,
)
from nnspec.operators.nnapi.signatures import ONE_OR_MORE
from nnspec.operators.nnapi.types import ANY, BOOL, only
from nnspec.operators.registry import Runtime


def _referenced(value: Value) -> Graph:
    if value.tensor.subgraph is None:
        raise InvalidError("refers to no model")
    return value.tensor.subgraph


_PASSED_TYPES = ANY - {NnapiType.SUBGRAPH}
_PASSED = Slot(only(_PASSED_TYPES), range(MAX_RANK + 1), empty_axes=MAX_RANK)
_CONTROL = Facts(output_counts=ONE_OR_MORE, main=-1, shape=from_the_data, since="V1_3")

Subgraph: TypeAlias = Annotated[Graph, Slot(only(NnapiType.SUBGRAPH), range(2), read=_referenced)]


@operator("IF", _PASSED_TYPES, _PASSED, **_CONTROL)
def if_(
    condition: Annotated[Value, Slot(only(BOOL), rank(1))],
    then_model: Subgraph,
    else_model: Subgraph,
    inputs: Annotated[list[Value], Repeated(_PASSED, least=0)],
    *,
    outs: Sequence[Tensor],
    runtime: Runtime,
) -> list[Array]:
    require_shape("condition", condition, 1)
    for role, model in (("then model", then_model), ("else model", else_model)):
        _require_alike(f"the {role}", "input", model.inputs, [value.tensor for value in inputs])
        _require_alike(f"the {role}", "output", model.outputs, outs)
    return _call(then_model if condition.data[0] else else_model, [value.data for value in inputs], runtime)


@operator("WHILE", _PASSED_TYPES, _PASSED, **_CONTROL)
def while_(
    condition: Subgraph,
    body: Subgraph,
    inputs: Annotated[list[Value], Repeated(_PASSED)],
    *,
    outs: Sequence[Tensor],
    runtime: Runtime,
) -> list[Array]:
    """The body's results replace the first of its inputs, and the first of those are the loop's outputs."""
    _check_loop(condition, body, [value.tensor for value in inputs], outs)
    state = [value.data for value in inputs]
    while _call(condition, state, runtime)[0][0]:
        _count_iteration(runtime)
        results = _call(body, state, runtime)
        if all(map(_is_unchanged, state, results)):
            raise InvalidError("the loop never ends, since its body has stopped changing the values")
        state[: len(results)] = results
    return state


def _count_iteration(runtime: Runtime) -> None:
    """A limit that the user has lowered says nothing about the model."""
    try:
        runtime.count_iteration()
    except LimitError as error:
        if limits.current().loop_iterations < limits.Limits.loop_iterations:
            raise
        raise LoopTimeoutError(error.message) from None


def _is_unchanged(before: Array, after: Array) -> bool:
    return before.shape == after.shape and before.tobytes() == after.tobytes()


def _check_loop(condition: Graph, body: Graph, inputs: Sequence[Tensor], outs: Sequence[Tensor]) -> None:
    _require_alike("the condition", "input", condition.inputs, inputs)
    _require_alike("the body", "input", body.inputs, inputs)
    count = len(body.outputs)
    require(len(outs) <= count <= len(inputs), f"the body has {count} outputs, expected {len(outs)} to {len(inputs)}")
    _require_alike("the body", "output", body.outputs, inputs[:count])
    _require_alike("the body", "output", body.outputs[: len(outs)], outs)
    found = [f"{tensor.dtype} {list(tensor.shape)}" for tensor in condition.outputs]
    require(found == ["TENSOR_BOOL8 [1]"], f"the condition gives {', '.join(found)}, expected one TENSOR_BOOL8 [1]")


def _require_alike(model: str, side: str, inner: Sequence[Tensor], outer: Sequence[Tensor]) -> None:
    require(len(inner) == len(outer), f"{model} has {len(inner)} {side}s, expected {len(outer)}")
    for own, other in zip(inner, outer, strict=True):
        if _kind(own) != _kind(other) or _shapes_conflict(own, other):
            found, expected = (f"{_kind(tensor)} of shape {list(tensor.shape)}" for tensor in (own, other))
            raise InvalidError(f'{side} "{own.name}" of {model} is {found}, but "{other.name}" is {expected}')


def _kind(tensor: Tensor) -> str:
    scales = tensor.quantization.channel_scales or (tensor.scale,)
    listed = ", ".join(f"{scale:.9g}" for scale in scales)
    return f"{tensor.dtype} (scale {listed}, zero point {tensor.zero_point})" if any(scales) else str(tensor.dtype)


def _shapes_conflict(a: Tensor, b: Tensor) -> bool:
    if not a.shape or not b.shape:
        return False
    return len(a.shape) != len(b.shape) or any(0 != m != n != 0 for m, n in zip(a.shape, b.shape, strict=True))


def _call(model: Graph, inputs: Sequence[Array], runtime: Runtime) -> list[Array]:
    for tensor, values in zip(model.inputs, inputs, strict=True):
        require_declared(tensor, values.shape, "input")
    return runtime.call(model, inputs)
