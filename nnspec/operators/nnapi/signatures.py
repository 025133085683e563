"""The ways to write an operator's inputs, read from its function's annotated parameters (see `operands`)."""

import inspect
import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

from nnspec.model.dtypes import DType
from nnspec.model.errors import InvalidError
from nnspec.model.graph import Tensor
from nnspec.operators.nnapi.operands import Form, Repeated, Slot

ONE_OR_MORE = range(1, 1 << 32)

_WORDS = {"x": "input", "a": "first input", "b": "second input", "nchw": "layout"}


class Signature(NamedTuple):
    """One way to write an operator's inputs."""

    forms: dict[str, Form]
    slots: list[tuple[str, Slot]]
    """The role and the rules of each input. A role is a parameter's name, and in a group a part's: `stride.width`."""

    @classmethod
    def of(cls, forms: dict[str, Form]) -> "Signature":
        return cls(forms, [slot for name, form in forms.items() for slot in form.slots(name)])

    @property
    def in_litert(self) -> "Signature":
        return Signature(self.forms, [(role, slot.in_litert) for role, slot in self.slots])

    def matches(self, dtypes: Sequence[DType], main: DType) -> int:
        return sum(dtype in slot.types(main) for (_, slot), dtype in zip(self.slots, dtypes, strict=True))


class Operand(NamedTuple):
    """An input or output of an operation, with what it is to the operator."""

    role: str
    slot: Slot
    tensor: Tensor

    @property
    def words(self) -> str:
        return in_words(self.role)

    def error(self, problem: str) -> InvalidError:
        return InvalidError(f'{self.words} "{self.tensor.name}" {problem}')


class Parameters:
    """The parameters of an operator's function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        declared = inspect.signature(function).parameters.values()
        operands = [each for each in declared if each.kind is each.POSITIONAL_OR_KEYWORD]
        self.forms: dict[str, tuple[Form | Repeated, ...]] = {
            each.name: getattr(each.annotation, "__metadata__", ()) for each in operands
        }
        self.defaults = {each.name: each.default for each in operands if each.default is not each.empty}
        self.keywords = {each.name for each in declared if each.kind is each.KEYWORD_ONLY}
        self.is_variadic = any(isinstance(form, Repeated) for forms in self.forms.values() for form in forms)

    def signatures(self, count: int, litert: bool = False) -> Iterator[Signature]:
        """Every signature of NNAPI's, and with `litert` also those with operands that only LiteRT has.

        A repeated operand takes what the others, which are then single ones, leave of `count`.
        """
        for length in range(len(self.forms) - len(self.defaults), len(self.forms) + 1):
            for forms in itertools.product(*list(self.forms.values())[:length]):
                if not litert and any(isinstance(form, Slot) and form.is_litert_only for form in forms):
                    continue
                sized = (f.times(max(f.least, count - length + 1)) if isinstance(f, Repeated) else f for f in forms)
                yield Signature.of(dict(zip(self.forms, sized, strict=False)))

    def of_length(self, count: int, litert: bool) -> list[Signature]:
        signatures = list(self.signatures(count, litert))
        if fitting := [signature for signature in signatures if len(signature.slots) == count]:
            return fitting
        counts = either({len(signature.slots) for signature in signatures}) + " or more" * self.is_variadic
        raise InvalidError(f"has {count} inputs, expected {counts} ({', '.join(signatures[-1].forms)})")


def either(counts: Collection[int]) -> str:
    return "1 or more" if counts is ONE_OR_MORE else " or ".join(map(str, sorted(counts)))


def in_words(role: str) -> str:
    return _WORDS.get(role) or role.replace("inputs.", "input ").replace("_", " ").replace(".", " ")


def shown(role: str) -> str:
    """A role as one word, for `role=value`."""
    return {"x": "input", "a": "input1", "b": "input2"}.get(role) or role.replace("inputs.", "input")
