"""An operation as a use of one of LiteRT's builtin operators."""

from collections.abc import Callable, Sequence
from typing import Any

from nnspec.model.dtypes import DType, LiteRtType
from nnspec.model.errors import UnsupportedError
from nnspec.model.graph import Operation, Quantization, Tensor
from nnspec.operators.litert.builtins import BUILTINS, Builtin
from nnspec.operators.litert.conditions import Defect
from nnspec.operators.litert.invocation import Invocation
from nnspec.operators.litert.layout import Place, PlaceKind
from nnspec.operators.nnapi import OPERATORS
from nnspec.operators.nnapi.signatures import in_words
from nnspec.operators.nnapi.types import INT8, INT32, SYMM16, TENSORS

BY_OPERATOR = {builtin.operator: builtin for builtin in BUILTINS}
_TENSOR_TYPES = TENSORS | {*LiteRtType}
_DILATIONS = {"dilation_w": 1, "dilation_h": 1}


def require_builtin(operation: Operation, allowed: Callable[[Defect], bool] = lambda defect: False) -> Builtin:
    """The builtin that an operation is as it stands. Raises `UnsupportedError` if LiteRT refuses it, or is wrong on it.

    `allowed` says which of LiteRT's defects may apply. The tensors must have their true shapes.
    """
    builtin, use = invocation_of(operation)
    if (kind := use.x.dtype.storage.name) not in builtin.types:
        raise UnsupportedError(f"LiteRT has no {builtin.name} of {kind}")
    for refusal in builtin.refusals:
        if refusal.applies(use):
            raise UnsupportedError(f"LiteRT refuses {refusal.what}")
    for defect in builtin.defects:
        if not allowed(defect) and defect.applies(use):
            raise UnsupportedError(f"LiteRT's reference kernel {defect.behaviour}")
    return builtin


def version_of(builtin: Builtin, use: Invocation) -> int:
    """The first version of the operator that has these types and options. Delegates choose operations by it."""
    later = [version for version, applies in builtin.later.items() if applies(use)]
    return max([builtin.types[use.x.dtype.storage.name], *later])


def invocation_of(operation: Operation) -> tuple[Builtin, Invocation]:
    """Settings that are left off the end of the operation's inputs have their defaults."""
    if not (builtin := BY_OPERATOR.get(operation.operator)):
        raise UnsupportedError("LiteRT has no such operator")
    declaration = OPERATORS[operation.operator]
    inputs, options, intermediates = dict[int, Tensor | None](), dict[str, Any](operation.attributes), []
    layout, slots = _spread(builtin.inputs, len(operation.inputs)), declaration.signature(operation).slots
    if len(operation.inputs) > len(layout):
        raise UnsupportedError("LiteRT has no such form of it")
    for (kind, key, mark), tensor, (role, slot) in zip(layout, operation.inputs, slots, strict=False):
        if kind is PlaceKind.INPUT:
            if tensor.dtype not in _TENSOR_TYPES or (tensor.omitted and not mark):
                raise UnsupportedError(f"LiteRT needs its {in_words(role)} as a tensor")
            inputs[key] = None if tensor.omitted else tensor
        elif kind is PlaceKind.SUBGRAPH:
            options[key] = tensor.subgraph
        elif kind is PlaceKind.INTERMEDIATE:
            intermediates.append(tensor)
        elif tensor.omitted:
            continue
        elif kind is PlaceKind.ABSENT:
            raise UnsupportedError(f"LiteRT has no {in_words(role)} for it")
        elif not (constant := tensor.constant):
            raise UnsupportedError(f"LiteRT needs its {in_words(role)} as a constant")
        elif kind is PlaceKind.OPTION:
            if key == "padding" and role != "padding.scheme":
                raise UnsupportedError("LiteRT has no explicit padding")
            options[key] = constant.data.item() if 0 in slot.ranks and key != "axes" else tuple(constant.data.tolist())
        elif (value := constant.data.item()) != key:
            raise UnsupportedError(f"LiteRT has no {in_words(role)} of {value}")
        if slot.is_bias and tensor.dtype in INT32 and operation.inputs[0].dtype in SYMM16:
            options["bias_type"] = tensor.dtype
    for kind, key, mark in layout[len(operation.inputs) :]:
        if kind is PlaceKind.OPTION:
            options[key] = _DILATIONS.get(key, 0)
        elif kind is PlaceKind.FIXED and key is True:
            raise UnsupportedError("LiteRT has no such form of it")
        elif kind is PlaceKind.INPUT:
            if not mark:
                raise UnsupportedError(f"LiteRT needs input {key}")
            inputs[key] = None
    for place in layout:
        if place.mark == "!" and not inputs[place.key]:
            del inputs[place.key]
    results = zip(_spread(builtin.outputs, len(operation.outputs)), operation.outputs, strict=False)
    outputs = [tensor for place, tensor in results if place.kind is PlaceKind.INPUT]
    main = declaration.main_operand(operation)
    return builtin, Invocation(main, [inputs[key] for key in sorted(inputs)], outputs, options, intermediates)


def states_of(operation: Operation) -> list[tuple[Tensor, Tensor]]:
    """Each variable that a recurrent operation of a model updates: its value before, and after."""
    builtin = BY_OPERATOR.get(operation.operator)
    if not (builtin and operation.litert) or all(place.kind is not PlaceKind.STATE for place in builtin.outputs):
        return []
    pairs = zip(builtin.inputs, operation.inputs, strict=False)
    inputs = {place.key: tensor for place, tensor in pairs if place.kind is PlaceKind.INPUT}
    results = zip(_spread(builtin.outputs, len(operation.outputs)), operation.outputs, strict=True)
    return [(inputs[place.key], tensor) for place, tensor in results if place.kind is PlaceKind.STATE]


def first_state(dtype: DType, quantization: Quantization) -> int:
    """The value at which LiteRT starts such a variable."""
    return quantization.zero_point if dtype in INT8 else 0


def _spread(layout: Sequence[Place], count: int) -> Sequence[Place]:
    """The layout of `count` operands, with a numbered place for each of the rest."""
    for at, place in enumerate(layout):
        if place.kind is PlaceKind.REST:
            rest = [Place(PlaceKind.INPUT, place.key + number) for number in range(count - len(layout) + 1)]
            if not rest and layout[-1].kind is PlaceKind.STATE:
                raise UnsupportedError("LiteRT's also gives its states")
            return [*layout[:at], *rest, *layout[at + 1 :]]
    return layout
