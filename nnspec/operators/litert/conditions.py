"""What LiteRT 2.4.1's reference kernels refuse, where they are wrong, and what makes an operator's version."""

import math
from typing import NamedTuple

from nnspec.model.graph import Tensor
from nnspec.operators.litert.invocation import Condition, Invocation
from nnspec.operators.nnapi.quantization import Activation
from nnspec.operators.nnapi.types import ACTIVATIONS, INT8, INT32, PER_CHANNEL, QUANT8, SYMM16, UINT8

_LARGEST_GAIN = 2.0**15


class Refusal(NamedTuple):
    """A use of an operator at which LiteRT stops."""

    what: str
    """The end of a sentence that begins "LiteRT refuses"."""
    applies: Condition


class Defect(NamedTuple):
    """A valid use of an operator for which LiteRT's reference kernel gives a wrong result, or aborts."""

    behaviour: str
    """The end of a sentence about the kernel."""
    applies: Condition
    is_followed: bool
    """Whether nnspec gives LiteRT's result. If not, it gives the right one, and never writes such a model."""

    def note(self, operator: str, result: str) -> str:
        ours = "nnspec does the same" if self.is_followed else "nnspec gives the right result, which may differ"
        return f'{operator} "{result}": LiteRT\'s reference kernel {self.behaviour}; {ours}'


def is_hybrid(use: Invocation) -> bool:
    return use.x.dtype.is_float and not use.weights.dtype.is_float


def is_hybrid_by_channel(use: Invocation) -> bool:
    return is_hybrid(use) and use.weights.dtype in PER_CHANNEL


def has_int4_weights(use: Invocation) -> bool:
    return use.weights.nnapi.is_int4 and not use.x.dtype.is_float


def has_narrow_bias(use: Invocation) -> bool:
    """Whether int16 activations have 32-bit sums, which an option must say."""
    return use.options.get("bias_type") is not None


def is_unscaled(use: Invocation) -> bool:
    return use.x.dtype in SYMM16 and not use.x.scale


def exceeds(rank: int) -> Condition:
    return lambda use: len(use.x.shape) > rank


def broadcasts_past(rank: int) -> Condition:
    def applies(use: Invocation) -> bool:
        shapes = {tensor.shape for tensor in use.inputs if tensor}
        return len(shapes) > 1 and max(map(len, shapes)) > rank

    return applies


def gain(use: Invocation) -> float:
    """The greatest factor from the product of two inputs' stored values to the output's."""
    weights = use.weights.quantization
    return use.out.scale and use.x.scale * max(weights.channel_scales or [weights.scale]) / use.out.scale


def ranks(most: int) -> Refusal:
    return Refusal(f"a rank past {most}", exceeds(most))


def _quantization(tensor: Tensor) -> tuple[float, int]:
    return tensor.scale, tensor.zero_point


def _rescales(use: Invocation) -> bool:
    """Whether a quantized operand of the main one's type has another scale or zero point than the first result."""
    if use.x.dtype not in ACTIVATIONS:
        return False
    tensors = (*use.inputs, *use.outputs)
    return len({_quantization(tensor) for tensor in tensors if tensor and tensor.dtype is use.x.dtype}) > 1


def _in_8_bits(applies: Condition) -> Condition:
    return lambda use: use.x.dtype in QUANT8 and applies(use)


def fixed_output(steps: int, zero_point: int) -> Refusal:
    """For an 8-bit result with so many steps from 0 to 1. The zero point is that of uint8."""

    def applies(use: Invocation) -> bool:
        if use.out.dtype not in QUANT8:
            return False
        return abs(use.out.scale * steps - 1) > 1e-3 or use.out.zero_point != zero_point + use.out.dtype.range[0]

    return Refusal(f"an output whose scale is not 1/{steps}, or whose zero point is another", applies)


def _broadcasts_with_shifts(use: Invocation) -> bool:
    """Whether ADD's old int16 kernel, which is for scales that are powers of two, would have to broadcast."""
    if not (use.x.dtype in SYMM16 and use.options["shifts_int16"] and broadcasts_past(0)(use)):
        return False
    scales = [tensor.scale for tensor in (use.x, use.weights, use.out)]
    return all(scale and abs(math.log2(scale) - round(math.log2(scale))) < 1e-3 for scale in scales)


SHIFTED_BROADCAST = Defect(
    "aborts when it broadcasts int16 at scales that are powers of two", _broadcasts_with_shifts, is_followed=False
)
FINE_SQUARES = Defect(
    "aborts, because the output's scale is so much finer than the inputs'",
    lambda use: use.x.dtype in INT8 and max(use.x.scale, use.weights.scale) ** 2 >= 2**12 * use.out.scale,
    is_followed=False,
)
NARROW_BIAS = Refusal("an int32 bias beside int16 inputs", has_narrow_bias)
LARGER_SLOPES = Refusal("slopes that are broadcast over a smaller input", lambda use: use.x.shape != use.out.shape)
INT16_TO_UINT8 = Refusal("to make uint8 of int16", lambda use: use.x.dtype in SYMM16 and use.out.dtype in UINT8)
ONE_SCALE = Refusal("operands of different scales or zero points", _rescales)
BROADCASTING = Refusal("to broadcast past rank 8", broadcasts_past(8))
ONE_INT8_SCALE = ONE_SCALE._replace(applies=lambda use: use.x.dtype in INT8 and _rescales(use))
UINT8_BY_CHANNEL = Refusal(
    "uint8 inputs with scales by channel", lambda use: use.x.dtype in UINT8 and use.weights.dtype in PER_CHANNEL
)
WEIGHT_ZERO_POINT = Refusal(
    "int8 weights with a zero point", lambda use: use.weights.dtype in INT8 and use.weights.zero_point
)
NO_BIAS = Refusal("a convolution without a bias", lambda use: not use.given(2))
LINKED_DEPTH = Refusal(
    "a backward input of another depth than the forward one",
    lambda use: (linked := use.given(39)) and not use.given(41) and linked.shape != use.x.shape,
)
COMPUTED_WEIGHTS = Refusal(
    "an integer LSTM whose weights or biases are not constants",
    lambda use: any(tensor and tensor.data is None for tensor in use.inputs[1:18]),
)
SIGMOID = Refusal("the activation SIGMOID", lambda use: use.options["activation"] == Activation.SIGMOID)

IGNORED_SCALES = Defect("ignores that its operands' scales differ", _rescales, is_followed=True)
IGNORED_ZERO_POINT = Defect("ignores the zero point of an int8 filter", WEIGHT_ZERO_POINT.applies, is_followed=True)
LAST_NEIGHBOUR = Defect(
    "leaves the last neighbour out of each sum",
    lambda use: use.x.shape and use.options["radius"] < use.x.shape[-1],
    is_followed=True,
)
SIGNED_TABLE = Defect(
    "reads a uint8 table as int8", lambda use: use.x.dtype in UINT8 and use.out.dtype.is_float, is_followed=True
)
LARGE_SCALE = Defect(
    "compares wrongly at a scale of 1 or more",
    lambda use: any(tensor and tensor.dtype in ACTIVATIONS and tensor.scale >= 1 for tensor in use.inputs),
    is_followed=False,
)
FEW_BITS = Defect(
    "compares real values in steps of 1/256, which is coarser than their scale",
    lambda use: any(tensor and 0 < tensor.scale < 2**-8 and tensor.dtype in ACTIVATIONS for tensor in use.inputs),
    is_followed=True,
)
ORDERING = (
    IGNORED_SCALES._replace(applies=lambda use: use.x.dtype in SYMM16 and _rescales(use)),
    *(each._replace(applies=_in_8_bits(each.applies)) for each in (LARGE_SCALE, FEW_BITS)),
)
IGNORED_ZERO_POINTS = Defect(
    "ignores the zero points when the result is int32",
    lambda use: use.out.dtype in INT32 and (use.x.zero_point or use.weights.zero_point),
    is_followed=True,
)
IGNORED_CHANNELS = Defect(
    "ignores scales by channel beside integer inputs, so that every result is the real 0",
    lambda use: use.weights.dtype in PER_CHANNEL and use.out.dtype in ACTIVATIONS,
    is_followed=True,
)
MIXED_BATCHES = Defect(
    "takes another batch's scale for a float input with several batch axes",
    lambda use: is_hybrid(use) and sum(size != 1 for size in use.x.shape[:-2]) > 1,
    is_followed=False,
)
ODD_INT4_ROWS = Defect(
    "misreads int4 rows of an odd length",
    lambda use: use.x.nnapi.is_int4 and math.prod(use.x.shape[1:]) % 2,
    is_followed=False,
)
MERGED_BATCHES = Defect(
    "reads memory that it has not written when it merges the outputs of several batch-major sequences",
    lambda use: use.options["merge"] and not use.options["by_time"] and use.x.shape[:1] != (1,),
    is_followed=False,
)
WIDENING_PROJECTION = Defect(
    "overruns its scratch buffer when a projection has more outputs than cells",
    lambda use: any(weights and weights.shape[:1] > weights.shape[1:] for weights in map(use.given, (16, 33))),
    is_followed=False,
)
INT16_SLOPE = Defect("reads an int16 slope as int8", lambda use: use.weights.dtype in SYMM16, is_followed=False)
BATCH_MAJOR_LINK = Defect(
    "gives the backward cell the wrong input when a batch-major layer is linked in parallel",
    lambda use: use.given(9) and not use.given(10) and not use.options["time_major"],
    is_followed=False,
)
COARSE_TABLE = Defect(
    "overflows in its table, because the input's range is so wide",
    lambda use: use.x.dtype in SYMM16 and use.x.scale * 2**15 > 72,
    is_followed=False,
)
INT16_FILTER = Defect("misreads an int16 filter", lambda use: use.weights.dtype in SYMM16, is_followed=False)
INT4_DEPTHWISE = Defect(
    "misreads an int4 filter beside int16 inputs",
    lambda use: use.x.dtype in SYMM16 and use.weights.nnapi.is_int4,
    is_followed=False,
)
HUGE_GAIN = Defect(
    "overflows, because the output's scale is so small",
    lambda use: use.out.dtype not in INT32 and gain(use) > _LARGEST_GAIN,
    is_followed=False,
)
HUGE_RATIO = HUGE_GAIN._replace(
    applies=lambda use: 0 < use.out.scale * 2.0 ** (31 - min(use.x.dtype.bits, 16)) <= use.x.scale
)
NO_ACTIVATION = Defect(
    "uses the cell gate in place of the cell state when there is no activation",
    lambda use: use.options["activation"] == Activation.NONE,
    is_followed=False,
)
