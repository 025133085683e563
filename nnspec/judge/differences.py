"""How the values of one tensor differ from the reference's."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nnspec.model.dtypes import Array
from nnspec.model.graph import Tensor

_LONGEST_NAME = 40
_NEAR = 3
"""Integer differences up to this one are counted one by one."""


@dataclass(frozen=True)
class Differences:
    """A summary of one tensor's wrong values. A difference is the device's value less the reference's."""

    tensor: str
    size: int
    count: int
    histogram: dict[str, int]
    index: list[int]
    """The index of the worst difference."""
    device: str
    reference: str
    allowed: str = ""
    """How far the worst value may be off, if it is a float."""

    @classmethod
    def of(
        cls, tensor: Tensor, device: Array, reference: Array, wrong: Array, allowed: Array | None = None
    ) -> Differences:
        if not wrong.any():
            return cls(tensor.name, wrong.size, 0, {}, [], "", "")
        device, reference = as_meant(tensor, device), as_meant(tensor, reference)
        with np.errstate(invalid="ignore"):
            errors = device[wrong].astype(np.float64) - reference[wrong].astype(np.float64)
        worst = np.flatnonzero(wrong)[np.argmax(np.nan_to_num(np.abs(errors), nan=np.inf))]
        histogram = _by_magnitude(errors) if tensor.dtype.is_float else _by_value(errors)
        index = [int(at) for at in np.unravel_index(worst, wrong.shape)]
        found, wanted = (str(plain(each.flat[worst])) for each in (device, reference))
        allowance = "" if allowed is None else f"{allowed.flat[worst]:.3g}"
        return cls(tensor.name, wrong.size, errors.size, histogram, index, found, wanted, allowance)

    @property
    def share(self) -> str:
        return f"{self.count:,} of {self.size:,}"

    @property
    def worst(self) -> str:
        within = f" within {self.allowed}" if self.allowed else ""
        return f"the worst is {self.device} at {self.index}, expected {self.reference}{within}"

    def __str__(self) -> str:
        return f'{self.share} values of "{short_name(self.tensor)}" differ; {self.worst}'


def short_name(name: str) -> str:
    """A tensor's name for a line of text. Converters join the names of all that they fuse, to hundreds of letters."""
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[: _LONGEST_NAME // 4]}...{name[-_LONGEST_NAME * 3 // 4 + 3 :]}"


def plain(value: np.generic) -> float:
    """A Python number that prints with no more digits than the value's own type needs."""
    return int(value.item()) if value.dtype.kind in "biu" else float(str(value))


def as_meant(tensor: Tensor, values: Array) -> Array:
    """The values as the numbers that they stand for. TOSA keeps unsigned values in a signed type."""
    return values.view(f"u{values.itemsize}") if tensor.unsigned else values


def _by_value(errors: Array) -> dict[str, int]:
    ends = {-_NEAR - 1: " or less", _NEAR + 1: " or more"}
    values, counts = np.unique(errors.clip(-_NEAR - 1, _NEAR + 1).astype(int), return_counts=True)
    return {f"{value:+}{ends.get(value, '')}": int(count) for value, count in zip(values, counts, strict=True)}


def _by_magnitude(errors: Array) -> dict[str, int]:
    finite = errors[np.isfinite(errors)]
    with np.errstate(divide="ignore"):
        powers, counts = np.unique(np.ceil(np.log10(np.abs(finite))), return_counts=True)
    histogram = {f"up to {10.0**power:g}": int(count) for power, count in zip(powers, counts, strict=True)}
    return histogram | ({"not finite": errors.size - finite.size} if finite.size < errors.size else {})
