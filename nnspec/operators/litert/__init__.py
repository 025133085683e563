"""LiteRT's builtin operators: which operation each one is, and what its kernels require."""

from nnspec.operators.litert.builtins import BUILTINS, Builtin
from nnspec.operators.litert.invocation import Invocation
from nnspec.operators.litert.mapping import invocation_of, require_builtin, states_of, version_of

__all__ = ["BUILTINS", "Builtin", "Invocation", "invocation_of", "require_builtin", "states_of", "version_of"]
