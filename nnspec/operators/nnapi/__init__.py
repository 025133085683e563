"""NNAPI's operators, a module for each family. Importing a family declares its operators."""

from collections.abc import Mapping

from nnspec.operators.nnapi import (  # noqa: F401
    arithmetic,
    comparison,
    control,
    conversion,
    convolution,
    detection,
    elementwise,
    extension,
    gathering,
    linear,
    litert_layers,
    lstm,
    normalization,
    pooling,
    quantized_lstm,
    reduction,
    regions,
    reshaping,
    resize,
    rnn,
    sampling,
    slicing,
)
from nnspec.operators.nnapi.declaration import DECLARATIONS, Declaration

OPERATORS: Mapping[str, Declaration] = DECLARATIONS
STANDARD: Mapping[str, Declaration] = {name: each for name, each in DECLARATIONS.items() if each.is_standard}
"""Without the operators that only LiteRT has."""
