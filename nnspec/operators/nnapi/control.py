"""Operators that call subgraphs, and LiteRT's variables."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypeAlias

import numpy as np

from nnspec.model import limits
from nnspec.model.dtypes import Array, LiteRtType, NnapiType
from nnspec.model.errors import InvalidError, LimitError, LoopTimeoutError, UnsupportedError, require
from nnspec.model.graph import Graph, Tensor, Value
from nnspec.operators.nnapi.declaration import Facts, operator
from nnspec.operators.nnapi.operands import ANY_RANK, MAX_RANK, Repeated, Slot, rank
from nnspec.operators.nnapi.shapes import OperandError, enforce, from_the_data, require_declared, require_shape
from nnspec.operators.nnapi.signatures import ONE_OR_MORE
from nnspec.operators.nnapi.types import ANY, BOOL, LITERT_TENSORS, NONE, RESOURCE, Types, only
from nnspec.operators.registry import Runtime, Trait


def _referenced(value: Value) -> Graph:
    if value.tensor.subgraph is None:
        raise InvalidError("refers to no model")
    return value.tensor.subgraph


_PASSED_TYPES = ANY - {NnapiType.SUBGRAPH}
_MODEL_TYPES: Types = frozenset(LiteRtType)
_PASSED = Slot(only(_PASSED_TYPES), range(MAX_RANK + 1), empty_axes=MAX_RANK, litert=only(_MODEL_TYPES))
_CONTROL = Facts(
    output_counts=ONE_OR_MORE, main=-1, shape=from_the_data, since="V1_3", traits=Trait.UNSCALED, litert=_MODEL_TYPES
)

Subgraph: TypeAlias = Annotated[Graph, Slot(only(NnapiType.SUBGRAPH), range(2), read=_referenced)]


@operator("IF", _PASSED_TYPES, _PASSED, **_CONTROL)
def if_(
    condition: Annotated[Value, Slot(only(BOOL), rank(1)).with_litert(ranks=ANY_RANK)],
    then_model: Subgraph,
    else_model: Subgraph,
    inputs: Annotated[list[Value], Repeated(_PASSED, least=0)],
    *,
    outs: Sequence[Tensor],
    litert: bool,
    runtime: Runtime,
) -> list[Array]:
    require_shape("condition", Value(condition.tensor, condition.data.ravel()), 1)
    for role, model in (("then model", then_model), ("else model", else_model)):
        _require_alike(f"the {role}", "input", model.inputs, [value.tensor for value in inputs], litert)
        _require_alike(f"the {role}", "output", model.outputs, outs, litert)
    return _call(then_model if condition.data.item() else else_model, [value.data for value in inputs], runtime, litert)


@operator("WHILE", _PASSED_TYPES, _PASSED, **_CONTROL)
def while_(
    condition: Subgraph,
    body: Subgraph,
    inputs: Annotated[list[Value], Repeated(_PASSED)],
    *,
    outs: Sequence[Tensor],
    litert: bool,
    runtime: Runtime,
) -> list[Array]:
    """The body's results replace the first of its inputs, and the first of those are the loop's outputs."""
    _check_loop(condition, body, [value.tensor for value in inputs], outs, litert)
    state = [value.data for value in inputs]
    while _holds(_call(condition, state, runtime, litert)[0]):
        _count_iteration(runtime)
        variables = dict(runtime.variables)
        results = _call(body, state, runtime, litert)
        if all(map(_is_unchanged, state, results)) and all(
            variables.get(name) is held for name, held in runtime.variables.items()
        ):
            raise OperandError("the loop never ends, since its body has stopped changing the values")
        state[: len(results)] = results
    return state


def _holds(condition: Array) -> bool:
    enforce(condition.size == 1, f"the condition gives {condition.size} values, expected one")
    return bool(condition.item())


@operator("STABLEHLO_COMPOSITE", NONE, _PASSED, **_CONTROL | Facts(litert=_PASSED_TYPES | _MODEL_TYPES))
def composite(
    decomposition: Subgraph,
    inputs: Annotated[list[Value], Repeated(_PASSED, least=0)],
    *,
    outs: Sequence[Tensor],
    runtime: Runtime,
) -> list[Array]:
    """An operator that a backend may know by its name, and that a subgraph defines."""
    _require_alike("the decomposition", "input", decomposition.inputs, [value.tensor for value in inputs], True)
    _require_alike("the decomposition", "output", decomposition.outputs, outs, True)
    return runtime.call(decomposition, [value.data for value in inputs])


_HANDLE = Slot(only(RESOURCE), rank(1))
Handle: TypeAlias = Annotated[Value, _HANDLE]
_STATEFUL = Facts(main=-1, shape=from_the_data, traits=Trait.UNSCALED | Trait.REPEATABLE, litert=RESOURCE)


@operator("VAR_HANDLE", NONE, _HANDLE, **_STATEFUL)
def var_handle(*, attributes: Mapping[str, Any]) -> Array:
    return np.frombuffer(variable_name(attributes).encode(), np.uint8)


def variable_name(attributes: Mapping[str, Any]) -> str:
    """The name of the variable that a VAR_HANDLE stands for."""
    return f"{attributes['container']}\0{attributes['shared_name']}"


@operator("READ_VARIABLE", NONE, **_STATEFUL | Facts(litert=LITERT_TENSORS))
def read_variable(handle: Handle, *, out: Tensor, runtime: Runtime) -> Array:
    name = handle.data.tobytes().decode()
    enforce(name in runtime.variables, f'variable "{handle.name}" is read before it is assigned, at which LiteRT stops')
    enforce(runtime.variables[name].dtype == out.dtype.storage, f'variable "{handle.name}" does not hold {out.dtype}')
    return runtime.variables[name]


@operator("ASSIGN_VARIABLE", NONE, _HANDLE, **_STATEFUL)
def assign_variable(handle: Handle, x: Annotated[Value, Slot(only(LITERT_TENSORS))], *, runtime: Runtime) -> Array:
    """LiteRT's has no result. This one gives the handle, as every operation has a result."""
    runtime.variables[handle.data.tobytes().decode()] = x.data
    return handle.data


INITIALIZER = "CALL_ONCE"


@operator(INITIALIZER, NONE, _HANDLE, **_STATEFUL)
def call_once(initialization: Subgraph, *, runtime: Runtime) -> Array:
    """Run a subgraph unless it has already run. The result is the handle of a variable that says so."""
    enforce(not (initialization.inputs or initialization.outputs), "its subgraph has inputs or outputs")
    if initialization.name not in runtime.variables:
        runtime.call(initialization, [])
        runtime.variables[initialization.name] = np.array(True)
    return np.frombuffer(initialization.name.encode(), np.uint8)


@operator("SIGNATURE", NONE, _HANDLE, **_STATEFUL)
def signature(*, attributes: Mapping[str, Any]) -> Array:
    """A stand-in for a signature that nnspec cannot read, so that the model's others are still tests."""
    raise UnsupportedError(attributes["problem"])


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


def _check_loop(condition: Graph, body: Graph, inputs: Sequence[Tensor], outs: Sequence[Tensor], litert: bool) -> None:
    _require_alike("the condition", "input", condition.inputs, inputs, litert)
    _require_alike("the body", "input", body.inputs, inputs, litert)
    count = len(body.outputs)
    require(len(outs) <= count <= len(inputs), f"the body has {count} outputs, expected {len(outs)} to {len(inputs)}")
    _require_alike("the body", "output", body.outputs, inputs[:count], litert)
    _require_alike("the body", "output", body.outputs[: len(outs)], outs, litert)
    found = [f"{tensor.dtype} {[1] if litert else list(tensor.shape)}" for tensor in condition.outputs]
    require(found == ["TENSOR_BOOL8 [1]"], f"the condition gives {', '.join(found)}, expected one TENSOR_BOOL8 [1]")


def _require_alike(model: str, side: str, inner: Sequence[Tensor], outer: Sequence[Tensor], litert: bool) -> None:
    """LiteRT passes on stored values of any shape and quantization."""
    require(len(inner) == len(outer), f"{model} has {len(inner)} {side}s, expected {len(outer)}")
    for own, other in zip(inner, outer, strict=True):
        if own.dtype is not other.dtype or (
            not litert and (_kind(own) != _kind(other) or _shapes_conflict(own, other))
        ):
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


def _call(model: Graph, inputs: Sequence[Array], runtime: Runtime, litert: bool) -> list[Array]:
    for tensor, values in () if litert else zip(model.inputs, inputs, strict=True):
        require_declared(tensor, values.shape, "input")
    return runtime.call(model, inputs)
