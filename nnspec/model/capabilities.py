"""What a TOSA device can run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from nnspec.model.errors import require, suggestion

PROFILES = ("int", "fp")
EXTENSIONS = (
    *("bf16", "controlflow", "doubleround", "dynamic", "fft", "fp8e4m3", "fp8e5m2", "inexactround", "int4", "int16"),
    *("variable", "argmin", "int64", "shape"),
)


class Level(NamedTuple):
    """The greatest value of each kind that a level of the specification allows."""

    rank: int
    kernel: int
    """The limit on a window's extent, and on its padding."""
    stride: int
    scale: int
    tensor_bytes: int
    nesting: int
    list_length: int
    shape_length: int


LEVELS = {
    "8k": Level(6, 8192, 8192, 256, (1 << 31) - 1, 6, 64, 16),
    "none": Level(32, (1 << 31) - 1, (1 << 31) - 1, 2048, (1 << 63) - 1, 256, 256, 64),
}


@dataclass(frozen=True)
class Capabilities:
    """A device's version, profiles, extensions and level. By default it has everything."""

    version: str = "1.1"
    profiles: frozenset[str] = frozenset(PROFILES)
    extensions: frozenset[str] = frozenset(EXTENSIONS)
    level: str | None = None
    """The device's level, or None where no level is checked, not even the specification's level "none"."""

    def __post_init__(self) -> None:
        require(self.profiles, f"a device has at least one profile: {' or '.join(PROFILES)}")
        levels = [] if self.level is None else [self.level]
        named = [("profile", self.profiles, PROFILES), ("extension", self.extensions, EXTENSIONS)]
        for noun, names, valid in [*named, ("level", levels, LEVELS)]:
            for name in sorted(names):
                hint = suggestion(name, valid) or f"; there are {', '.join(valid)}"
                require(name in valid, f'there is no {noun} "{name}"{hint}')

    @classmethod
    def named(
        cls, version: str = "1.1", profiles: str | None = None, extensions: str | None = None, level: str | None = None
    ) -> Capabilities:
        """Capabilities from comma-separated names such as `int`, `pro_int` or `tosa-pro-int`. None means all."""
        return cls(
            version,
            frozenset(PROFILES) if profiles is None else _names(profiles, "pro-"),
            frozenset(EXTENSIONS) if extensions is None else _names(extensions, "ext-") - {"none"},
            None if level is None else level.strip().lower(),
        )

    @classmethod
    def stated(cls, profiles: str | None, extensions: str | None, level: str | None) -> Capabilities | None:
        """The capabilities that the user states, or None if the user states none."""
        said = profiles, extensions, level
        return None if said == (None, None, None) else cls.named(cls.version, *said)


def _names(listing: str, prefix: str) -> frozenset[str]:
    words = listing.lower().replace("_", "-").replace(",", " ").split()
    return frozenset(word.removeprefix("tosa-").removeprefix(prefix) for word in words)
