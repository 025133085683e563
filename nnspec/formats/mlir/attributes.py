"""An operation's attributes, from the dialect's spellings to the values that TOSA's schema has."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from nnspec.formats.mlir.dialect import DEFAULTS, ENUM_VALUES, OLD_ATTRIBUTES
from nnspec.formats.mlir.syntax import Typed, Word
from nnspec.formats.mlir.values import ConstantReader, integer, numbers
from nnspec.formats.tosa.schema import Schema
from nnspec.model.dtypes import DType, TosaType
from nnspec.model.errors import InvalidError, UnsupportedError, require

_ENUM_NAMES = {ours: theirs for theirs, ours in ENUM_VALUES.items() if theirs != "UNKNOWN"}


def read(
    operator: str, written: Mapping[str, Any], dtype: DType | None, schema: Schema, values: ConstantReader
) -> dict[str, Any]:
    """An operation's attributes, except its subgraphs. `dtype` is the type of its first operand."""
    fields = schema.tables[schema.attributes[operator]]
    fields = {name: kind for name, kind in fields.items() if not name.endswith("_graph")}
    _check_spelling(written, fields)
    attributes = {name: value for name, value in DEFAULTS.items() if name in fields}
    for name in filter(fields.__contains__, written):
        try:
            attributes[name] = _value(name, fields[name], values.resolved(written[name]), dtype, schema, values)
        except InvalidError as error:
            raise InvalidError(f"{name}: {error.message}") from None
    if operator == "CAST" and not attributes.get("input_unsigned"):
        attributes.pop("input_unsigned", None)  # as in 1.0, which has no such flag
    return attributes


def refuse_old_dialect(written: Collection[str], known: Collection[str]) -> None:
    """For an operation that lacks an operand or attribute of today's dialect, say so if it has the old one's."""
    for name in written:
        if name in OLD_ATTRIBUTES and name not in known:
            raise UnsupportedError(
                f"the attribute {name} belongs to the dialect of LLVM 20 and before, which is TOSA 0.x; "
                "serialize the module with the tools of its time, and name that file"
            )


def _check_spelling(written: Collection[str], known: Collection[str]) -> None:
    """MLIR lets an operation have any further attribute, so a misspelled one would silently leave its default."""
    further = [name[:100] for name in written if name not in known]
    for name in (DEFAULTS.keys() & known).difference(written):
        for near in difflib.get_close_matches(name, further, 1, cutoff=0.85):
            raise InvalidError(f'has no attribute "{near}"; did you mean "{name}"?')


def _value(name: str, kind: str, written: Any, dtype: DType | None, schema: Schema, values: ConstantReader) -> Any:
    if kind == "DType":
        return values.element(written)[0]
    if kind == "[int32]":
        return _vector(written, values)
    if name in ("min_val", "max_val"):
        if dtype is None:
            raise InvalidError("the operation has no operands")
        stated = values.element(written.type)[0] if isinstance(written, Typed) else dtype
        require(stated is dtype, f"is {stated}, but the input is {dtype}")
        return numbers([_literal(written)], dtype).item()
    if kind in ("string", "bytes"):
        require(isinstance(written, str), "expected a string")
        return written.encode() if kind == "bytes" else written
    if kind in schema.enums:
        spelled = (written.body or written.name) if isinstance(written, Word) else written
        require(isinstance(spelled, str), f"expected one of {', '.join(schema.enums[kind][1:])}")
        return schema.enum_name(kind, _ENUM_NAMES.get(spelled, spelled))
    if kind == "bool":
        return bool(numbers([_literal(written)], TosaType.BOOL).item())
    return _int32s([_literal(written)])[0]


def _vector(written: Any, values: ConstantReader) -> tuple[int, ...]:
    """A vector of integers, from `[1, 2]`, `array<i64: 1, 2>` or a dense constant."""
    if isinstance(written, list):
        return _int32s([_literal(values.resolved(each)) for each in written])
    if isinstance(written, Word) and written.name == "array":
        listing = (written.body or "").partition(":")[2]
        return _int32s(listing.split(",") if listing.strip() else [])
    require(isinstance(written, Typed), "expected a list of whole numbers")
    return tuple(TosaType.INT32.narrow(values.constant(written)[1]).ravel().tolist())


def _int32s(literals: list[str]) -> tuple[int, ...]:
    values, limits = tuple(map(integer, literals)), np.iinfo(np.int32)
    require(all(limits.min <= value <= limits.max for value in values), "a number does not fit in 32 bits")
    return values


def _literal(written: Any) -> str:
    word = written.value if isinstance(written, Typed) else written
    if not isinstance(word, Word) or word.body is not None:
        raise InvalidError("expected a number")
    return word.name
