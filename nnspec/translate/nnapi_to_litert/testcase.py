"""A whole test as a model: its edges, its variables, and the expected values that LiteRT's reference kernels give."""

from __future__ import annotations

from dataclasses import replace

from nnspec.graph import flow
from nnspec.graph.rewriting import rewritten, substituted, with_operations
from nnspec.model.arithmetic import LITERT
from nnspec.model.dtypes import Array
from nnspec.model.errors import UnsupportedError, located
from nnspec.model.graph import Graph, Operation, Tensor
from nnspec.model.testcase import TestCase
from nnspec.operators.litert import require_builtin, states_of
from nnspec.operators.litert.mapping import first_state
from nnspec.runtime.inference import with_run_shapes
from nnspec.translate.auditing import Audit, refused_as
from nnspec.translate.nnapi_to_litert.rewriting import ToLiteRt


def translate(test: TestCase, audit: Audit, is_sent_as_read: bool = False) -> TestCase:
    """The model for a test that has all its inputs. A model keeps its operators, or is refused.

    One that `is_sent_as_read` to a device may meet any defect of LiteRT's, which the test can then show.
    """
    if all(operation.litert for operation in test.graph.all_operations()):
        model, results = with_run_shapes(replace(test, graph=_with_own_states(test.graph), arithmetic=LITERT))
        for operation in model.graph.all_operations():
            with located(operation.location, operation.operator):
                require_builtin(operation, lambda defect: defect.is_followed or is_sent_as_read)
        return replace(model, expected=tuple(results))
    decomposed, reference = _decomposed(test)
    with refused_as("LiteRT does not define the result for these values"):
        model, results = with_run_shapes(decomposed)
    notes = [
        note
        for number, values, source in zip(model.output_numbers or (), results, reference, strict=True)
        if number not in test.ignored
        for note in audit(number, values.reshape(source.shape), source)
    ]
    return replace(model, expected=tuple(results), notes=(*model.notes, *notes))


def _decomposed(test: TestCase) -> tuple[TestCase, list[Array]]:
    """The model without expected values, and the source's own results for the outputs that it has."""
    rewriter = ToLiteRt(test)
    inputs, outputs = rewriter.whole_test()
    numbers = test.translated_outputs
    known = {*flow.producers(rewriter.operations), *(each.tensor for each in inputs)}
    for tensor in flow.free(rewriter.operations):
        if tensor not in known:
            raise UnsupportedError(f'LiteRT does not give "{tensor.name}"', tensor.location)
    left_out = [number for number in numbers if outputs[number].tensor not in known]
    numbers = [number for number in numbers if number not in left_out]
    graph = rewriter.graph_like(test.graph, [], [outputs[number].tensor for number in numbers])
    bound = {
        held.tensor: held.data for own, held in zip(test.graph.inputs, inputs, strict=True) if own in rewriter.bound
    }
    graph = substituted(graph, {tensor: replace(tensor, data=data) for tensor, data in bound.items()})
    read = set(flow.free(graph.operations))
    given = {number: held for number, held in enumerate(inputs) if held.tensor in read}
    notes = [f'input "{tensor.name}" is bound to its value, so that the model has a constant' for tensor in bound]
    notes += [
        f"output {number} is left out, as it is a scratch buffer that LiteRT does not give" for number in left_out
    ]
    model = TestCase(
        name=test.name,
        graph=_with_own_states(replace(graph, inputs=tuple(held.tensor for held in given.values()))),
        inputs=tuple(held.data for held in given.values()),
        expected=(None,) * len(numbers),
        location=test.location,
        notes=(*test.notes, *rewriter.notes, *notes),
        arithmetic=LITERT,
        tosa=test.tosa._replace(input_numbers=tuple(given), output_numbers=tuple(numbers)),
    )
    return model, [outputs[number].data for number in numbers]


def _with_own_states(entry: Graph) -> Graph:
    """The graph with a copy of each state that cannot be a variable itself, which LiteRT overwrites.

    Many kernels may share their input's memory with their result, which a variable then lacks. CAST does not.
    """

    def rewrite(graph: Graph) -> Graph:
        if not any(map(states_of, graph.operations)):
            return graph
        later, operations = set(graph.outputs), list[Operation]()
        updated = {after for operation in graph.operations for _, after in states_of(operation)}
        computed = {out for each in graph.operations if each.operator != "CAST" for out in each.outputs} - updated
        for operation in reversed(graph.operations):
            copies = []
            for before, _ in states_of(operation):
                # A variable of a subgraph would start each call with what the last one left.
                starts_right = _starts_a_variable(before) and graph.name == entry.name
                is_shared = before in later or operation.inputs.count(before) > 1
                if (
                    is_shared
                    or before in computed
                    or not (starts_right or (before not in graph.inputs and before.data is None))
                ):
                    own = replace(before, name=f"{before.name}.variable", data=before.data if starts_right else None)
                    operation = _reading(operation, before, own)
                    if own.data is None:
                        copies.append(Operation("CAST", (before,), (own,), location=operation.location, litert=True))
            later.update(tensor for each in (operation, *copies) for tensor in each.inputs)
            operations += operation, *copies
        return with_operations(graph, reversed(operations))

    return rewritten(entry, rewrite)


def _starts_a_variable(state: Tensor) -> bool:
    """Whether a state is no constant, or the one at which LiteRT starts a variable."""
    return not (constant := state.constant) or bool(
        (constant.data == first_state(state.dtype, state.quantization)).all()
    )


def _reading(operation: Operation, state: Tensor, own: Tensor) -> Operation:
    """The operation with `own` in the last place at which it reads `state`."""
    at = len(operation.inputs) - 1 - operation.inputs[::-1].index(state)
    return replace(operation, inputs=(*operation.inputs[:at], own, *operation.inputs[at + 1 :]))
