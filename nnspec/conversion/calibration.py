"""Finding the shapes and scales that a spec leaves out, from a run on its inputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from nnspec.graph import flow
from nnspec.graph.rewriting import substituted, with_tensors
from nnspec.model.dtypes import Array, DType, NnapiType
from nnspec.model.errors import Error, InvalidError, UnsupportedError, located, require
from nnspec.model.graph import Graph, Operation, OperatorSet, Quantization, Tensor, Value
from nnspec.model.testcase import TestCase
from nnspec.operators.nnapi import OPERATORS
from nnspec.operators.nnapi.declaration import Declaration
from nnspec.operators.nnapi.linear import has_gain
from nnspec.operators.nnapi.operands import like_main
from nnspec.operators.nnapi.quantization import dequantize
from nnspec.operators.nnapi.types import PER_CHANNEL, QUANT8, SCALED
from nnspec.operators.nnapi.versions import VERSIONS
from nnspec.operators.registry import Trait, find
from nnspec.runtime.interpreter import Interpreter
from nnspec.runtime.seeding import with_seeded_inputs

_WIDENINGS = [1.125**step for step in (*range(8), *range(8, 200, 6))]
"""The factors by which a fitted scale is raised, one after another, until the operation's rules allow it."""


def calibrated(test: TestCase, seed: int = 0) -> TestCase:
    """An NNAPI test with a shape and a scale for every tensor. The ones that it states stay as they are."""
    if test.graph.operator_set is not OperatorSet.NNAPI or test.expect_failure:
        return test
    with located(test.location), np.errstate(all="ignore"):
        calibration = _Calibration(with_seeded_inputs(test, seed), seed)
        while (found := calibration.run()) is None:
            pass
    changed = {old: value.tensor for old, value in found.items() if _differs(old, value.tensor)}
    rescaled = [old for old, new in changed.items() if old.quantization != new.quantization]
    if not changed:
        return test
    # Values that were written for an output mean nothing at a scale that their author did not know.
    expected = (None,) * len(test.expected) if rescaled else test.expected
    notes = [f"{len(rescaled)} of its scales come from a run on its inputs"] if rescaled else []
    return replace(test, graph=substituted(test.graph, changed), expected=expected, notes=(*test.notes, *notes))


def real_results(declaration: Declaration, operation: Operation, inputs: Sequence[Value]) -> list[Array]:
    """What an operation gives on the real numbers that its quantized operands stand for."""
    reals = []
    for position, ((_, slot, tensor), value) in enumerate(zip(declaration.operands(operation), inputs, strict=True)):
        if slot.is_bias and not tensor.dtype.is_float:
            weights = inputs[position - 1].tensor
            scales = inputs[declaration.main].scale * np.array(weights.quantization.channel_scales or weights.scale)
            reals.append(Value(_in_floats(tensor), (value.data * scales).astype(np.float32)))
        else:
            reals.append(Value(_in_floats(tensor), dequantize(value)) if _is_quantized(tensor) else value)
    outputs = tuple(replace(_in_floats(out), shape=()) if _is_quantized(out) else out for out in operation.outputs)
    twin = replace(operation, inputs=tuple(value.tensor for value in reals), outputs=outputs)
    try:
        declaration.check(twin)
    except (InvalidError, UnsupportedError):
        if Trait.ELEMENTWISE in declaration.traits and len(reals) == 1:  # it only changes the type
            return [reals[0].data]
        raise UnsupportedError("has no float form to calibrate with; give its outputs their scales") from None
    return declaration.evaluate(twin, reals, Interpreter())


def fitted(dtype: DType, real: Array) -> Quantization:
    """The finest quantization that holds these real numbers and an exact 0."""
    finite = real[np.isfinite(real)]
    low, high, (least, greatest) = float(finite.min(initial=0)), float(finite.max(initial=0)), dtype.range
    if low == high:
        return Quantization(1 / greatest, 0)
    if dtype not in QUANT8:
        return Quantization(short(max(high, -low) / greatest), 0)
    scale = short((high - low) / (greatest - least))
    return Quantization(scale, min(round(least - low / scale), greatest))


def short(scale: float) -> float:
    """A scale with few enough digits to read."""
    return float(f"{scale:.6g}")


def _documented_version(declaration: Declaration, operation: Operation) -> str:
    """Android's validation overlooks a convolution's multiplier of 1 or more, but drivers before 1.2 refuse it."""
    is_layer = any(operand.slot.is_bias for operand in declaration.operands(operation))
    gains = is_layer and has_gain(operation.inputs[0], operation.inputs[1], operation.outputs[0])
    return max(declaration.version(operation), "V1_2" if gains else VERSIONS[0], key=VERSIONS.index)


def _is_quantized(tensor: Tensor) -> bool:
    return tensor.dtype in SCALED | PER_CHANNEL


def _in_floats(tensor: Tensor) -> Tensor:
    return replace(tensor, dtype=NnapiType.TENSOR_FLOAT32, quantization=Quantization(), data=None)


def _lacks_scale(tensor: Tensor) -> bool:
    return tensor.dtype in SCALED and not tensor.quantization.scale and not tensor.omitted


def _differs(old: Tensor, new: Tensor) -> bool:
    return (old.shape, old.quantization) != (new.shape, new.quantization)


@dataclass(eq=False)
class _Sharing:
    """Tensors that must share one quantization, by the rules of their operations."""

    members: list[Tensor]
    fixed: Quantization | None = None
    """The quantization that the spec or a rule gives one of the members."""
    extremes: dict[Tensor, Array] = field(default_factory=dict)
    """The least and greatest real value of each member that has been computed."""


def _sharings(graph: Graph) -> dict[Tensor, _Sharing]:
    sharings = {each: _Sharing([each], None if _lacks_scale(each) else each.quantization) for each in graph.tensors}
    for operation in graph.operations:
        with located(operation.location, operation.operator):
            find(OperatorSet.NNAPI, operation.operator)
            declaration = OPERATORS[operation.operator]
            operands = declaration.operands(operation) + declaration.results(operation)
        main = operands[declaration.main].tensor
        for _, slot, tensor in operands:
            own, other = sharings[tensor], sharings[main]
            if slot.quantization is like_main and own is not other:
                other.members += own.members
                other.fixed = other.fixed or own.fixed
                sharings.update(dict.fromkeys(own.members, other))
            elif slot.quantization not in (None, like_main) and _lacks_scale(tensor):
                own.fixed = own.fixed or Quantization(*declaration.quantizations(operation)[tensor])
    return sharings


class _Calibration:
    """Each operation runs on what the ones before it really give, so a bias means what it will mean on a device."""

    def __init__(self, test: TestCase, seed: int) -> None:
        self._test, self._sharings = test, _sharings(test.graph)
        self._runtime = Interpreter(seed, None, test.arithmetic)
        self._found: dict[Tensor, Value] = {}
        self._chosen: dict[_Sharing, Quantization] = {}

    def run(self) -> dict[Tensor, Value] | None:
        """Every tensor as it now is. None if a shared scale had to grow, so that the run must start again."""
        graph, self._found, self._chosen = self._test.graph, {}, {}
        for tensor, values in zip(graph.inputs, self._test.inputs, strict=True):
            if values is not None and not tensor.omitted:
                self._found[tensor] = Value(tensor, tensor.fit(values))
        for operation in flow.in_running_order(graph.operations):
            with located(operation.location, operation.operator):
                if not self._operation(OPERATORS[operation.operator], operation):
                    return None
        return self._found

    def _operation(self, declaration: Declaration, source: Operation) -> bool:
        inputs = self._inputs(declaration, source)
        operation = replace(source, inputs=tuple(value.tensor for value in inputs))
        operation = self._quantized(operation, {out: self._settled(out) for out in source.outputs})
        if free := [out for out in source.outputs if _lacks_scale(out) and not self._sharings[out].fixed]:
            if any(self._is_open(out) or self._is_unmeasured(declaration, source, out) for out in free):
                reals = dict(zip(source.outputs, real_results(declaration, operation, inputs), strict=True))
                if any([self._widens(out, reals[out]) for out in free]):  # noqa: C419 - each is recorded
                    return False
            for position, out in enumerate(source.outputs):
                if self._is_open(out):
                    operation = self._best(declaration, operation, inputs, position, reals[out], self._sharings[out])
                    self._chosen[self._sharings[out]] = operation.outputs[position].quantization
        declaration.check(operation)
        results = declaration.evaluate(operation, inputs, self._runtime)
        for old, new, data in zip(source.outputs, operation.outputs, results, strict=True):
            self._found[old] = Value(new if new.omitted else replace(new, shape=data.shape), data)
        return True

    def _inputs(self, declaration: Declaration, source: Operation) -> list[Value]:
        operands = declaration.operands(source)
        inputs = [self._value(tensor) for tensor in source.inputs]
        derived = declaration.quantizations(replace(source, inputs=tuple(value.tensor for value in inputs)))
        for position, (_, slot, tensor) in enumerate(operands):
            value = inputs[position]
            if slot.is_bias and value.tensor in derived and not tensor.quantization.scale:
                scale = derived[value.tensor][0]
                require(value.scale in (0, scale), f'bias "{tensor.name}" is shared by layers of different scales')
                inputs[position] = self._found[tensor] = _requantized(value, Quantization(scale))
            elif _lacks_scale(value.tensor):
                problem = f'"{tensor.name}" has no scale, and only a computed tensor or a bias may leave it out'
                require(self._sharings[tensor].fixed, problem)
                inputs[position] = self._found[tensor] = _requantized(value, self._settled(tensor))
        return inputs

    def _value(self, tensor: Tensor) -> Value:
        if known := self._found.get(tensor) or tensor.constant:
            return known
        require(flow.stands_alone(tensor), f'"{tensor.name}" is neither an input nor computed')
        return Value(tensor, np.empty(0, tensor.dtype.storage))

    def _settled(self, tensor: Tensor) -> Quantization:
        sharing = self._sharings[tensor]
        return (sharing.fixed or self._chosen.get(sharing) if _lacks_scale(tensor) else None) or tensor.quantization

    def _is_open(self, tensor: Tensor) -> bool:
        return not self._settled(tensor).scale and _lacks_scale(tensor)

    def _is_unmeasured(self, declaration: Declaration, operation: Operation, out: Tensor) -> bool:
        """Whether a result may hold values beyond those of the tensors that share its quantization."""
        slot = declaration.results(operation)[operation.outputs.index(out)].slot
        return slot.quantization is None and out not in self._sharings[out].extremes

    def _widens(self, tensor: Tensor, real: Array) -> bool:
        sharing, finite = self._sharings[tensor], real[np.isfinite(real)]
        is_new = tensor not in sharing.extremes
        sharing.extremes[tensor] = np.array([finite.min(initial=0), finite.max(initial=0)])
        return is_new and sharing in self._chosen

    def _best(
        self,
        declaration: Declaration,
        operation: Operation,
        inputs: list[Value],
        position: int,
        real: Array,
        sharing: _Sharing,
    ) -> Operation:
        """The operation with the quantization of one output that its rules allow, and that loses least."""
        out, claimed = operation.outputs[position], self._test.min_version
        snug = fitted(out.dtype, np.concatenate([*sharing.extremes.values()]))
        # Outputs that come later stand in with this one's scale.
        others = {each: snug for each in operation.outputs[position + 1 :] if _lacks_scale(each)}
        refusals: list[Error] = []

        def allowed(quantizations: list[Quantization]) -> Iterator[tuple[bool, float, Quantization]]:
            for quantization in quantizations:
                trial = self._quantized(operation, {out: quantization} | others)
                try:
                    declaration.check(trial)
                    stored = declaration.evaluate(trial, inputs, self._runtime)[position]
                except InvalidError as error:
                    refusals.append(error)
                    continue
                errors = np.nan_to_num(dequantize(Value(trial.outputs[position], stored)) - real, posinf=0, neginf=0)
                is_too_new = claimed in VERSIONS[: VERSIONS.index(_documented_version(declaration, trial))]
                yield is_too_new, float(np.abs(errors).max(initial=0)), quantization

        main = declaration.main_operand(operation)
        # An input's own quantization, or none at all, is exact for an operation that only passes values on.
        exact = [main.quantization] if main.dtype is out.dtype else [Quantization(1.0)]
        found = [] if len(sharing.extremes) > 1 else list(allowed(exact))
        for option in allowed([replace(snug, scale=short(snug.scale * factor)) for factor in _WIDENINGS]):
            found.insert(0, option)
            if not option[0]:
                break
        with suppress(ValueError):
            return self._quantized(operation, {out: min(found, key=lambda option: option[:2])[2]})
        raise refusals[-1]

    @staticmethod
    def _quantized(operation: Operation, quantizations: dict[Tensor, Quantization]) -> Operation:
        return with_tensors(operation, {old: replace(old, quantization=new) for old, new in quantizations.items()})


def _requantized(value: Value, quantization: Quantization) -> Value:
    return Value(replace(value.tensor, quantization=quantization), value.data)
