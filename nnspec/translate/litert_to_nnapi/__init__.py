"""Models as graphs in NNAPI's forms, which TOSA's lowerings take, and from there as tests that Android can run."""

from nnspec.translate.litert_to_nnapi import arithmetic, layers, layout  # noqa: F401 - they register decompositions
from nnspec.translate.litert_to_nnapi.forms import DECOMPOSITIONS, in_nnapi_forms
from nnspec.translate.litert_to_nnapi.testcase import translate

__all__ = ["DECOMPOSITIONS", "in_nnapi_forms", "translate"]
