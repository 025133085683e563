"""What tests can be generated for: a platform's operators, types and rules."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from nnspec.judge.compliance import needed_version, without_defaults
from nnspec.model.arithmetic import NNAPI, Arithmetic
from nnspec.model.dtypes import DType, NnapiType
from nnspec.model.errors import Location
from nnspec.model.graph import Graph, Operation
from nnspec.model.testcase import NnapiTest, TestCase
from nnspec.operators.nnapi import STANDARD
from nnspec.operators.nnapi.declaration import Declaration
from nnspec.operators.nnapi.operands import Slot
from nnspec.operators.nnapi.types import Types


class Platform:
    """NNAPI as Android's own executor runs it."""

    name = "nnapi"
    arithmetic: Arithmetic = NNAPI
    types: Mapping[str, DType] = {
        "quant8": NnapiType.TENSOR_QUANT8_ASYMM,
        "quant8_signed": NnapiType.TENSOR_QUANT8_ASYMM_SIGNED,
        "float32": NnapiType.TENSOR_FLOAT32,
        "float16": NnapiType.TENSOR_FLOAT16,
        "int32": NnapiType.TENSOR_INT32,
        "bool": NnapiType.TENSOR_BOOL8,
    }
    """The types of an operation's main operand, by the names that users give."""
    operators: Mapping[str, Declaration] = STANDARD
    """By the names that users give."""

    def types_of(self, declaration: Declaration) -> Types:
        return declaration.types

    def signatures(self, declaration: Declaration, count: int) -> list[dict[str, Slot]]:
        """The inputs of each way to write the operator, by role. `count` is their number, if that is free."""
        return [dict(signature.slots) for signature in declaration.parameters.signatures(count)]

    def output_slots(self, declaration: Declaration, count: int) -> dict[str, Slot]:
        return dict(declaration.output_slots(count))

    def rules_on_numbers(self, declaration: Declaration, main: DType) -> Mapping[str, Any]:
        """The choices of scales and values that the platform makes for an operator, beyond its declaration."""
        return {"own scale": False, "symmetric weights": False, "weights are an input": False}

    def check(self, declaration: Declaration, operation: Operation) -> None:
        declaration.check(operation)

    def computes_wrongly(self, graph: Graph) -> bool:
        """Whether the platform's own reference may fail a network of operations that it gets right one by one."""
        return False

    def finished(self, test: TestCase, name: str) -> TestCase:
        """The test under its name, with the version that Android's validation gives it.

        Android's runtime drops trailing default operands before it validates a model, and the VTS harness does not.
        Where that changes the version, the test goes without them, so that both agree.
        """
        graph, stripped = test.graph, without_defaults(test.graph)
        version = needed_version(stripped).version
        graph = graph if needed_version(graph).version == version else stripped
        location = Location(Path(version, f"{name}.mod.py"))
        return replace(test, name=name, graph=graph, location=location, nnapi=NnapiTest(version))
