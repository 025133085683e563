"""An operation in the terms of a model's file."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from nnspec.model.graph import Tensor


class Invocation(NamedTuple):
    """The tensors and options of one use of a builtin operator, in LiteRT's order."""

    x: Tensor
    """The main operand, by whose type LiteRT chooses its kernel."""
    inputs: Sequence[Tensor | None]
    outputs: Sequence[Tensor]
    options: Mapping[str, Any]
    intermediates: Sequence[Tensor] = ()

    @property
    def out(self) -> Tensor:
        return self.outputs[0]

    @property
    def weights(self) -> Tensor:
        """The second input, or the main operand if there is none."""
        return self.given(1) or self.x

    def given(self, position: int) -> Tensor | None:
        return self.inputs[position] if position < len(self.inputs) else None


Condition: TypeAlias = Callable[[Invocation], object]
