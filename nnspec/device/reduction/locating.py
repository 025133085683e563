"""Finding the layer on which a device fails, or the fewest layers that fail together."""

from __future__ import annotations

from collections.abc import Sequence

from nnspec.device.layers import Cutter, Layer, layers_of
from nnspec.device.reduction.search import Search
from nnspec.graph import flow
from nnspec.model.errors import UnsupportedError
from nnspec.model.testcase import TestCase


def locate(test: TestCase, search: Search) -> bool:
    """Whether the device fails on the test or on a part of it."""
    cutter = Cutter(test, search.seed)
    layers, is_exposed = layers_of(cutter.test), False
    try:
        search.keeps_runnable(cutter.test, "the whole test fails")
    except UnsupportedError:  # one layer may be all that keeps it from the device
        layers = _first_failing(search, cutter, layers if layers[1:] else ())
        if not layers:
            raise
    if layers[1:]:
        # A later layer, such as a softmax, can hide an error from the outputs.
        whole = cutter.part(test.name, layers, exposed=True)
        is_exposed = search.keeps(whole, "it fails with every layer's result as an output")
    if not search.best:
        return False
    if is_exposed and (wrong := search.best.symptom.wrong):
        owners = [layer for layer in layers for _ in flow.producers(layer.operations[-1:])]
        layers = _first_failing(search, cutter, [owners[wrong.output]]) or layers
    layers = _fewest(search, cutter, layers, is_exposed)
    operations = [Layer(layer.name, (operation,)) for layer in layers for operation in layer.operations]
    if is_exposed or len(operations) > len(layers):
        _fewest(search, cutter, operations, is_exposed=False)
    return True


def _first_failing(search: Search, cutter: Cutter, layers: Sequence[Layer]) -> list[Layer]:
    for layer in layers:
        if search.keeps(cutter.part(cutter.test.name, [layer]), f"layer {layer.name} fails alone"):
            return [layer]
    return []


def _fewest(search: Search, cutter: Cutter, layers: list[Layer], is_exposed: bool) -> list[Layer]:
    """Leave out runs of layers, the longest runs first and the last layers first."""
    count = len(layers)
    while count > 1:
        count, stop = (min(count, len(layers)) + 1) // 2, len(layers)
        while stop > 0:
            start = max(stop - count, 0)
            if rest := layers[:start] + layers[stop:]:
                names = ", ".join(layer.operator for layer in rest) if len(rest) <= 3 else f"{len(rest)} layers"
                if search.keeps(cutter.part(cutter.test.name, rest, is_exposed), f"down to {names}"):
                    layers = rest
            stop = start
    return layers
