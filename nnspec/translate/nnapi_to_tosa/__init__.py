"""NNAPI tests as TOSA tests. Importing a family registers its lowerings."""

from nnspec.translate.nnapi_to_tosa import (  # noqa: F401
    arithmetic,
    control,
    conversion,
    convolution,
    detection,
    elementwise,
    extension,
    normalization,
    quantized_lstm,
    recurrent,
    reduction,
    regions,
    reshaping,
    resize,
    slicing,
)
from nnspec.translate.nnapi_to_tosa.scope import INEXPRESSIBLE, LOWERINGS
from nnspec.translate.nnapi_to_tosa.testcase import translate

__all__ = ["INEXPRESSIBLE", "LOWERINGS", "translate"]
