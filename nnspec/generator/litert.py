"""LiteRT as a platform: each operation is one builtin operator, in a form that the reference kernels run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from nnspec.generator.platforms import Platform
from nnspec.model.arithmetic import LITERT
from nnspec.model.dtypes import DType, LiteRtType, NnapiType
from nnspec.model.errors import Location
from nnspec.model.graph import Graph, Operation
from nnspec.model.testcase import TestCase
from nnspec.operators.litert import BUILTINS, conditions, require_builtin
from nnspec.operators.litert.buffers import may_be_overwritten
from nnspec.operators.litert.layout import Place, PlaceKind
from nnspec.operators.litert.mapping import BY_OPERATOR
from nnspec.operators.nnapi import OPERATORS
from nnspec.operators.nnapi.declaration import Declaration
from nnspec.operators.nnapi.operands import Slot, like_main
from nnspec.operators.nnapi.types import INT8, INT32, INT64, LITERT_TENSORS, PER_CHANNEL, SYMM16, UINT8, Types, same
from nnspec.operators.registry import Trait


class LiteRt(Platform):
    name = "litert"
    arithmetic = LITERT
    types = {**Platform.types, "quant16": NnapiType.TENSOR_QUANT16_SYMM, "int64": LiteRtType.TENSOR_INT64}  # noqa: RUF012
    operators = {builtin.name: OPERATORS[builtin.operator] for builtin in reversed(BUILTINS)}  # noqa: RUF012

    def types_of(self, declaration: Declaration) -> Types:
        """A recurrent operator has none, because a test cannot give the variable that is its state."""
        builtin = BY_OPERATOR[declaration.name]
        if any(place.kind is PlaceKind.STATE for place in builtin.outputs):
            return frozenset()
        declared = (declaration.types | declaration.litert) & LITERT_TENSORS
        return frozenset(dtype for dtype in declared if dtype.storage.name in builtin.types)

    def signatures(self, declaration: Declaration, count: int) -> list[dict[str, Slot]]:
        """The one signature that has an operand for each input and option of the builtin."""
        layout = list(BY_OPERATOR[declaration.name].inputs)
        for signature in declaration.parameters.signatures(count, litert=True):
            further = len(signature.slots) - len(layout)
            places = [each for place in layout for each in [place] * (1 + further * (place.kind is PlaceKind.REST))]
            pairs = list(zip(places, signature.slots, strict=False))
            fixed = [(place.key, slot.options) for place, (_, slot) in pairs if place.kind is PlaceKind.FIXED]
            if len(places) == len(signature.slots) and all(key in options or not options for key, options in fixed):
                before_a_bias = [slot.is_bias for _, slot in signature.slots[1:]]
                rows = zip(pairs, [*before_a_bias, False], strict=True)
                return [
                    {
                        role: _input_slot(declaration, slot, place, is_weights)
                        for (place, (role, slot)), is_weights in rows
                    }
                ]
        return []

    def output_slots(self, declaration: Declaration, count: int) -> dict[str, Slot]:
        """Only an elementwise operator, such as a cast, gives another type than NNAPI's. Indices may be int64."""

        def in_litert(slot: Slot) -> Slot:
            def types(main: DType) -> Types:
                own, every = slot.types(main) & LITERT_TENSORS, slot.in_litert.types(main) & LITERT_TENSORS
                return every if Trait.ELEMENTWISE in declaration.traits or not own else own | (every & INT64)

            return replace(slot.in_litert, types=types)

        return {role: in_litert(slot) for role, slot in declaration.output_slots(count)}

    def rules_on_numbers(self, declaration: Declaration, main: DType) -> Mapping[str, Any]:
        builtin = BY_OPERATOR[declaration.name]
        rules = {*builtin.refusals, *builtin.defects}
        one_scale = {conditions.ONE_SCALE, conditions.IGNORED_SCALES}
        one_scale |= set() if main in UINT8 else {conditions.ONE_INT8_SCALE}
        if rules & one_scale or declaration.traits & (Trait.MOVES | Trait.RANKS):
            return {"own scale": False, "inputs share a scale": True}
        may_rescale = declaration.outputs[0].quantization is like_main
        has_weights = any(slot.is_bias for slot in self.signatures(declaration, 3)[0].values())
        return {"symmetric weights": has_weights} | ({} if may_rescale else {"own scale": False})

    def check(self, declaration: Declaration, operation: Operation) -> None:
        declaration.check(operation)
        require_builtin(operation)

    def computes_wrongly(self, graph: Graph) -> bool:
        return may_be_overwritten(graph)

    def finished(self, test: TestCase, name: str) -> TestCase:
        return replace(test, name=f"litert_{name}", location=Location(Path(f"litert_{name}", "desc.json")))


def _input_slot(declaration: Declaration, slot: Slot, place: Place, is_weights: bool) -> Slot:
    """The slot with only the types and values that converters write."""
    own = slot.in_litert
    if place.kind is PlaceKind.FIXED:
        return replace(own, types=slot.types, options=(place.key,))
    if place.kind is PlaceKind.OPTION:
        return replace(own, types=slot.types, options=slot.options)
    if slot.is_setting:  # a tensor in the file: an axis or a size, or else an element
        is_element = NnapiType.FLOAT32 in slot.types(NnapiType.TENSOR_FLOAT32)
        return replace(own, types=same if is_element else lambda _: INT32, options=slot.options)
    if is_weights:
        return replace(own, types=lambda main: INT8 | PER_CHANNEL if main in INT8 | SYMM16 else same(main))
    if slot.is_bias:
        refusals = BY_OPERATOR[declaration.name].refusals
        wide = INT64 if conditions.NARROW_BIAS in refusals else INT32 | INT64
        is_optional = conditions.NO_BIAS not in refusals
        return replace(own, types=lambda main: wide if main in SYMM16 else slot.types(main), optional=is_optional)
    ranks = slot.ranks if len(slot.ranks) == 1 else own.ranks
    return (
        own if slot.litert and Trait.ELEMENTWISE in declaration.traits else replace(own, types=slot.types, ranks=ranks)
    )
