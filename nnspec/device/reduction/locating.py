"""Finding the layer on which a device fails, or the fewest layers that fail together."""

from __future__ import annotations

from collections.abc import Sequence

from nnspec.device.layers import Cutter, Layer, layers_of
from nnspec.device.reduction.search import Failing, Search
from nnspec.device.tester import have_equal_results, source_results
from nnspec.model.errors import UnsupportedError
from nnspec.model.testcase import TestCase

_MOST_SUSPECTS = 16


def locate(test: TestCase, search: Search) -> bool:
    """Whether the device fails on the test or on a part of it."""
    cutter = Cutter(test, search.seed)
    layers = layers_of(cutter.test)
    try:
        whole = search.observe(test)  # as it was loaded, so that the device gets the source's own file
    except UnsupportedError:  # one layer may be all that keeps it from the device
        if not (layers := _first_failing(search, cutter, layers if layers[1:] else ())):
            raise
    else:
        if whole and search.is_same_failure(whole):
            search.keep(Failing(cutter.test, whole), "the whole test fails")
        if layers[1:] and whole and not search.best:  # the failure that the user wants may lie behind this one
            layers = _first_failing(search, cutter, layers)
        elif layers[1:] and not (whole and whole.signature):
            layers = _with_wrong_values(search, cutter, layers) or layers
    if not search.best:
        return False
    layers = _fewest(search, cutter, layers)
    operations = [Layer(layer.name, (operation,)) for layer in layers for operation in layer.operations]
    if len(operations) > len(layers):
        _fewest(search, cutter, operations)
    return True


def _with_wrong_values(search: Search, cutter: Cutter, layers: list[Layer]) -> list[Layer]:
    """The layers of a smaller failing test, found by a run with every layer's result as an output.

    That run also shows an error that a later layer, such as a softmax, hides. It only says where to look: exposing
    layers can cause a failure of its own, so it is never kept.
    """
    exposed, numbers = cutter.exposed(layers)
    if not (probe := search.symptom_of(exposed)) or probe.signature:
        return []
    wrong = {each.tensor for each in probe.trial.run.divergences or ()}
    suspects = [layer for layer in layers if any(map(layer.computes, wrong))]
    alone = []
    for layer in _one_of_each_operator_first(suspects)[:_MOST_SUSPECTS]:
        part = cutter.part(cutter.test.name, [layer])
        if (symptom := search.symptom_of(part)) and not symptom.signature:
            if search.is_same_failure(symptom):
                search.keep(Failing(part, symptom), f"layer {layer.name} fails alone")
                return [layer]
            alone.append((layer, Failing(part, symptom)))
    if not search.best:
        leading = layers[: layers.index(suspects[0]) + 1] if suspects else []
        start = cutter.part(cutter.test.name, leading) if leading[1:] else None
        return leading if search.keeps(start, f"its first {len(leading)} layers fail") else []
    # No convention explains a whole model in which only some operators follow it, but it explains each of those.
    again = {numbers[at]: values for at, values in source_results(probe.trial).items() if at in numbers}
    whole, all_fail_alone = search.best.symptom, alone and len(alone) == len(suspects[:_MOST_SUSPECTS])
    if search.is_wanted or not (all_fail_alone and whole.is_unexplained):
        return []
    if not have_equal_results(source_results(whole.trial), again):
        return []
    layer, failing = alone[0]
    search.keep(failing, f"layer {layer.name} fails alone")
    return [layer]


def _one_of_each_operator_first(layers: Sequence[Layer]) -> list[Layer]:
    first = {layer.operator: layer for layer in reversed(layers)}
    return sorted(layers, key=lambda layer: layer is not first[layer.operator])


def _first_failing(search: Search, cutter: Cutter, layers: Sequence[Layer]) -> list[Layer]:
    for layer in layers:
        if search.keeps(cutter.part(cutter.test.name, [layer]), f"layer {layer.name} fails alone"):
            return [layer]
    return []


def _fewest(search: Search, cutter: Cutter, layers: list[Layer]) -> list[Layer]:
    """Leave out runs of layers, the longest runs first and the last layers first."""
    count = len(layers)
    while count > 1:
        count, stop = (min(count, len(layers)) + 1) // 2, len(layers)
        while stop > 0:
            start = max(stop - count, 0)
            if rest := layers[:start] + layers[stop:]:
                names = ", ".join(layer.operator for layer in rest) if len(rest) <= 3 else f"{len(rest)} layers"
                if search.keeps(cutter.part(cutter.test.name, rest), f"down to {names}"):
                    layers = rest
            stop = start
    return layers
