"""Generated networks: their structure, their values on Arm's model, and whether an error in them shows."""

import os
from collections import Counter

import numpy as np
import pytest

import nnspec
from nnspec.graph import flow
from nnspec.judge.agreement import Judge
from nnspec.judge.translation import to_tosa
from nnspec.operators.nnapi import OPERATORS, blocks
from nnspec.operators.nnapi.settings import settings_of
from nnspec.runtime.interpreter import execute
from tests.support import arm, command

COUNT = 5 * int(os.environ.get("NNSPEC_SEEDS", "6"))


@pytest.fixture(scope="module")
def networks():
    return nnspec.generate(120, type="quant8_signed", operations=8, seed=3)


def _features(graph):
    producers, users = flow.producers(graph.operations), flow.users(graph.operations)
    position = {operation: at for at, operation in enumerate(graph.operations)}
    yield "several outputs", len(graph.outputs) > 1
    for tensor, producer in producers.items():
        readers = users.get(tensor, [])
        yield "an output that is read", tensor in graph.outputs and readers
        yield "an unused result", tensor not in graph.outputs and not readers
        yield "a tensor read twice", len(readers) > 1
        yield "a tensor read much later", any(position[each] - position[producer] > 3 for each in readers)
    for operation in graph.operations:
        yield "branches that meet", len({producers[x] for x in operation.inputs if x in producers}) > 1
        if operation.operator in ("ADD", "SUB", "MUL"):
            a, b, _ = operation.inputs
            yield "one tensor on both sides", a is b
            yield "a constant on the left", a.data is not None and b in producers
            yield "a constant on the right", b.data is not None and a in producers


def test_networks_have_each_structure(networks):
    found = Counter(name for test in networks for name, holds in _features(test.graph) if holds)
    assert len(found) == 9 and min(found.values()) >= 5, found
    assert max(len(test.graph.operations) for test in networks) == 8
    assert len({note for test in networks for note in test.notes}) > len(blocks.BLOCKS) // 2


def test_the_blocks_name_only_operators_that_exist():
    steps = (step for block in blocks.BLOCKS.values() for step in block)
    assert {*blocks.WEIGHTS, *(name for step in steps for name in step.operators.split())} <= OPERATORS.keys()


def test_an_operation_that_is_wrong_changes_an_output(networks):
    shown = Counter()
    for test in networks[:30]:
        for wrong in flow.needed(test.graph.operations, test.graph.outputs):

            def spoil(graph, operation, inputs, outputs, wrong=wrong):
                for value in outputs if operation is wrong else ():
                    value.data = value.data ^ value.data.dtype.type(16) if value.dtype.is_integer else value.data == 0

            if all(out.dtype.is_integer for out in wrong.outputs):
                pairs = zip(execute(test, observer=spoil), test.expected_arrays, strict=True)
                shown[any(not np.array_equal(*pair) for pair in pairs)] += 1
    assert shown[True] > 150 and not shown[False]


def test_written_networks_pass_on_arms_model(tmp_path):
    command.nnspec("generate", "--operations", 6, "--count", COUNT, "--seed", 2, "-o", tmp_path / "specs")
    ran = 0
    for test in nnspec.load(tmp_path / "specs"):
        assert nnspec.check(test, exact=True)
        try:
            translated = to_tosa(test)
        except nnspec.UnsupportedError:
            continue
        if not any("differs" in note for note in translated.notes):
            results, ran = arm.results(arm.write_folder(translated, tmp_path / test.name)), ran + 1
            for found, tensor, wanted in zip(results, test.graph.outputs, test.expected_arrays, strict=True):
                found = found.view(wanted.dtype).reshape(wanted.shape)
                assert Judge(test, exact_integers=True).acceptable(tensor, found, wanted).all(), test.name
    assert ran > COUNT // 2


def test_about_half_of_the_windows_are_the_usual_ones():
    def windows(operator):
        for test in nnspec.generate(100, op=operator, type="quant8_signed"):
            [operation] = test.graph.operations
            settings = settings_of(operation)
            size = operation.inputs[1].shape[1:3] or (settings["size.height"], settings["size.width"])
            yield size, (settings["stride.height"], settings["stride.width"])

    convolutions, pools = Counter(windows("CONV_2D")), Counter(windows("MAX_POOL_2D"))
    usual = [count for (size, stride), count in convolutions.items() if max(stride) <= 2 and {*size} <= {1, 3}]
    assert 25 <= sum(usual) <= 70 and min(convolutions[(3, 3), (1, 1)], pools[(2, 2), (2, 2)]) >= 7


def test_coverage_lists_the_pairs(networks, tmp_path):
    nnspec.convert(networks[:1], "spec", tmp_path)
    graph, printed = networks[0].graph, command.nnspec("coverage", tmp_path).out
    producers = flow.producers(graph.operations)
    pairs = {(producers[x].operator, each.operator) for each in graph.operations for x in each.inputs if x in producers}
    rows = [line.strip().split(" -> ") for line in printed.splitlines() if " -> " in line]
    assert pairs and {(first, second) for first, rest in rows for second in rest.split(", ")} == pairs
