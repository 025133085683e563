"""The operators of TOSA 1.0 and of the 1.1 draft, a module for each family."""

from nnspec.operators.tosa import (  # noqa: F401 - importing a family declares its operators
    binary,
    control,
    conversion,
    dot_product,
    fourier,
    layout,
    pooling,
    reduction,
    resize,
    shapes,
    unary,
)
from nnspec.operators.tosa.declaration import OPERATORS

__all__ = ["OPERATORS"]
