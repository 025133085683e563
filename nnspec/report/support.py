"""What runs and what translates, read from the registries."""

from __future__ import annotations

from collections.abc import Iterator

from nnspec.model.dtypes import NnapiType
from nnspec.operators import nnapi, tosa
from nnspec.operators.litert import BUILTINS, Builtin
from nnspec.operators.litert.mapping import BY_OPERATOR
from nnspec.translate import nnapi_to_litert
from nnspec.translate.nnapi_to_tosa import INEXPRESSIBLE, LOWERINGS
from nnspec.translate.tosa_to_nnapi import TRANSLATIONS


def tables() -> Iterator[tuple[str, tuple[str, ...], list[tuple[str, ...]]]]:
    """A title, a header and rows for each operator set."""
    yield (
        "NNAPI",
        ("operation", "since", "runs on", "generated", "to TOSA", "to LiteRT"),
        [_nnapi_row(name) for name in sorted(nnapi.STANDARD)],
    )
    yield (
        "LiteRT",
        ("operator", "is read as", "is written for", "to TOSA"),
        [_litert_row(builtin) for builtin in sorted(BUILTINS, key=lambda each: each.name)],
    )
    yield "TOSA", ("operator", "runs on", "to NNAPI"), [_tosa_row(name) for name in sorted(tosa.OPERATORS)]


def _nnapi_row(name: str) -> tuple[str, ...]:
    declaration = nnapi.OPERATORS[name]
    allowed = declaration.types
    types = [dtype.name.removeprefix("TENSOR_") for dtype in NnapiType if dtype in allowed]
    shown = "any type" if NnapiType.BOOL in allowed else " ".join(types)
    lowering = "yes" if name in LOWERINGS else f"no: {INEXPRESSIBLE[name]}"
    refusal = nnapi_to_litert.INEXPRESSIBLE.get(name)
    model = f"no: {refusal}" if refusal else BY_OPERATOR[name].name if name in BY_OPERATOR else "decomposed"
    return name, declaration.since, shown, "yes" if declaration.example else "no", lowering, model


def _litert_row(builtin: Builtin) -> tuple[str, ...]:
    name = builtin.operator
    lowering = f"no: {INEXPRESSIBLE[name]}" if name in INEXPRESSIBLE else "yes"
    return builtin.name, name, " ".join(sorted(builtin.types)), lowering


def _tosa_row(name: str) -> tuple[str, ...]:
    types = " ".join(dtype.name for dtype in tosa.OPERATORS[name].types) or "any type"
    return name, "unsupported" if name == "CUSTOM" else types, "yes" if name in TRANSLATIONS else "no"
