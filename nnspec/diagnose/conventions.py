"""The ways in which implementations are known to round the same operation. Each is a change to an `Arithmetic`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnspec.model.arithmetic import Arithmetic, Averaging, Kernels, Precision, Rounding
from nnspec.model.dtypes import Array
from nnspec.model.errors import Error
from nnspec.model.graph import Graph, Operation, OperatorSet, Value
from nnspec.operators.accumulation import Accumulation, Average, Rescaling
from nnspec.operators.registry import Operator, find
from nnspec.runtime.interpreter import Interpreter


@dataclass(frozen=True)
class Convention:
    name: str
    used_by: str
    rounding: Rounding | None = None
    precision: Precision | None = None
    averaging: Averaging | None = None
    kernels: Kernels | None = None

    def within(self, arithmetic: Arithmetic) -> Arithmetic:
        """The arithmetic that follows this convention, and `arithmetic` in all else."""
        return Arithmetic(
            self.kernels or arithmetic.kernels,
            self.rounding or arithmetic.rounding,
            self.precision or arithmetic.precision,
            self.averaging or arithmetic.averaging,
        )

    def applies(self, accumulation: Accumulation | None) -> bool:
        if isinstance(accumulation, Rescaling):
            return bool(accumulation.requantizer.ratio if self.precision else self.rounding)
        return bool(self.averaging) and isinstance(accumulation, Average)


CONVENTIONS = (
    Convention("double rounding", "NNAPI, TOSA's DOUBLE_ROUND", Rounding.DOUBLE),
    Convention("single rounding", "TOSA's SINGLE_ROUND", Rounding.SINGLE),
    Convention("ties away from zero", "LiteRT's reference FULLY_CONNECTED", Rounding.AWAY),
    Convention("ties to even", "XNNPACK, LiteRT's default", Rounding.EVEN),
    Convention("float64 scale product", "LiteRT's reference convolution", precision=Precision.FLOAT64),
    Convention("averaging stored values", "NNAPI, LiteRT's reference kernels", averaging=Averaging.STORED),
    Convention("averaging without the zero point", "TOSA's AVG_POOL2D", averaging=Averaging.CENTRED),
)

VARIANTS = (
    Convention("ties to even, in float32", "XNNPACK, LiteRT's default", Rounding.EVEN_FLOAT32),
    Convention(
        "single rounding, float64 scale product", "LiteRT built to round once", Rounding.SINGLE, Precision.FLOAT64
    ),
    Convention(
        "ties away from zero, float64 scale product",
        "LiteRT's reference FULLY_CONNECTED",
        Rounding.AWAY,
        Precision.FLOAT64,
    ),
)
"""Each is so close to one of `CONVENTIONS` that it is worth naming only when none of those fits."""

IMPLEMENTATIONS = (
    Convention("NNAPI's formulas", "Android's CPU executor", kernels=Kernels.NNAPI),
    Convention("LiteRT's formulas", "LiteRT's reference kernels", kernels=Kernels.LITERT),
)
"""These differ in many operations at once, each in a way of its own."""


def matching(fits: Callable[[Convention], bool]) -> list[Convention]:
    """The conventions that fit, of the first group that has any."""
    groups = (list(filter(fits, group)) for group in (CONVENTIONS, VARIANTS, IMPLEMENTATIONS))
    return next(filter(None, groups), [])


@dataclass(frozen=True)
class Replay:
    """One operation of a run with the operands that it had, to compute again under each convention."""

    graph: Graph
    operation: Operation
    inputs: Sequence[Value]
    arithmetic: Arithmetic

    @property
    def operator(self) -> Operator:
        return find(self.graph.operator_set, self.operation.operator)

    @property
    def _is_repeatable(self) -> bool:
        tensors = (*self.operation.inputs, *self.operation.outputs)
        return not (self.operation.subgraphs or any(tensor.variable for tensor in tensors))

    @cached_property
    def accumulation(self) -> Accumulation | None:
        if not self._is_repeatable:
            return None
        with np.errstate(all="ignore"):
            result = self.operator.apply(self.operation, self.inputs, Interpreter(arithmetic=self.arithmetic))
        return result if isinstance(result, Accumulation) else None

    def result(self, convention: Convention) -> Array | None:
        """The first output, if the convention bears on this operation."""
        arithmetic, output = convention.within(self.arithmetic), self.operation.outputs[0]
        has_formulas = self._is_repeatable and self.graph.operator_set is OperatorSet.NNAPI and output.dtype.is_integer
        if not (convention.applies(self.accumulation) or (convention.kernels and has_formulas)):
            return None
        try:
            with np.errstate(all="ignore"):
                return self.operator.evaluate(self.operation, self.inputs, Interpreter(arithmetic=arithmetic))[0]
        except Error:  # these operands are outside what that implementation takes
            return None

    def gives(self, values: Array, convention: Convention) -> bool:
        return (result := self.result(convention)) is not None and np.array_equal(result, values)

    def alternatives(self) -> Iterator[tuple[Convention, Array]]:
        """What each convention gives. The implementations follow if they differ in some other way."""
        found = self._results(CONVENTIONS)
        yield from found
        whole = self._results(IMPLEMENTATIONS)
        if len({values.tobytes() for _, values in whole}) > 1:
            known = {values.tobytes() for _, values in found}
            yield from ((each, values) for each, values in whole if values.tobytes() not in known)

    def _results(self, conventions: Sequence[Convention]) -> list[tuple[Convention, Array]]:
        return [(each, values) for each in conventions if (values := self.result(each)) is not None]
