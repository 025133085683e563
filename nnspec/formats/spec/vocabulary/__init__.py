"""The classes that specs describe tests with, under AOSP's names."""

from __future__ import annotations

from nnspec.formats.spec.sandbox.values import Builtin, builtins
from nnspec.formats.spec.vocabulary import converters, examples, models, operands, types, variations

_PLAIN_CLASSES: tuple[type, ...] = (
    converters.ActivationConverter,
    converters.AxisConverter,
    converters.DataLayoutConverter,
    converters.DataTypeConverter,
    models.Model,
    models.SubgraphReference,
    operands.BoolScalar,
    operands.Float16Scalar,
    operands.Float32Scalar,
    operands.Float32Vector,
    operands.IgnoredOutput,
    operands.Input,
    operands.Int32Scalar,
    operands.Int32Vector,
    operands.Internal,
    operands.Operand,
    operands.Output,
    operands.Parameter,
    types.SymmPerChannelQuantParams,
    variations.AllInputsAsInternalCoverter,
    variations.AllOutputsAsInternalCoverter,
    variations.AllTensorsAsInputsConverter,
    variations.ParameterAsInputConverter,
    variations.RelaxedModeConverter,
)

CLASSES = {kind.__name__: Builtin(kind.__name__, kind, kind) for kind in _PLAIN_CLASSES} | {
    "Example": Builtin("Example", examples.Example, examples.Example, builtins({"SetVersion": examples.set_version}))
}
