"""One of NNAPI's operations as LiteRT's builtin operators: itself where LiteRT has it, or else a decomposition."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from nnspec.graph.flow import stands_alone
from nnspec.model.dtypes import DType, NnapiType
from nnspec.model.errors import InvalidError, LimitError, UnsupportedError
from nnspec.model.graph import Operation, Quantization, Tensor, Value
from nnspec.model.testcase import TestCase
from nnspec.operators.calling import Rule, call, parameters
from nnspec.operators.litert import require_builtin
from nnspec.operators.litert.layout import PlaceKind
from nnspec.operators.litert.mapping import BY_OPERATOR
from nnspec.operators.nnapi import OPERATORS
from nnspec.operators.nnapi.settings import settings_of, with_settings
from nnspec.operators.nnapi.types import BOOL, INT32, QUANT8, TENSORS, UINT8
from nnspec.operators.registry import Trait
from nnspec.translate.auditing import refused_as
from nnspec.translate.rewriter import FLOAT32, Held, Rewriter, gives_a_scalar

Function = TypeVar("Function", bound=Callable[..., Any])

_REGIONS = "LiteRT has no operator on regions of interest"
INEXPRESSIBLE = {
    **dict.fromkeys(("AXIS_ALIGNED_BBOX_TRANSFORM", "HEATMAP_MAX_KEYPOINT", "ROI_ALIGN", "ROI_POOLING"), _REGIONS),
    **dict.fromkeys(("BOX_WITH_NMS_LIMIT", "GENERATE_PROPOSALS"), "LiteRT suppresses boxes by other rules"),
    "DETECTION_POSTPROCESSING": "LiteRT's is a custom operator, which decides ties otherwise",
    "RANDOM_MULTINOMIAL": "it samples at random, so a test has no expected values",
}
DECOMPOSITIONS: dict[str, Rule] = {}
_READ_EARLY: dict[str, str] = {}

_HALVES: dict[DType, DType] = {NnapiType.TENSOR_FLOAT16: FLOAT32, NnapiType.FLOAT16: NnapiType.FLOAT32}
_TO_NHWC, _TO_NCHW = (0, 2, 3, 1), (0, 3, 1, 2)


def decomposes(*names: str, constant: str = "") -> Callable[[Function], Function]:
    """Register a decomposition. Asking for a setting needs its value, and images are NHWC.

    It gets by name whichever it asks for of the operator's own arguments, `r` (the rewriter), `operation`, `out` and
    `outs`. `constant` names an argument whose tensors LiteRT reads before it runs, so that inputs there are bound.
    """

    def register(function: Function) -> Function:
        DECOMPOSITIONS.update(dict.fromkeys(names, function))
        _READ_EARLY.update(dict.fromkeys(names, constant))
        return function

    return register


class ToLiteRt(Rewriter):
    def __init__(self, test: TestCase) -> None:
        super().__init__(test)
        self.bound: set[Tensor] = set()
        """The test's inputs whose values are built into the model."""
        self._origins: dict[Tensor, frozenset[Tensor]] = {}
        """For a tensor that does not depend on real data, the inputs that must be bound to make it a constant."""

    def input_for(self, source: Tensor, data: Any) -> Tensor:
        tensor = super().input_for(source, data)
        if not self.depth and source in self.test.graph.inputs and source.dtype not in TENSORS - INT32 - BOOL:
            self._origins[tensor] = frozenset({source})  # scalars, shapes, axes and counts
        return tensor

    def rewritten(self, source: Operation, inputs: Sequence[Held]) -> list[Held]:
        results, declaration = self.evaluated(source, inputs), OPERATORS[source.operator]
        if source.operator in INEXPRESSIBLE:
            raise UnsupportedError(INEXPRESSIBLE[source.operator])
        outputs = tuple(map(self.input_for, source.outputs, results))
        slots = declaration.signature(source).slots
        early = _READ_EARLY.get(source.operator)
        operands = [
            self._bound(held, own if is_early else None)
            if (is_early := role.partition(".")[0] == early) or slot.is_setting
            else held.tensor
            for (role, slot), own, held in zip(slots, source.inputs, inputs, strict=True)
        ]
        operation = replace(source, inputs=tuple(operands), outputs=outputs)
        with refused_as("LiteRT cannot hold its operands"):
            if source.subgraphs:
                self._control(operation, inputs)
            else:
                self._adapted(operation)
        read = [] if Trait.MEASURES in declaration.traits else [each for each in operands if not stands_alone(each)]
        if not self.depth and all(tensor in self._origins for tensor in read):
            self._origins.update(dict.fromkeys(outputs, frozenset().union(*map(self._origins.__getitem__, read))))
        return list(map(Held, outputs, results))

    def add(self, operation: Operation) -> None:
        require_builtin(operation)
        OPERATORS[operation.operator].check(operation)
        self.operations.append(operation)

    def copied(self, x: Tensor) -> Tensor:
        return self.emit("RESHAPE", x, x.shape, to=self.like(x))

    def keep(self, operation: Operation, **settings: Any) -> None:
        """Add an operation as LiteRT's own, with other values for some settings. Scalars become tensors if it must."""
        declaration = OPERATORS[operation.operator]
        operation = with_settings(operation, settings) if settings else operation
        layout, out = BY_OPERATOR[operation.operator].inputs, operation.outputs[0]
        inputs = [
            self._as_tensor(tensor, out if slot.types(FLOAT32) != slot.types(NnapiType.TENSOR_INT32) else None)
            if place.kind is PlaceKind.INPUT and tensor.dtype not in TENSORS and tensor.data is not None
            else tensor
            for place, tensor, (_, slot) in zip(
                layout, operation.inputs, declaration.signature(operation).slots, strict=False
            )
        ]
        operation = replace(operation, inputs=(*inputs, *operation.inputs[len(inputs) :]), litert=True)
        if gives_a_scalar(operation):
            self.add(replace(operation, outputs=(scalar := self.like(out, ()),)))  # NNAPI has no rank 0
            self.emit("RESHAPE", scalar, [1], to=out)
        else:
            self.add(operation)

    def _as_tensor(self, scalar: Tensor, element_of: Tensor | None) -> Tensor:
        """A count or an axis as int32, and an element in the type of the tensor that it is one of."""
        data = Value.as_declared(scalar).data.reshape(())
        if element_of:
            return self.builder.constant(data, element_of.dtype, element_of.quantization)
        return self.builder.constant(data, NnapiType.TENSOR_INT32)

    def _bound(self, held: Held, source: Tensor | None) -> Tensor:
        """A setting as a constant, unless it depends on real data, since delegates take few that are not constants.

        Real data is bound too if its `source` is given, and is an input of the test.
        """
        is_input = source is not None and source in self.test.graph.inputs
        origins = frozenset({source}) if source and is_input else self._origins.get(held.tensor)
        if origins is None or held.tensor.omitted:
            return held.tensor
        self.bound |= origins
        return replace(held.tensor, data=held.data)

    def _control(self, operation: Operation, inputs: Sequence[Held]) -> None:
        """LiteRT's loop passes on all its values, where NNAPI's may leave the last ones out."""
        is_loop = operation.operator == "WHILE"
        passed = inputs[2 if is_loop else 3 :]
        first, second = (tensor for tensor in operation.inputs if tensor.subgraph)
        graphs = {
            first: self.subgraph(first, passed),
            second: self.subgraph(second, passed, passes_on_the_rest=is_loop),
        }
        further = [self.like(each.tensor) for each in passed[len(operation.outputs) :]] if is_loop else []
        self.emit(
            operation.operator,
            *(graphs.get(each, each) for each in operation.inputs),
            to=[*operation.outputs, *further],
        )

    def _adapted(self, operation: Operation) -> None:
        """In its own types if LiteRT allows; or else in float32, or in the other 8-bit type, with the same values."""
        count, main = len(self.operations), OPERATORS[operation.operator].main_operand(operation)
        try:
            self._in_nhwc(operation)
        except UnsupportedError as error:
            del self.operations[count:]
            if any(tensor.dtype in _HALVES for tensor in operation.inputs + operation.outputs):
                self._converted(operation, _HALVES, "CAST")
                self.note(operation.operator, "computes in float32, as LiteRT lacks it in float16")
            elif main.dtype in QUANT8:
                [other] = QUANT8 - {main.dtype}
                try:
                    self._converted(operation, {main.dtype: other}, "QUANTIZE")
                except (InvalidError, UnsupportedError) as second:
                    raise second if isinstance(second, LimitError) else error from None
                self.note(operation.operator, f"computes in {other.storage}, as {error.message}")
            else:
                raise

    def _converted(self, operation: Operation, types: dict[DType, DType], conversion: str) -> None:
        def retyped(tensor: Tensor) -> Tensor:
            if tensor.dtype not in types:
                return tensor
            shift = 0 if tensor.dtype.is_float else -128 if tensor.dtype in UINT8 else 128
            quantization = Quantization(tensor.quantization.scale, tensor.zero_point + shift)
            constant, wide = tensor.constant, float if tensor.dtype.is_float else int
            data = constant.data.astype(wide) + shift if constant else None
            name = self.builder.unique(f"{tensor.name}.{types[tensor.dtype].storage}")
            return replace(tensor, name=name, dtype=types[tensor.dtype], quantization=quantization, data=data)

        new = {tensor: retyped(tensor) for tensor in operation.inputs + operation.outputs}
        for tensor in dict.fromkeys(operation.inputs):
            if new[tensor] is not tensor and not stands_alone(tensor):
                self.emit(conversion, tensor, to=new[tensor])
        inputs, outputs = (tuple(map(new.__getitem__, side)) for side in (operation.inputs, operation.outputs))
        self._in_nhwc(replace(operation, inputs=inputs, outputs=outputs))
        made = {tensor for each in self.operations for tensor in each.outputs}
        for tensor in operation.outputs:
            if new[tensor] is not tensor and new[tensor] in made:
                self.emit(conversion, new[tensor], to=tensor)

    def _in_nhwc(self, operation: Operation) -> None:
        declaration = OPERATORS[operation.operator]
        settings = settings_of(operation) if "nchw" in declaration.parameters.forms else {}
        if not settings.get("nchw"):
            self._decomposed(operation)
            return
        changed: dict[str, Any] = {"nchw": False}
        if shape := settings.get("padding.output_shape"):
            changed["padding.output_shape"] = [shape[axis] for axis in _TO_NHWC]
        (x, *others), [out] = with_settings(operation, changed).inputs, operation.outputs
        image = self.like(out, tuple(out.shape[axis] for axis in _TO_NHWC))
        self._decomposed(replace(operation, inputs=(self.step("TRANSPOSE", x, _TO_NHWC), *others), outputs=(image,)))
        self.emit("TRANSPOSE", image, _TO_NCHW, to=out)

    def _decomposed(self, operation: Operation) -> None:
        if not (decomposition := DECOMPOSITIONS.get(operation.operator)):
            self.keep(operation)
            return
        offered = {"r": self, "operation": operation, "out": operation.outputs[0], "outs": operation.outputs}
        if not offered.keys() >= set(parameters(decomposition)):
            arguments = OPERATORS[operation.operator].known_arguments(
                operation, list(map(Value.as_declared, operation.inputs))
            )
            if arguments is None:
                raise UnsupportedError("one of its settings depends on the data, but LiteRT needs it as a constant")
            offered = arguments | offered
        call(decomposition, offered)
