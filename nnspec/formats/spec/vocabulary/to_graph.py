"""A variant as a graph and its values."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from nnspec.formats.spec.vocabulary.models import Call
from nnspec.formats.spec.vocabulary.variants import Variant, VariantOperand
from nnspec.model.dtypes import Array, frozen
from nnspec.model.errors import InvalidError
from nnspec.model.graph import Graph, NnapiOperand, Operation, OperatorSet, Tensor

_marks = cache(NnapiOperand)


def inputs_of(variant: Variant) -> list[VariantOperand]:
    return [operand for operand in variant.operands.values() if operand.role == "input"]


def outputs_of(variant: Variant) -> list[VariantOperand]:
    return [operand for operand in variant.operands.values() if operand.role in ("output", "ignored output")]


def graph(variant: Variant) -> Graph:
    if variant.built is None:
        tensors = {name: (operand.built or tensor_and_values(operand))[0] for name, operand in variant.operands.items()}
        tensor = tensors.__getitem__
        variant.built = Graph(
            name=variant.model.name or "",
            operator_set=OperatorSet.NNAPI,
            inputs=tuple([tensor(operand.name) for operand in inputs_of(variant)]),
            outputs=tuple([tensor(operand.name) for operand in outputs_of(variant)]),
            operations=tuple(
                Operation(operator, tuple(map(tensor, inputs)), tuple(map(tensor, outputs)), location=location)
                for operator, inputs, outputs, location in _in_running_order(variant)
            ),
            declared=tuple(tensors.values()),
            relaxed=variant.relaxed,
            location=variant.model.location,
        )
    return variant.built


def tensor_and_values(operand: VariantOperand) -> tuple[Tensor, Array | None]:
    """The operand's tensor, and its values now that their type is final."""
    if operand.built is None:
        values, kind, origin = _checked(operand), operand.type, operand.origin
        is_constant = operand.role == "constant"
        is_empty = values is not None and values.size == 0
        omitted = (is_empty or values is None) if is_constant else (is_empty and operand.role == "input")
        marks = _marks(omitted, is_constant and origin.shared_memory, None, origin.is_added)
        if operand.subgraph:
            marks = marks._replace(subgraph=graph(operand.subgraph))
        data = values if is_constant else None
        tensor = Tensor(operand.name, kind.dtype, kind.shape, kind.quantization, data, origin.location, marks)
        operand.built = tensor, values
    return operand.built


def _checked(operand: VariantOperand) -> Array | None:
    values, dtype = operand.values, operand.type.dtype
    if values is None:
        return None
    try:
        values = values.astype(np.float64, copy=False) if dtype.is_float else dtype.narrow(values)
    except InvalidError as error:
        raise InvalidError(f'"{operand.name}": {error.message}', operand.values_location) from None
    return frozen(values)


def _is_in_order(calls: Sequence[Call]) -> bool:
    read: set[str] = set()
    for call in calls:
        read.update(call.inputs)
        if not read.isdisjoint(call.outputs):
            return False
    return True


def _in_running_order(variant: Variant) -> Sequence[Call]:
    """AOSP's order: each operation in turn, after the producers of its inputs, taken in the order of the operands."""
    calls = variant.calls
    if _is_in_order(calls):
        return calls
    position = {name: index for index, name in enumerate(variant.operands)}
    producers = defaultdict(list)
    for index, call in enumerate(calls):
        for name in call.outputs:
            producers[name].append(index)

    def needs(index: int) -> Iterator[int]:
        names = sorted(producers.keys() & set(calls[index].inputs), key=position.__getitem__)
        return (producer for name in names for producer in producers[name])

    done: dict[int, Call] = {}
    begun = set[int]()
    path: list[tuple[int, Iterator[int]]] = [(-1, iter(range(len(calls))))]
    while True:
        index, pending = path[-1]
        if (needed := next((each for each in pending if each not in done), None)) is None:
            if index < 0:
                return list(done.values())
            done[path.pop()[0]] = calls[index]
        elif needed in begun:
            raise InvalidError(f"{calls[needed].operator} depends on its own output", calls[needed].location)
        else:
            begun.add(needed)
            path.append((needed, needs(needed)))
