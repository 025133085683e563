"""TOSA tests as NNAPI tests. Importing a family registers its translations."""

from nnspec.translate.tosa_to_nnapi import control, conversion, elementwise, layers, layout, quantized  # noqa: F401
from nnspec.translate.tosa_to_nnapi.scope import TRANSLATIONS
from nnspec.translate.tosa_to_nnapi.testcase import translate

__all__ = ["TRANSLATIONS", "translate"]
