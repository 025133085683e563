"""Type tables, and the profiles and extensions that each of their rows belongs to."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from nnspec.model.dtypes import DType, TosaType

DRAFT = "1.1"


class Needs(NamedTuple):
    profiles: frozenset[str]
    """The profiles, of which any one is enough."""
    extensions: frozenset[str] = frozenset()
    """The extensions, of which all are needed."""
    draft: bool = False
    """Whether the 1.1 draft is needed."""

    def plus(self, *extensions: str) -> Needs:
        return self._replace(extensions=self.extensions.union(extensions))

    def in_draft(self) -> Needs:
        return self._replace(draft=True)


INT, FP, EITHER = Needs(frozenset({"int"})), Needs(frozenset({"fp"})), Needs(frozenset({"int", "fp"}))
INT4, INT16 = INT.plus("int4"), INT.plus("int16")
BF16, FP8E4M3, FP8E5M2 = FP.plus("bf16"), FP.plus("fp8e4m3"), FP.plus("fp8e5m2")
BEFORE_1_0 = Needs(frozenset())
"""No profile has this row: only an operation that is part of an upgrade from 0.x may use it."""

BOOLEAN = {"BOOL": EITHER}
INTEGERS = {"INT8": INT, "INT16": INT, "INT32": INT}
FLOATS = {"FP16": FP, "BF16": BF16, "FP32": FP}
FP8 = {"FP8E4M3": FP8E4M3, "FP8E5M2": FP8E5M2}
INT64 = {"INT64": EITHER.plus("int64").in_draft()}


class TypeTable(NamedTuple):
    columns: tuple[str, ...]
    rows: Mapping[tuple[DType, ...], Needs]


def type_table(rows: Mapping[str, Needs], columns: str = "T") -> TypeTable:
    """The table of an operator's type combinations, from rows that name a type for each column."""
    typed: dict[tuple[DType, ...], Needs] = {
        tuple(TosaType[name] for name in row.split()): needs for row, needs in rows.items()
    }
    return TypeTable(tuple(columns.split()), typed)


def drafted(rows: Iterable[str]) -> dict[str, Needs]:
    """Rows that the draft adds. Each needs the profile and the extensions that its types belong to."""
    of_types = {"INT48": INT16} | FLOATS | FP8 | INT64

    def needs(row: str) -> Needs:
        parts = [of_types[name] for name in row.split() if name in of_types]
        profiles = EITHER.profiles.intersection(*(part.profiles for part in parts))
        return Needs(profiles, frozenset[str]().union(*(part.extensions for part in parts)), draft=True)

    return {row: needs(row) for row in rows}
