"""What a command finds out about a test: typed records, which are also the further fields of its report entry."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

UNREPORTED = {"reported": False}
"""The metadata of a field that is for programs, and stays out of the report."""


@dataclasses.dataclass(frozen=True)
class Findings(Mapping[str, Any]):
    """As a mapping, a record is what the report holds of it: plain data, without the fields that are None."""

    def __getitem__(self, name: str) -> Any:
        return _as_data(_reported(self)[name])

    def __iter__(self) -> Iterator[str]:
        return iter(_reported(self))

    def __len__(self) -> int:
        return len(_reported(self))


def _reported(record: Any) -> dict[str, Any]:
    names = (field.name for field in dataclasses.fields(record) if field.metadata != UNREPORTED)
    return {name: value for name in names if (value := getattr(record, name)) is not None}


def _as_data(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_as_data(item) for item in value]
    if dataclasses.is_dataclass(value):
        return {name: _as_data(member) for name, member in _reported(value).items()}
    return value
