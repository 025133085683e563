"""A draft as a graph and its values."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from nnspec.formats.spec.vocabulary.drafts import Draft, DraftOperand
from nnspec.formats.spec.vocabulary.models import Step
from nnspec.model.dtypes import Array
from nnspec.model.errors import InvalidError
from nnspec.model.graph import Graph, NnapiOperand, Operation, OperatorSet, Tensor


def inputs_of(draft: Draft) -> list[DraftOperand]:
    return [operand for operand in draft.operands.values() if operand.role == "input"]


def outputs_of(draft: Draft) -> list[DraftOperand]:
    return [operand for operand in draft.operands.values() if operand.role in ("output", "ignored output")]


def graph(draft: Draft) -> Graph:
    if draft.frozen is None:
        tensors = {name: (operand.frozen or frozen(operand))[0] for name, operand in draft.operands.items()}
        tensor = tensors.__getitem__
        draft.frozen = Graph(
            name=draft.model.name or "",
            operator_set=OperatorSet.NNAPI,
            inputs=tuple([tensor(operand.name) for operand in inputs_of(draft)]),
            outputs=tuple([tensor(operand.name) for operand in outputs_of(draft)]),
            operations=tuple(
                Operation(operator, tuple(map(tensor, inputs)), tuple(map(tensor, outputs)), location=location)
                for operator, inputs, outputs, location in _in_running_order(draft)
            ),
            declared=tuple(tensors.values()),
            relaxed=draft.relaxed,
            location=draft.model.location,
        )
    return draft.frozen


def frozen(operand: DraftOperand) -> tuple[Tensor, Array | None]:
    """The operand's tensor, and its values now that their type is final."""
    if operand.frozen is None:
        values, kind, origin = _checked(operand), operand.type, operand.origin
        is_constant = operand.role == "constant"
        is_empty = values is not None and values.size == 0
        tensor = Tensor(
            name=operand.name,
            dtype=kind.dtype,
            shape=kind.shape,
            quantization=kind.quantization,
            data=values if is_constant else None,
            location=origin.location,
            nnapi=NnapiOperand(
                omitted=(is_empty or values is None) if is_constant else (is_empty and operand.role == "input"),
                shared_memory=is_constant and origin.shared_memory,
                subgraph=graph(operand.subgraph) if operand.subgraph else None,
            ),
        )
        operand.frozen = tensor, values
    return operand.frozen


def _checked(operand: DraftOperand) -> Array | None:
    values, dtype = operand.values, operand.type.dtype
    if values is None:
        return None
    try:
        values = values.astype(np.float64, copy=False) if dtype.is_float else dtype.narrow(values)
    except InvalidError as error:
        raise InvalidError(f'"{operand.name}": {error.message}', operand.values_location) from None
    values.flags.writeable = False
    return values


def _in_running_order(draft: Draft) -> Sequence[Step]:
    """AOSP's order: each operation in turn, after the producers of its inputs, taken in the order of the operands."""
    steps = draft.steps
    if len(steps) == 1 and set(steps[0].inputs).isdisjoint(steps[0].outputs):
        return steps
    position = {name: index for index, name in enumerate(draft.operands)}
    producers = defaultdict(list)
    for index, step in enumerate(steps):
        for name in step.outputs:
            producers[name].append(index)

    def needs(index: int) -> Iterator[int]:
        names = sorted(producers.keys() & set(steps[index].inputs), key=position.__getitem__)
        return (producer for name in names for producer in producers[name])

    done: dict[int, Step] = {}
    begun = set[int]()
    path: list[tuple[int, Iterator[int]]] = [(-1, iter(range(len(steps))))]
    while True:
        index, pending = path[-1]
        if (needed := next((each for each in pending if each not in done), None)) is None:
            if index < 0:
                return list(done.values())
            done[path.pop()[0]] = steps[index]
        elif needed in begun:
            raise InvalidError(f"{steps[needed].operator} depends on its own output", steps[needed].location)
        else:
            begun.add(needed)
            path.append((needed, needs(needed)))
