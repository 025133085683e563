"""The choices that a conversion offers."""

from __future__ import annotations

from dataclasses import dataclass

from nnspec.model.errors import require

CHOICES = {
    "to": ("vts", "tosa", "mlir", "gtest", "spec", "html"),
    "style": ("android13", "android12"),
    "tosa_version": ("1.0", "1.1", "0.80", "0.60"),
    "rounding": ("double", "single"),
}


@dataclass(frozen=True)
class Options:
    to: str
    style: str
    tosa_version: str
    rounding: str
    recompute: bool
    seed: int

    def __post_init__(self) -> None:
        for name, valid in CHOICES.items():
            require(getattr(self, name) in valid, f"{name}={getattr(self, name)!r} is not one of {', '.join(valid)}")
        is_old = self.tosa_version < "1.0"
        require(not (is_old and self.to in ("mlir", "gtest")), f"the {self.to} target holds only TOSA 1.0 and 1.1")
