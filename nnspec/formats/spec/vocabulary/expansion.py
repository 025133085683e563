"""A finished spec's examples, with each choice of variations, as tests."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from nnspec.formats.spec.sandbox import meter
from nnspec.formats.spec.vocabulary import to_graph
from nnspec.formats.spec.vocabulary.examples import Example, Feed
from nnspec.formats.spec.vocabulary.models import SubgraphReference
from nnspec.formats.spec.vocabulary.operands import as_values, operands
from nnspec.formats.spec.vocabulary.session import Names, Session
from nnspec.formats.spec.vocabulary.variants import Variant, VariantMaker, VariantOperand, with_values
from nnspec.formats.spec.vocabulary.variations import (
    AllInputsAsInternalCoverter,
    AllTensorsAsInputsConverter,
    Variation,
)
from nnspec.model import limits
from nnspec.model.errors import Error, InvalidError, Location, located
from nnspec.model.testcase import NnapiTest, TestCase


def tests_of(session: Session, spec_name: str, location: Location) -> list[TestCase]:
    maker = VariantMaker()
    if not session.examples:
        return [_bare_test(session, maker, spec_name, location)]
    names = Names("_", 2)
    tests: list[TestCase] = []
    for example, feeds in _combined(session.examples):
        with located(example.location):
            stem = [name for name in (spec_name, example.model.name, example.name) if name]
            choices = _choices(example)
            least = len(feeds) * math.prod(map(len, example.variations))
            limits.check("tests", len(tests) + least, "the number of tests")
            for feed in feeds:
                for variant, words in _varied(_fed(maker.variant(example.model), feed), choices):
                    name = names.claim("_".join(stem + words))
                    version = session.versions_by_test.get(name, example.model.version)
                    tests.append(_test(name, variant, version, feed.location, example))
            limits.check("tests", len(tests), "the number of tests")
    return tests


def _bare_test(session: Session, maker: VariantMaker, name: str, location: Location) -> TestCase:
    """The test of a spec without an example: the last model that is no other's subgraph."""
    everything = (operand for model in session.models for operand in model.operands.values())
    subgraphs = {operand.model for operand in everything if isinstance(operand, SubgraphReference)}
    models = [model for model in session.models if model.calls and model not in subgraphs]
    if not models:
        raise InvalidError("the spec has no model with an operation, and so no test", location)
    model = models[-1]
    with located(model.location):
        variant = _fed(maker.variant(model), Feed({}, {}, model.location))
    return _test(name, variant, session.versions_by_test.get(name, model.version), model.location, None)


def _combined(examples: list[Example]) -> Iterator[tuple[Example, list[Feed]]]:
    """Examples that differ only in their values are one example, with the first one's settings."""
    groups: dict[Any, list[Example]] = {}
    for example in examples:
        groups.setdefault((example.model, example.name, *example.variations), []).append(example)
    for first, *others in groups.values():
        feeds = [feed for example in (first, *others) for feed in example.feeds]
        yield first, feeds or [Feed({}, {}, first.location)]


def _choices(example: Example) -> list[Sequence[Variation]]:
    choices: list[Sequence[Variation]] = [*example.variations]
    if example.vary_lifetimes and len(example.model.calls) == 1 and example.tolerance == 0:
        default = Variation()
        for lifetimes in (AllTensorsAsInputsConverter(), AllInputsAsInternalCoverter()):
            lifetimes.location = example.location
            choices.append((default, lifetimes))
    for variation in itertools.chain(*choices):
        if variation.name is None:
            with located(variation.location):
                variation.name = variation.default_name()
    return choices


def _fed(variant: Variant, feed: Feed) -> Variant:
    meter.current().spend(len(variant.operands))
    return variant.replacing(
        [
            *_given(to_graph.inputs_of(variant), feed.inputs, feed),
            *_given(to_graph.outputs_of(variant), feed.outputs, feed),
        ]
    )


def _given(receivers: list[VariantOperand], values: Any, feed: Feed) -> Iterator[VariantOperand]:
    if isinstance(values, dict):
        by_name = {operand.name: values[operand] for operand in operands(values)}
    else:
        by_name = {operand.name: values for operand in receivers}
    for operand in receivers:
        if operand.role == "ignored output":
            meter.reserve(operand.type.size)
            yield operand.changed(operand.type, np.zeros(operand.type.size))
        elif operand.name in by_name:
            yield with_values(operand, as_values(by_name[operand.name]), feed.location)


def _varied(base: Variant, choices: list[Sequence[Variation]]) -> Iterator[tuple[Variant, list[str]]]:
    spend = meter.current().spend
    for variations in itertools.product(*choices):
        spend(len(variations))
        variant: Variant | None = base
        for variation in variations:
            if variant is None:
                break
            try:
                variant = variation.varied(variant)
            except Error as error:
                error.location = error.location or variation.location
                raise
            except (ArithmeticError, TypeError, ValueError) as error:
                raise InvalidError(f"{type(variation).__name__}: {error}"[:300], variation.location) from None
        if variant:
            spend(len(variant.operands) + sum(5 + len(call.inputs) + len(call.outputs) for call in variant.calls))
            yield variant, [variation.name for variation in variations if variation.name]


def _test(name: str, variant: Variant, version: str | None, location: Location, example: Example | None) -> TestCase:
    outputs = to_graph.outputs_of(variant)
    return TestCase(
        name=name,
        graph=to_graph.graph(variant),
        inputs=tuple([to_graph.tensor_and_values(operand)[1] for operand in to_graph.inputs_of(variant)]),
        expected=tuple([to_graph.tensor_and_values(operand)[1] for operand in outputs]),
        location=location,
        expect_failure=bool(example and example.expect_failure),
        ignored=frozenset([index for index, output in enumerate(outputs) if output.role == "ignored output"]),
        nnapi=NnapiTest(
            min_version=version if version and not variant.relaxed else "UNKNOWN",  # AOSP exempts relaxed tests
            distribution_tolerance=example.tolerance if example else 0,
        ),
    )
