"""NNAPI tests as graphs of LiteRT's builtin operators. Importing a family registers its decompositions."""

from nnspec.translate.nnapi_to_litert import elementwise, layers, layout, recurrent  # noqa: F401
from nnspec.translate.nnapi_to_litert.rewriting import DECOMPOSITIONS, INEXPRESSIBLE
from nnspec.translate.nnapi_to_litert.testcase import translate

__all__ = ["DECOMPOSITIONS", "INEXPRESSIBLE", "translate"]
