"""A graph's text to the tree of tables that its binary gives: every field known, and every value of its kind."""

from __future__ import annotations

import struct
from pathlib import Path
from typing import Any

import numpy as np

from nnspec.formats.flatbuffer import Table
from nnspec.formats.tosa import versions
from nnspec.formats.tosa.reading.decoder import float_of
from nnspec.formats.tosa.reading.parser import BareName, Member, Places, parse
from nnspec.formats.tosa.schema import Schema
from nnspec.model.errors import InvalidError, located, require, suggestion

_RANGES = {kind: (np.iinfo(kind).min, np.iinfo(kind).max) for kind in ("uint8", "int16", "int32", "uint32", "uint64")}
_NOUNS = {
    BareName: "a name without quotes",
    dict: "an object",
    list: "a list",
    str: "a string",
    bool: "true or false",
    int: "a whole number",
}


def read(text: str, path: Path) -> tuple[Table, Schema]:
    root, places = parse(text, path), Places(text, path)
    if not isinstance(root, dict):
        raise InvalidError("expected a TOSA graph, which is an object with a version and regions", places(0))
    header = {name: member for name, member in root.items() if name == "version"}
    version = _Conformer(versions.schema_of("1.0"), places).table("TosaGraph", header, 0)["version"]
    with located(version.location if version else places(0)):
        schema = versions.recorded(version, has_regions="blocks" not in root)
    try:
        return _Conformer(schema, places).table("TosaGraph", root, 0), schema
    except InvalidError as error:
        if version and version["_draft"] and not (schema.is_old or "software_version" in root):
            error.message += f"; this may be {versions.EARLY_DRAFT}"
        raise


class _Conformer:
    def __init__(self, schema: Schema, places: Places) -> None:
        self._schema, self._places = schema, places

    def table(self, kind: str, members: dict[str, Member], position: int) -> Table:
        """A table's place is that of its first field. An empty one has the given place."""
        fields = self._schema.tables[kind]
        _, position = next(iter(members.values()), (None, position))
        table = self._schema.new_table(kind, self._places(position))
        # A union is read last, since another field says which table it is.
        for key in sorted(members, key="attribute".__eq__) if kind == "TosaOperator" else members:
            name, (value, position) = self._schema.aliases.get(key, key), members[key]
            try:
                if name not in fields:
                    known = f"; it has {', '.join(fields) or 'none'}"
                    raise InvalidError(f"{kind} has no such field{suggestion(name, fields) or known}")
                field_kind = table["attribute_type"] if fields[name] == "union" else fields[name]
                table[name] = self._value(field_kind, value, position)
            except InvalidError:
                with located(self._places(position), key[:100]):
                    raise
        return table

    def _value(self, kind: str, value: Any, position: int) -> Any:
        if type(value) is BareName:
            require(kind in self._schema.enums, f'expected a value; as text, "{value[:100]}" needs quotes')
            return self._schema.enum_name(kind, str(value))
        if kind == "string":
            return _typed(value, str)
        if kind == "bool":
            return bool(value) if type(value) is int and value in (0, 1) else _typed(value, bool)
        if kind in _RANGES:
            return _integers([value], kind)[0]
        if kind in self._schema.enums:
            return self._schema.enum_name(
                kind, _typed(value, str) if type(value) is not int else _integers([value], "uint32")[0]
            )
        if kind == "bytes":
            return bytes(_integers(_typed(value, list), "uint8"))
        if kind == "float":
            return _float32(value) if type(value) in (int, float) else float_of(self._value("bytes", value, position))
        if kind[0] == "[":
            values, element = _typed(value, list), kind[1:-1]
            if element in _RANGES:
                return tuple(_integers(values, element))
            return tuple([self._value(element, each, position) for each in values])
        if kind == "NONE":
            require(value == {}, "needs an attribute_type to say which table it is")
            return None
        return self.table(kind, _typed(value, dict), position)


def _typed(value: Any, expected: type) -> Any:
    if type(value) is not expected:
        found = _NOUNS[type(value)] if isinstance(value, dict | list | str | int) else value
        raise InvalidError(f"expected {_NOUNS[expected]}, found {'null' if found is None else found}")
    return value


def _integers(values: list[Any], kind: str) -> list[int]:
    if not set(map(type, values)) <= {int}:
        values = [int(value) if type(value) is float and value.is_integer() else _typed(value, int) for value in values]
    low, high = _RANGES[kind]
    if values and not (low <= min(values) and max(values) <= high):
        outlier = next(value for value in values if not low <= value <= high)
        shown = outlier if outlier.bit_length() < 128 else "a number"
        raise InvalidError(f"{shown} is out of range: {kind} holds {low} to {high}")
    return values


def _float32(value: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", float(value)))[0])
    except OverflowError:
        raise InvalidError("the number is too large for float32") from None
