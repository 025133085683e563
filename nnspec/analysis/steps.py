"""One value's arithmetic, step by step. Every number comes from the executor's own kernels."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nnspec.analysis.stages import LAYERS, Arguments, Averaging, Rescaling, Stage, pool_window
from nnspec.kernels.fixed_point import Multiplier, Rounding, divide, rescale
from nnspec.model.dtypes import Array, NnapiType, Shape
from nnspec.model.graph import Graph, Operation, OperatorSet, Value
from nnspec.operators.nnapi.arithmetic import SUM_SHIFT, SumScales
from nnspec.operators.nnapi.quantization import scales
from nnspec.operators.nnapi.shapes import to_nhwc
from nnspec.operators.tosa.pooling import reciprocal_scale

_SHOWN_CELLS = 64


class Step(NamedTuple):
    step: str
    value: int | str
    how: str = ""


@dataclass(frozen=True)
class _Element:
    """One element of an operation's output."""

    graph: Graph
    bound: Arguments
    output: Value
    index: Shape

    def of(self, values: Array) -> Any:
        """The number that an array which broadcasts to the output has for this element."""
        return np.broadcast_to(values, self.output.shape or (1,))[self.index or 0].item()

    @property
    def channel(self) -> int:
        return self.index[1 if self.bound.get("nchw") else -1]


def of(
    graph: Graph, operation: Operation, bound: Arguments, stage: Stage | None, output: Value, index: Shape
) -> Iterator[Step]:
    element, first = _Element(graph, bound, output, index), _FIRST_STEPS[graph.operator_set].get(operation.operator)
    if first is None or output.dtype.is_float or output.dtype is NnapiType.TENSOR_INT32:
        return
    yield from first(element, stage)
    if isinstance(stage, Rescaling):
        multiplier = Multiplier(*(np.array(element.of(part)) for part in stage.multiplier))
        yield from _fixed_point(element.of(stage.accumulators), multiplier, stage.rounding)
        yield from _to_output(element.of(rescale(stage.accumulators, stage.multiplier, stage.rounding)), stage)


def _layer(element: _Element, stage: Rescaling) -> Iterator[Step]:
    bound, accumulator, bias = element.bound, element.of(stage.accumulators), element.of(stage.bias)
    x, weights = bound.get("x") or bound["a"], bound.get("filter") or bound.get("weights") or bound["b"]
    yield Step("sum of products", accumulator - bias, _products(x.zero_point, weights.zero_point))
    yield Step("bias", bias, f"of channel {element.channel}" if "bias" in bound else "there is none")
    yield Step("accumulator", accumulator, "sum of products + bias")
    yield _real_multiplier(element, stage, x, weights)


def _product(element: _Element, stage: Rescaling) -> Iterator[Step]:
    a, b = element.bound["a"], element.bound["b"]
    yield Step("accumulator", element.of(stage.accumulators), f"{_centred(element, a)} * {_centred(element, b)}")
    yield _real_multiplier(element, stage, a, b)


def _real_multiplier(element: _Element, stage: Rescaling, a: Value, b: Value) -> Step:
    second = scales(b.tensor)
    factors = f"{a.scale:.9g} * {second[element.channel] if second.ndim else second:.9g}"
    return Step("real multiplier", repr(element.of(stage.scale)), f"float32({factors}) / {element.output.scale:.9g}")


def _sum(subtract: bool) -> Callable[[_Element, Rescaling], Iterator[Step]]:
    def steps(element: _Element, stage: Rescaling) -> Iterator[Step]:
        a, b, out = element.bound["a"], element.bound["b"], element.output
        parts, common = SumScales.of(a.tensor, b.tensor, out.tensor), f"{2 * max(a.scale, b.scale):.9g}"
        centred = _centred(element, a), "-" * subtract + _centred(element, b)
        rows = zip(("first", "second"), (a, b), centred, parts.terms(a, b, subtract), parts[:2], strict=True)
        for name, value, text, term, by in rows:
            scale = f"{value.scale:.9g} / {common} as {np.asarray(by.value)} / 2^{np.asarray(by.shift)}"
            yield Step(f"{name} term", element.of(term), f"{text} * 2^{SUM_SHIFT}, times {scale}")
        yield Step("accumulator", element.of(stage.accumulators), "first term + second term")
        yield Step("real multiplier", repr(element.of(stage.scale)), f"{common} / (2^{SUM_SHIFT} * {out.scale:.9g})")

    return steps


def _centred(element: _Element, value: Value) -> str:
    return f"({_plus(element.of(value.data), -value.zero_point)})"


def _products(input_zero_point: int, weight_zero_point: int) -> str:
    return f"({_plus('input', -input_zero_point)}) * ({_plus('weight', -weight_zero_point)})"


def _plus(term: int | str, number: int) -> str:
    return f"{term} {'+' if number > 0 else '-'} {abs(number)}"


def _tosa_layer(element: _Element, _: None) -> Iterator[Step]:
    bound, accumulator = element.bound, element.of(element.output.data)
    bias, zero_points = element.of(bound["bias"].data), [bound[name].data.item() for name in ("input_zp", "weight_zp")]
    yield Step("sum of products", accumulator - bias, _products(*zero_points))
    yield Step("bias", bias, f"of channel {element.channel}")
    yield Step("accumulator", accumulator, "sum of products + bias")


def _tosa_rescale(element: _Element, stage: Rescaling) -> Iterator[Step]:
    yield Step("accumulator", element.of(stage.accumulators), f'"{element.bound["input"].name}" less its zero point')
    yield Step("real multiplier", repr(element.of(stage.scale)), "multiplier / 2^shift")


def _fixed_point(accumulator: int, multiplier: Multiplier, rounding: Rounding) -> Iterator[Step]:
    value, shift = int(multiplier.value), int(multiplier.shift)
    product, result = accumulator * value, int(rescale(np.array(accumulator), multiplier, rounding))
    yield Step("fixed-point multiplier", value, f"over 2^{shift}")
    yield Step("product", product, f"{accumulator} * {value}, which stands for {product / 2**shift:.9f}")
    if rounding is Rounding.DOUBLE and shift > 31:
        high = int(rescale(np.array(accumulator), multiplier._replace(shift=np.array(31)), Rounding.SINGLE))
        yield Step("first rounding", high, f"product / 2^31 = {product / 2**31:.6f}, ties upward")
        yield Step(
            "second rounding", result, f"{high} / 2^{shift - 31} = {high / 2 ** (shift - 31)!r}, ties away from zero"
        )
    else:
        yield Step("rounding", result, f"product / 2^{shift}, ties upward")


def _to_output(rounded: int, stage: Stage) -> Iterator[Step]:
    yield Step(
        "with zero point",
        rounded + stage.zero_point,
        _plus(rounded, stage.zero_point) if stage.zero_point else "which is 0",
    )
    yield _clamped(rounded + stage.zero_point, stage.bounds)


def _clamped(value: int, bounds: tuple[int, int]) -> Step:
    return Step("clamped", int(np.clip(value, *bounds)), "to {} .. {}".format(*bounds))


def _window(element: _Element) -> tuple[Array, Step]:
    bound, nchw = element.bound, element.bound.get("nchw", False)
    window, image = pool_window(element.graph, bound), to_nhwc((bound.get("x") or bound["input"]).data, nchw)
    position = element.index[2:] if nchw else element.index[1:3]
    starts = (at * step - before for at, step, (before, _) in zip(position, window.stride, window.pads, strict=True))
    spans = (slice(max(start, 0), start + size) for start, size in zip(starts, window.size, strict=True))
    cells = image[element.index[0], *spans, element.channel].ravel()
    shown = ", ".join(map(str, cells[:_SHOWN_CELLS])) + (", ..." if cells.size > _SHOWN_CELLS else "")
    return cells, Step("cells in the window", cells.size, shown)


def _maximum(element: _Element, _: None) -> Iterator[Step]:
    cells, step = _window(element)
    yield step
    yield Step("maximum", int(cells.max()))
    if "activation" in element.bound:
        yield _clamped(int(cells.max()), element.bound["activation"].stored_bounds(element.output.tensor))


def _nnapi_average(element: _Element, stage: Averaging) -> Iterator[Step]:
    total, count, average = (element.of(x) for x in (stage.sums, stage.counts, divide(stage.sums, stage.counts)))
    yield _window(element)[1]
    yield Step("accumulator", total, f"of the stored values, with the zero point {stage.zero_point} left in")
    yield Step("rounding", average, f"{total} / {count} = {total / count:.6f}, ties away from zero")
    yield _clamped(average, stage.bounds)


def _tosa_average(element: _Element, stage: Averaging) -> Iterator[Step]:
    total, count = element.of(stage.centred_sums), element.of(stage.counts)
    multiplier = reciprocal_scale(np.array(count))
    yield _window(element)[1]
    yield Step("accumulator", total, f"of the values less the zero point {stage.input_zero_point}")
    yield Step("real multiplier", repr(1 / count), f"1 / {count}")
    yield from _fixed_point(total, multiplier, Rounding.SINGLE)
    yield from _to_output(int(rescale(np.array(total), multiplier, Rounding.SINGLE)), stage)


_FIRST_STEPS: dict[OperatorSet, dict[str, Callable[[_Element, Any], Iterator[Step]]]] = {
    OperatorSet.NNAPI: {
        **dict.fromkeys(LAYERS, _layer),
        "ADD": _sum(subtract=False),
        "SUB": _sum(subtract=True),
        "MUL": _product,
        "AVERAGE_POOL_2D": _nnapi_average,
        "MAX_POOL_2D": _maximum,
    },
    OperatorSet.TOSA: {
        **dict.fromkeys(("CONV2D", "CONV3D", "DEPTHWISE_CONV2D", "TRANSPOSE_CONV2D"), _tosa_layer),
        "RESCALE": _tosa_rescale,
        "AVG_POOL2D": _tosa_average,
        "MAX_POOL2D": _maximum,
    },
}
