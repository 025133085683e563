"""What runs and what translates, read from the registries."""

from __future__ import annotations

from collections.abc import Iterator

from nnspec.model.dtypes import LiteRtType, NnapiType
from nnspec.operators import nnapi, tosa
from nnspec.translate.nnapi_to_tosa import INEXPRESSIBLE, LOWERINGS
from nnspec.translate.tosa_to_nnapi import TRANSLATIONS


def tables() -> Iterator[tuple[str, tuple[str, ...], list[tuple[str, ...]]]]:
    """A title, a header and rows for each operator set."""
    yield (
        "NNAPI",
        ("operation", "since", "runs on", "generated", "to TOSA"),
        [_nnapi_row(name) for name in sorted(nnapi.STANDARD)],
    )
    yield (
        "LiteRT",
        ("operation", "runs on, beyond NNAPI"),
        [_litert_row(name) for name in sorted(nnapi.OPERATORS) if _further_types(name)],
    )
    yield "TOSA", ("operator", "runs on", "to NNAPI"), [_tosa_row(name) for name in sorted(tosa.OPERATORS)]


def _nnapi_row(name: str) -> tuple[str, ...]:
    declaration = nnapi.OPERATORS[name]
    allowed = declaration.types
    types = [dtype.name.removeprefix("TENSOR_") for dtype in NnapiType if dtype in allowed]
    shown = "any type" if NnapiType.BOOL in allowed else " ".join(types)
    lowering = "yes" if name in LOWERINGS else f"no: {INEXPRESSIBLE[name]}"
    return name, declaration.since, shown, "yes" if declaration.example else "no", lowering


def _further_types(name: str) -> list[str]:
    further = nnapi.OPERATORS[name].litert - nnapi.OPERATORS[name].types
    return [dtype.name.removeprefix("TENSOR_") for dtype in (*NnapiType, *LiteRtType) if dtype in further]


def _litert_row(name: str) -> tuple[str, ...]:
    return name if name in nnapi.STANDARD else f"{name} (only LiteRT)", " ".join(_further_types(name))


def _tosa_row(name: str) -> tuple[str, ...]:
    types = " ".join(dtype.name for dtype in tosa.OPERATORS[name].types) or "any type"
    return name, "unsupported" if name == "CUSTOM" else types, "yes" if name in TRANSLATIONS else "no"
