"""Making a failing test plainer: lower settings, and zeros in place of the values that do not matter."""

from __future__ import annotations

from itertools import islice

import numpy as np

from nnspec.device.reduction.editing import compensated, given_values, settings, settled, with_values
from nnspec.device.reduction.search import Search
from nnspec.judge.differences import short_name
from nnspec.model.dtypes import Array
from nnspec.model.graph import Value

_VALUES_TRIED = 2
_PARTS = (1, 2, 4)


def simplify_settings(search: Search) -> bool:
    """Whether any setting became plainer."""
    start = search.failing
    for setting in settings(start.test):
        failing = search.failing
        test, old = failing.test, setting.value(failing.test)
        changed = ((new, settled(setting.changed(test, new), search.seed)) for new in _plainer(old))
        for new, candidate in islice(((new, valid) for new, valid in changed if valid), _VALUES_TRIED):
            if search.keeps(compensated(candidate, failing, search.seed), f"{setting.described(test)}: {old} to {new}"):
                break
    return search.failing is not start


def _plainer(value: float) -> list[float]:
    if isinstance(value, float):
        return [1.0] if value != 1 else []
    return [plain for plain in dict.fromkeys((0, 1, int(value) // 2, int(value) - 1)) if 0 <= plain < value]


def simplify_values(search: Search) -> None:
    """Set each tensor to its zero point: whole, or else by halves and quarters."""
    for position in range(len(given_values(search.failing.test))):
        for parts in _PARTS:
            value = given_values(search.failing.test)[position]
            nonzero = np.flatnonzero(value.data != value.zero_point)
            for places in np.array_split(nonzero, parts) if nonzero.size > parts // 2 else ():
                _try_zeros(search, position, places)


def _try_zeros(search: Search, position: int, places: Array) -> None:
    failing = search.failing
    value = given_values(failing.test)[position]
    data = value.data.copy()
    data.flat[places] = value.zero_point
    zeroed = settled(with_values(failing.test, {value.tensor: Value(value.tensor, data)}), search.seed)
    candidate = compensated(zeroed, failing, search.seed)
    if candidate and not np.array_equal(given_values(candidate)[position].data, data):
        candidate = zeroed  # it is the bias itself
    if places.size:
        search.keeps(candidate, f'{places.size:,} of "{short_name(value.name)}" to zero')
