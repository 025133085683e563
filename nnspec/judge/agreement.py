"""The one judge of whether two results agree."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnspec.judge.allowance import Allowance, of_intermediates
from nnspec.judge.differences import Differences, as_meant
from nnspec.judge.steps import Steps, float_errors
from nnspec.model.dtypes import Array, NnapiType
from nnspec.model.errors import require
from nnspec.model.graph import OperatorSet, Tensor
from nnspec.model.testcase import TestCase, Tolerance

# What NNAPI's test harness allows.
_SINGLE = Tolerance(absolute=1e-5, relative=5 * 2.0**-23)
_HALF = Tolerance(absolute=5 * 2.0**-10, relative=5 * 2.0**-10)
_MOST_IN_SUBGRAPH = 2.0**-6
_WEAK = 0.1
"""An output is a weak check if the tolerance exceeds this share of most of its values."""


@dataclass(frozen=True)
class Judge:
    """Judges the values of one test's tensors."""

    test: TestCase
    exact: bool = False
    """Allow no difference at all."""
    exact_integers: bool = False
    """Do not let the integers of an NNAPI test be one off, as its harness does. TOSA's never may be."""
    steps: Steps | None = None
    """The tolerance for integers that the user or the device states, in place of the test's own."""
    share_of_largest: float = 0
    """If not 0, it replaces the float tolerance: any value may be off by this share of its tensor's largest."""

    def differences(self, tensor: Tensor, actual: Array, expected: Array) -> Differences:
        wrong = ~self.acceptable(tensor, actual, expected)
        is_allowed_some = tensor.dtype.is_float and not self.exact and wrong.any()
        allowed = self.allowed_error(tensor, expected.astype(np.float64)) if is_allowed_some else None
        return Differences.of(tensor, actual, expected, wrong, allowed)

    def acceptable(self, tensor: Tensor, actual: Array, expected: Array) -> Array:
        """For each element, whether it is near enough. Both arrays have one type and shape."""
        with np.errstate(all="ignore"):
            same = np.asarray((actual == expected) | ((actual != actual) & (expected != expected)))
            if self.steps and (steps := self.steps.allowed_for(tensor)):
                pair = as_meant(tensor, actual), as_meant(tensor, expected)
                lower, upper = np.minimum(*pair), np.maximum(*pair)
                return np.asarray(upper.astype(np.uint64) - lower.astype(np.uint64) <= steps)  # exact for int64 too
            if self.exact or same.all():
                return same
            actual, expected = actual.astype(np.float64), expected.astype(np.float64)
            if tensor.dtype.is_float:
                distances, excused = np.abs(actual - expected), same | self._flushed(tensor, actual, expected)
                for allowed in self._rising_allowances(tensor, expected):
                    if (near := np.asarray(excused | (distances <= allowed))).all():
                        break
                return near
            may_be_one_off = self._is_nnapi and tensor.dtype.is_integer and not self.exact_integers
            return np.asarray(np.abs(actual - expected) <= 1) if may_be_one_off else same

    def allowed_error(self, tensor: Tensor, expected: Array, coarse: bool = False) -> Array:
        """How far from `expected`, which is float64, each value of a float tensor may be.

        For a large graph, a `coarse` estimate is quicker, and is good for the largest and the typical value.
        """
        least, allowance = self._least_allowed(tensor, expected), self._allowance_of(tensor)
        return _sum(least, allowance.of(tensor, coarse)) if allowance else least

    def cautions(self, results: Sequence[Array | None]) -> list[str]:
        """A note for each float output that is a weak check, because rounding lets its values be far off."""
        notes = []
        for tensor, values in zip(self.test.graph.outputs, results, strict=True):
            if values is None or not tensor.dtype.is_float or self.exact or not self._carries_errors:
                continue
            if self.tolerance and not self._of_outputs.runs:  # the model's results have needed no allowance
                continue
            expected = values.astype(np.float64) if self.tolerance else tensor.fit(values).astype(np.float64)
            counted = np.isfinite(expected) & (expected != 0)
            size, allowed = np.abs(expected[counted]), self.allowed_error(tensor, expected, coarse=True)[counted]
            if size.any() and np.mean(allowed > _WEAK * size) > 0.5:
                typical = f"about {np.median(allowed):.3g}, where they are about {np.median(size):.3g}"
                notes.append(f'output "{tensor.name}" is a weak check: its values may be off by {typical}')
        return notes

    def _rising_allowances(self, tensor: Tensor, expected: Array) -> Iterator[Array]:
        """Estimates of `allowed_error`, none above it. Each takes a run of the graph, and most results need few."""
        yield (least := self._least_allowed(tensor, expected))
        if allowance := self._allowance_of(tensor):
            yield from (_sum(least, estimate) for estimate in allowance.estimates(tensor))

    def _least_allowed(self, tensor: Tensor, expected: Array) -> Array:
        """The part of the allowed error that does not depend on the operations before the tensor."""
        sizes = np.where(np.isfinite(expected), np.abs(expected), 0)
        if self.share_of_largest:
            return np.full(expected.shape, self.share_of_largest * sizes.max(initial=0))
        if self.tolerance:
            of_steps = self.steps.most * self._step_errors.get(tensor, np.zeros(())) if self.steps else 0
            return np.asarray(self.tolerance.absolute + self.tolerance.relative * sizes + of_steps)
        if self._allowance_of(tensor):
            return np.zeros(expected.shape)
        # A subgraph's tensor has other values on each pass.
        share = np.clip(5 * float(tensor.dtype.finfo.eps), 1e-5, _MOST_IN_SUBGRAPH)
        return np.full(expected.shape, share * sizes.max(initial=0))

    def _allowance_of(self, tensor: Tensor) -> Allowance | None:
        if not self._carries_errors:
            return None
        if tensor in self._of_outputs.outputs:
            return self._of_outputs
        return self._of_intermediates if tensor in self._of_intermediates.outputs else None

    @property
    def _carries_errors(self) -> bool:
        """Whether the allowed error grows along the graph: in TOSA and in a model, but not for NNAPI's harness."""
        return not self.share_of_largest and (self.test.arithmetic.is_litert if self._is_nnapi else not self.tolerance)

    @cached_property
    def tolerance(self) -> Tolerance | None:
        """The float tolerance of NNAPI's harness, for a spec and for its translation."""
        if not self._is_nnapi:
            return self.test.tolerance
        return harness_tolerance(self.test.graph.all_tensors(), self.test.graph.relaxed)

    def distribution_problem(self, actual: Array) -> str | None:
        """Why samples do not follow the distribution that the test's RANDOM_MULTINOMIAL was given, if they do not."""
        from nnspec.operators.nnapi.sampling import probabilities

        graph, allowed = self.test.graph, self.test.distribution_tolerance
        operators = [operation.operator for operation in graph.operations]
        require(operators == ["RANDOM_MULTINOMIAL"], "only a lone RANDOM_MULTINOMIAL can be checked as a distribution")
        source = graph.operations[0].inputs[0]
        written = dict(zip(graph.inputs, self.test.inputs, strict=True)).get(source, source.data)
        if written is None:
            return f'"{source.name}" has no values to give the distribution'
        for batch, (shares, samples) in enumerate(zip(probabilities(source.fit(written)), actual, strict=True)):
            if samples.min() < 0 or samples.max() >= len(shares):
                return f"batch {batch} holds a class outside 0 to {len(shares) - 1}"
            found = np.bincount(samples, minlength=len(shares)) / len(samples)
            worst = int(np.argmax(np.abs(found - shares)))
            if abs(found[worst] - shares[worst]) > allowed:
                expected = f"expected {shares[worst]:.4f} within {allowed:g}"
                return f"class {worst} has a share of {found[worst]:.4f} in batch {batch}, {expected}"
        return None

    def _flushed(self, tensor: Tensor, actual: Array, expected: Array) -> Array | bool:
        """TOSA lets a subnormal value become zero, except in the 8-bit types."""
        if self._is_nnapi or tensor.dtype.bits <= 8:
            return False
        least_normal = float(tensor.dtype.finfo.smallest_normal)
        return np.asarray((actual * expected == 0) & (np.abs(actual - expected) < least_normal))

    @property
    def _is_nnapi(self) -> bool:
        return self.test.graph.operator_set is OperatorSet.NNAPI

    @cached_property
    def _step_errors(self) -> dict[Tensor, Array]:
        return float_errors(self.test)

    @cached_property
    def _of_outputs(self) -> Allowance:
        return Allowance(self.test)

    @cached_property
    def _of_intermediates(self) -> Allowance:
        return of_intermediates(self.test)


def _sum(least: Array, carried: Array) -> Array:
    return np.asarray(least + carried.reshape(least.shape)) if carried.size == least.size else least


def harness_tolerance(tensors: Iterable[Tensor], relaxed: bool = False) -> Tolerance:
    """What NNAPI's test harness allows the floats of a model with these tensors."""
    return _HALF if relaxed or any(tensor.dtype is NnapiType.TENSOR_FLOAT16 for tensor in tensors) else _SINGLE


def allowed_errors(test: TestCase, coarse: bool = False) -> list[Array | None]:
    """For each float output that has expected values, how far each may be off. Written tests carry these."""
    judge = Judge(test)
    return [
        judge.allowed_error(tensor, tensor.fit(values).astype(np.float64), coarse)
        if tensor.dtype.is_float and values is not None
        else None
        for tensor, values in zip(test.graph.outputs, test.expected, strict=True)
    ]


def coarse_allowed_errors(test: TestCase) -> list[Array | None]:
    """`allowed_errors`, estimated well enough for each output's largest, which is all that `desc.json` holds."""
    return allowed_errors(test, coarse=True)
