"""Control flow, variables, constants, IDENTITY and CUSTOM."""

from __future__ import annotations

from collections.abc import Sequence

from nnspec.model.dtypes import Array, Shape, TosaType
from nnspec.model.errors import InvalidError, UnsupportedError, require
from nnspec.model.graph import Graph, Tensor, Value
from nnspec.operators.registry import Runtime, Trait
from nnspec.operators.tosa.declaration import operator
from nnspec.operators.tosa.profiles import (
    BOOLEAN,
    EITHER,
    FLOATS,
    FP8,
    INT4,
    INT16,
    INT64,
    INTEGERS,
    type_table,
)

_INPUT, _OUTPUT = "input: T[*shape]", "output: T[*shape]"
_INPUTS, _OUTPUTS = "inputs: list any", "outputs: list any"
_CONTROL_FLOW = type_table({"": EITHER.plus("controlflow")}, columns="")
_STORABLE = BOOLEAN | {"INT4": INT4} | dict.fromkeys(INTEGERS, EITHER) | {"INT48": INT16} | FP8 | FLOATS | INT64
# The operators' tables list INT8, FP16 and FP32. The specification's `var_t` and Arm's model have the rest.
_VARIABLE_TYPES = type_table({name: needs.plus("variable") for name, needs in (BOOLEAN | INTEGERS | FLOATS).items()})


# Constants and variables are tensors in memory, so no graph holds the last three as operations. Their tables say
# which types such a tensor may have.
@operator("IDENTITY", _INPUT, _OUTPUT, type_table(_STORABLE), traits=Trait.ELEMENTWISE | Trait.MOVES)
@operator("CONST", _INPUT, _OUTPUT, type_table(_STORABLE))
@operator("CONST_SHAPE", _INPUT, _OUTPUT, type_table({"SHAPE": EITHER}), since="0.90")
@operator("VARIABLE", _INPUT, _OUTPUT, _VARIABLE_TYPES, since="0.80")
def identity(input: Value) -> Array:
    return input.data


def _verify_variable(variable: Tensor) -> None:
    require(variable.variable is not None, f'"{variable.name}" is not a variable')


@operator("VARIABLE_READ", "variable: T[*shape]", _OUTPUT, _VARIABLE_TYPES, verify=_verify_variable, since="0.80")
def read_variable(variable: Value, runtime: Runtime) -> Array:
    name, first = str(variable.tensor.variable), variable.tensor.constant
    if name in runtime.variables:
        return runtime.variables[name]
    if first is None:
        raise InvalidError(f'the result is unpredictable: variable "{name}" is read before it has a value')
    return first.data


@operator("VARIABLE_WRITE", _INPUT, "variable: T[*shape]", _VARIABLE_TYPES, verify=_verify_variable, since="0.80")
def write_variable(input: Value, variable: Tensor, runtime: Runtime) -> Array:
    runtime.variables[str(variable.variable)] = input.data
    return input.data


def _unknown_shapes() -> list[Shape]:
    return []


@operator(
    "CUSTOM",
    _INPUTS,
    _OUTPUTS,
    type_table({"": EITHER}, columns=""),
    "operator_name domain_name",
    shape=_unknown_shapes,
)
def custom(operator_name: str, domain_name: str) -> Array:
    raise UnsupportedError(f'only its vendor knows what "{operator_name}" of domain "{domain_name}" computes')


def _check_alike(role: str, tensors: Sequence[Tensor], other_role: str, others: Sequence[Tensor]) -> None:
    require(len(tensors) == len(others), f"there are {len(tensors)} {role}, but {len(others)} {other_role}")
    for tensor, other in zip(tensors, others, strict=True):
        require(
            (tensor.dtype, tensor.shape) == (other.dtype, other.shape),
            f'"{tensor.name}" of the {role} is {tensor.dtype} {list(tensor.shape)}, '
            f'but "{other.name}" of the {other_role} is {other.dtype} {list(other.shape)}',
        )


def _check_condition(condition: Tensor) -> None:
    require(
        condition.dtype is TosaType.BOOL and condition.size == 1,
        f'condition "{condition.name}" is {condition.dtype} {list(condition.shape)}, expected one BOOL',
    )


def _verify_if(
    condition: Tensor, inputs: Sequence[Tensor], then_graph: Graph, else_graph: Graph, outputs: Sequence[Tensor]
) -> None:
    _check_condition(condition)
    for role, graph in (("then_graph", then_graph), ("else_graph", else_graph)):
        _check_alike("inputs", inputs, f"inputs of {role}", graph.inputs)
        _check_alike("outputs", outputs, f"outputs of {role}", graph.outputs)


@operator(
    "COND_IF",
    f"condition: BOOL, {_INPUTS}",
    _OUTPUTS,
    _CONTROL_FLOW,
    "then_graph else_graph",
    verify=_verify_if,
    shape=lambda then_graph: [tensor.shape for tensor in then_graph.outputs],
)
def branch(
    condition: Value, inputs: Sequence[Value], then_graph: Graph, else_graph: Graph, runtime: Runtime
) -> list[Array]:
    return runtime.call(then_graph if condition.data.item() else else_graph, [value.data for value in inputs])


def _verify_while(inputs: Sequence[Tensor], cond_graph: Graph, body_graph: Graph, outputs: Sequence[Tensor]) -> None:
    _check_alike("inputs", inputs, "outputs", outputs)
    _check_alike("inputs", inputs, "inputs of cond_graph", cond_graph.inputs)
    _check_alike("inputs", inputs, "inputs of body_graph", body_graph.inputs)
    _check_alike("inputs", inputs, "outputs of body_graph", body_graph.outputs)
    require(len(cond_graph.outputs) == 1, f"cond_graph has {len(cond_graph.outputs)} outputs, expected 1")
    _check_condition(cond_graph.outputs[0])


@operator(
    "WHILE_LOOP",
    _INPUTS,
    _OUTPUTS,
    _CONTROL_FLOW,
    "cond_graph body_graph",
    verify=_verify_while,
    shape=lambda inputs: [tensor.shape for tensor in inputs],
)
def loop(inputs: Sequence[Value], cond_graph: Graph, body_graph: Graph, runtime: Runtime) -> list[Array]:
    state = [value.data for value in inputs]
    while runtime.call(cond_graph, state)[0].item():
        runtime.count_iteration()
        state = runtime.call(body_graph, state)
    return state
