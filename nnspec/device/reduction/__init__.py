"""Shrinking a test on which a device fails: to the failing layer, then its sizes, its settings and its values."""

from __future__ import annotations

from nnspec.device.reduction.cropping import crop_dimensions
from nnspec.device.reduction.locating import locate
from nnspec.device.reduction.removing import remove_operations
from nnspec.device.reduction.search import Search
from nnspec.device.reduction.simplifying import simplify_settings, simplify_values
from nnspec.model.testcase import TestCase


def shrink(test: TestCase, search: Search) -> None:
    """Whenever this ends or is interrupted, `search.best` is the smallest test on which the device has failed."""
    if not locate(test, search):
        return
    while remove_operations(search) | crop_dimensions(search) | simplify_settings(search):
        continue
    simplify_values(search)
