"""A test as a target needs it: in the target's operator set, with values, and within what the device has."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from nnspec.conversion import saturation
from nnspec.judge.agreement import Judge
from nnspec.judge.check import checked, quirk_notes
from nnspec.judge.outcome import Outcome, Status, passed
from nnspec.judge.translation import from_litert, has_litert_rules, to_litert, to_nnapi, to_tosa
from nnspec.model.errors import Error
from nnspec.model.graph import OperatorSet, Tensor
from nnspec.model.options import Options
from nnspec.model.testcase import TestCase
from nnspec.runtime.completing import completed
from nnspec.runtime.plan import Plan, validate
from nnspec.runtime.seeding import on_runnable, with_seeded_inputs


class Prepared(NamedTuple):
    test: TestCase | None
    """None if it is not to be written."""
    outcome: Outcome
    """What has become of it so far."""


def prepared_each(tests: Sequence[TestCase], operator_set: OperatorSet | None, options: Options) -> Iterator[Prepared]:
    """Each test, prepared. A relaxed one takes the translation or the rejection of its strict twin.

    That makes converting Android's suite to TOSA 12% faster.
    """
    # With single rounding, the notes may differ too.
    is_shared = options.to == "tflite" or (operator_set is OperatorSet.TOSA and options.rounding == "double")
    wanted = {_translation_key(test) for test in tests if is_shared and test.graph.relaxed}
    strict: dict[Hashable, Prepared] = {}
    checked_keys: set[Hashable] = set()  # the translations of one source have most operations in common
    for test in tests:
        key = _translation_key(test) if wanted else None
        if test.graph.relaxed and key in strict:
            twin, outcome = strict.pop(key)
            yield Prepared(twin and _relaxed(twin, test), replace(outcome, name=test.name))
            continue
        yield (ready := prepared(test, operator_set, options, Plan(checked_keys)))
        if (ready.test or ready.outcome.status is Status.REJECTED) and key in wanted and not test.graph.relaxed:
            strict[key] = ready


def _relaxed(translated: TestCase, test: TestCase) -> TestCase:
    """The translation of a relaxed test, from that of its strict twin."""
    if translated.graph.operator_set is not OperatorSet.TOSA:
        return replace(translated, name=test.name, graph=replace(translated.graph, relaxed=True))
    tolerance = translated.tolerance and Judge(test).tolerance  # in LiteRT's arithmetic it has TOSA's own
    return replace(translated, name=test.name, tosa=translated.tosa._replace(tolerance=tolerance))


def _translation_key(test: TestCase) -> Hashable:
    """All of a test but its name and whether it is relaxed. The tests of a spec share their tensors and arrays."""
    graph, arrays = test.graph, map(id, test.inputs + test.expected)
    operations = [(each.operator, *map(_operand_key, each.inputs), each.outputs) for each in graph.operations]
    marks = test.location, test.expect_failure, test.ignored, test.notes, test.arithmetic
    return graph.inputs, graph.outputs, *operations, *arrays, *marks


def _operand_key(tensor: Tensor) -> Hashable:
    """An operand, or the content of one that a variation added: its name is new in each test, and is not kept."""
    if tensor.nnapi.is_added and tensor.data is not None:
        return tensor.dtype, tensor.shape, tensor.quantization, tensor.data.tobytes()
    return tensor


def prepared(test: TestCase, operator_set: OperatorSet | None, options: Options, plan: Plan | None = None) -> Prepared:
    """`operator_set` is the target's, or None for a target that shows either. `plan` is for a translation's run."""
    try:
        if operator_set is None:
            ready = _shown(test, options)
        elif test.expect_failure:
            ready = _negative(test, operator_set, options)
        else:
            ready = _positive(test, operator_set, options, plan)
        return _within_capabilities(ready, options)
    except Error as error:
        return Prepared(None, passed(test).failed(error))


def _shown(test: TestCase, options: Options) -> Prepared:
    """A test is shown as it is written, however it fails."""
    return _ready(completed(test, options.seed, recompute=True) if options.recompute else test)


def _negative(test: TestCase, operator_set: OperatorSet, options: Options) -> Prepared:
    """A negative test has no meaning in the other operator set. A spec's own passes through unjudged, as in AOSP."""
    is_native = operator_set is test.graph.operator_set and options.to != "tflite"
    if is_native and operator_set is OperatorSet.NNAPI:
        return _ready(with_seeded_inputs(test, options.seed))
    outcome = checked(test, exact=False, seed=options.seed)
    is_written = is_native and outcome.status is not Status.INVALID
    return Prepared(with_seeded_inputs(test, options.seed) if is_written else None, outcome)


def _positive(test: TestCase, operator_set: OperatorSet, options: Options, plan: Plan | None) -> Prepared:
    if options.to == "tflite":
        is_tosa = test.graph.operator_set is OperatorSet.TOSA
        is_sent_as_read = options.is_for_device and test.original is not None and test.original.graph is test.graph
        translate = partial(to_litert, is_sent_as_read=is_sent_as_read)
        written = on_runnable(test, options.seed, lambda seeded: translate(to_nnapi(seeded) if is_tosa else seeded))
    elif operator_set is OperatorSet.NNAPI and (test.arithmetic.is_litert or has_litert_rules(test)):
        written = on_runnable(test, options.seed, partial(_for_android, options=options))
    elif operator_set is test.graph.operator_set:
        written = completed(test, options.seed, options.recompute)
        if operator_set is OperatorSet.TOSA and not options.recompute:  # then it may not have run
            validate(written.graph)
    else:
        written = _translated(test, options, plan)
    if options.to == "spec":
        from nnspec.judge.compliance import non_finite_notes

        written = replace(written, notes=(*written.notes, *non_finite_notes(written)))
    notes = quirk_notes(written, written.expected, options.seed)
    if any(values is None and not out.omitted for out, values in zip(test.graph.outputs, test.expected, strict=True)):
        notes += saturation.notes(test, written, options.seed)
    return Prepared(written, passed(written).noting(*notes))


def _for_android(test: TestCase, options: Options) -> TestCase:
    """The expected values are NNAPI's, unless the user asked for LiteRT's."""
    written = from_litert(test)
    if options.arithmetic != "litert":
        return written
    notes = (*test.notes, "its expected values are LiteRT's, which Android's executor need not give")
    return replace(written, expected=completed(test, options.seed, recompute=True).expected, notes=notes)


def _translated(test: TestCase, options: Options, plan: Plan | None = None) -> TestCase:
    if test.graph.operator_set is OperatorSet.TOSA:
        return on_runnable(test, options.seed, to_nnapi)
    has_both = options.tosa_version < "1.0" or (options.capabilities and len(options.capabilities.profiles) > 1)
    translate = partial(to_tosa, double_round=options.rounding == "double", one_profile=not has_both, plan=plan)
    return on_runnable(test, options.seed, translate)


def _within_capabilities(ready: Prepared, options: Options) -> Prepared:
    """What a spec needs of a device is what its translation needs."""
    test = ready.test
    if test and test.graph.operator_set is OperatorSet.NNAPI:
        test = _translated(test, options) if options.capabilities and not test.expect_failure else None
    if not test:
        return ready
    from nnspec.operators.tosa import requirements

    if options.capabilities:
        requirements.require_capable(test.graph, options.capabilities)
    if test is not ready.test:
        return ready
    allowances = Judge(test).cautions(test.expected) if options.to in ("tosa", "gtest") else []
    return Prepared(test, ready.outcome.noting(*requirements.cautions(test.graph), *allowances))


def _ready(test: TestCase) -> Prepared:
    return Prepared(test, passed(test))
