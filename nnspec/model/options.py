"""The choices that a conversion offers."""

from __future__ import annotations

from dataclasses import dataclass

from nnspec.model.capabilities import Capabilities
from nnspec.model.choices import CHOICES
from nnspec.model.errors import require


@dataclass(frozen=True)
class Options:
    to: str
    style: str = CHOICES["style"][0]
    tosa_version: str = CHOICES["tosa_version"][0]
    rounding: str = CHOICES["rounding"][0]
    recompute: bool = False
    seed: int = 0
    capabilities: Capabilities | None = None
    """The capabilities of the TOSA device that the tests are for, if the user stated them."""
    arithmetic: str | None = None
    """The name of the arithmetic that the user chose, if any."""
    is_for_device: bool = False
    """The test goes to a device, which gets a source of its own format as it is."""

    def __post_init__(self) -> None:
        for name, valid in CHOICES.items():
            require(getattr(self, name) in valid, f"{name}={getattr(self, name)!r} is not one of {', '.join(valid)}")
        is_old = self.tosa_version < "1.0"
        require(not (is_old and self.to in ("mlir", "gtest")), f"the {self.to} target holds only TOSA 1.0 and 1.1")
