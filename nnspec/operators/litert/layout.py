"""The notation in which the table of builtins says where each operand of an operation is in a model's file.

A layout has a word for each of the operation's inputs, in their order:

    2         LiteRT's input 2. `0-4` is five of them, and `1*` is all from input 1 on.
    2?        an input that may be absent, as -1. `2!` is then left off the end instead.
    stride_w  an option, which is a constant operand. `^first` is an option that numbers a subgraph.
    =1.0      an operand for which LiteRT has only this value. `=-` is one that it leaves out.
    ~0-4      LiteRT's intermediate tensors.

and likewise for its outputs:

    *         LiteRT's outputs.
    @18       the new value of the variable that is LiteRT's input 18.
    -         a result that LiteRT does not give.
"""

import re
from enum import Enum, auto
from typing import Any, NamedTuple


class PlaceKind(Enum):
    INPUT = auto()
    REST = auto()
    OPTION = auto()
    SUBGRAPH = auto()
    FIXED = auto()
    INTERMEDIATE = auto()
    STATE = auto()
    ABSENT = auto()


class Place(NamedTuple):
    """Where one operand is."""

    kind: PlaceKind
    key: Any = None
    """A position, an option's name, or a fixed value."""
    mark: str = ""
    """`?` or `!` for an optional input."""


_NUMBERED = re.compile(r"([~@]?)([0-9]+)(?:-([0-9]+))?([?!*]?)")
_BY_PREFIX = {"": PlaceKind.INPUT, "~": PlaceKind.INTERMEDIATE, "@": PlaceKind.STATE}
_WORDS = {
    "*": Place(PlaceKind.REST, 0),
    "-": Place(PlaceKind.ABSENT),
    "=-": Place(PlaceKind.ABSENT),
    "=False": Place(PlaceKind.FIXED, False),
    "=True": Place(PlaceKind.FIXED, True),
    "=1.0": Place(PlaceKind.FIXED, 1.0),
    "=-1": Place(PlaceKind.FIXED, -1),
}


def places(layout: str) -> tuple[Place, ...]:
    found = []
    for word in layout.split():
        if numbered := _NUMBERED.fullmatch(word):
            prefix, first, last, mark = numbered.groups()
            kind = PlaceKind.REST if mark == "*" else _BY_PREFIX[prefix]
            found += [Place(kind, position, mark) for position in range(int(first), int(last or first) + 1)]
        else:
            found.append(
                _WORDS.get(word) or Place(PlaceKind.SUBGRAPH if word[0] == "^" else PlaceKind.OPTION, word.lstrip("^"))
            )
    return tuple(found)
