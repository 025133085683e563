"""The `desc.json` of a written test: its files, the implementations it is for, and how Arm's runner is to judge it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnspec.kernels import error_bounds
from nnspec.model.dtypes import Array
from nnspec.model.graph import Tensor
from nnspec.model.testcase import AllowedErrors, TestCase
from nnspec.operators.tosa.requirements import requirements

_ERROR_STATUS = 2
_KEPT = ("expected_failure_desc", "tag")
_MOST_ULPS = 16  # a bound of more is for results that cancel, where units in the last place mean little

Fields = dict[str, Any]


def describe(
    test: TestCase, inputs: Sequence[str], outputs: Sequence[str], is_old: bool, allowed_errors: AllowedErrors
) -> Fields:
    fields = {
        "tosa_file": "test.tosa",
        "ifm_name": inputs,
        "ifm_file": [f"input-{number}.npy" for number in test.input_numbers or range(len(inputs))],
        "ofm_name": outputs,
        "ofm_file": [f"result-{number}.npy" for number in _output_numbers(test)],
        "expected_failure": test.expect_failure,
    } | {name: test.description[name] for name in _KEPT if name in test.description}
    return fields | (_old_verdict(test) if is_old else _verdict(test, outputs, allowed_errors))


def with_rules_of(test: TestCase, fields: Fields, allowed_errors: AllowedErrors) -> Fields:
    """A twin's description with this test's rules for its outputs. One of 0.x has no such rules."""
    if "meta" in fields:
        fields["meta"]["compliance"]["tensors"] = _rules(test, fields["ofm_name"], allowed_errors)
    return fields


def expected_files(test: TestCase) -> list[str]:
    return [f"expected-{number}.npy" for number in _output_numbers(test)]


def _output_numbers(test: TestCase) -> Sequence[int]:
    return test.output_numbers or range(len(test.expected))


def _old_verdict(test: TestCase) -> Fields:
    if test.expect_failure:
        return {"expected_return_code": _ERROR_STATUS}
    return {"expected_return_code": 0, "expected_result_file": expected_files(test)}


def _verdict(test: TestCase, outputs: Sequence[str], allowed_errors: AllowedErrors) -> Fields:
    needs = requirements(test.graph)
    profiles = needs.profiles or {"fp"}  # Arm's runner takes a list for a choice, so it cannot be told "both"
    wanted: Fields = {
        "profiles_supported": [f"tosa-pro-{name}" for name in sorted(profiles)],
        "extensions_required": [f"tosa-ext-{name}" for name in sorted(needs.extensions)],
    }
    if test.expect_failure:
        return {"test_requirements": wanted}
    if rules := _own_rules(test, outputs):
        wanted["bounds_file_required"] = _entry(test.description, "test_requirements", "bounds_file_required") is True
    else:
        rules = _rules(test, outputs, allowed_errors)
    return {"test_requirements": wanted, "meta": {"compliance": {"version": "1.0", "tensors": rules}}}


def _rules(test: TestCase, outputs: Sequence[str], allowed_errors: AllowedErrors) -> Fields:
    return dict(zip(outputs, map(_rule, test.graph.outputs, test.expected, allowed_errors(test)), strict=True))


def _own_rules(test: TestCase, outputs: Sequence[str]) -> Fields:
    """The rules that a 1.0 test of one operation came with, unless the data that they may rest on was made up."""
    compliance = _entry(test.description, "meta", "compliance")
    rules = {name: _entry(compliance, "tensors", name) for name in outputs}
    is_current = str(_entry(compliance, "version")).startswith("1.")
    still_hold = is_current and not test.notes and len(test.graph.operations) <= 1
    return rules if still_hold and all(_entry(rule, "mode") for rule in rules.values()) else {}


def _entry(document: Any, *path: str) -> Any:
    for key in path:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def _rule(tensor: Tensor, values: Array | None, allowed: Array | None) -> Fields:
    """The compliance mode that is nearest to our allowance, among those that need only the result."""
    rule: Fields = {"mode": "EXACT", "data_type": tensor.dtype.name, "shape": tensor.shape}
    if values is None or allowed is None:
        return rule
    expected = tensor.fit(values).astype(np.float64)
    is_bounded = np.isfinite(expected) & np.isfinite(allowed)
    expected, allowed = expected[is_bounded], allowed[is_bounded]
    if not allowed.any():
        return rule
    ulps = float((allowed / error_bounds.ulp(expected, tensor.dtype)).max())
    if ulps <= _MOST_ULPS:
        return rule | {"mode": "ULP", "ulp_info": {"ulp": ulps}}
    # With a maximum of 1, this mode's scale is a plain bound on the difference.
    bound = {"max": 1, "scale": float(allowed.max()), "ulp_bound": 0}
    return rule | {"mode": "MAX_RELATIVE", "max_relative_info": bound}
