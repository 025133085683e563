"""What `desc.json` tells Arm's runner: which implementations a test is for, and how to judge its results."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnspec.model.testcase import TestCase
from nnspec.operators.tosa.requirements import requirements


def verdict(test: TestCase, names: Sequence[str], version: str) -> dict[str, Any]:
    needs = requirements(test.graph)
    fields: dict[str, Any] = {"expected_failure": test.expect_failure}
    fields["test_requirements"] = {
        "profiles_supported": [f"tosa-pro-{name}" for name in sorted(needs.profiles)],
        "extensions_required": [f"tosa-ext-{name}" for name in sorted(needs.extensions)],
    }
    if not test.expect_failure:
        rules = {name: _rule(test, index) for index, name in enumerate(names)}
        fields["meta"] = {"compliance": {"version": "1.0", "tensors": rules}}
    return fields


def _rule(test: TestCase, index: int) -> dict[str, Any]:
    tensor, expected = test.graph.outputs[index], test.expected[index]
    rule: dict[str, Any] = {"mode": "EXACT", "data_type": tensor.dtype.name}
    if tensor.dtype.is_float and test.tolerance and expected is not None:
        sizes = np.abs(expected.astype(np.float64))
        largest = float(sizes[np.isfinite(sizes)].max(initial=0))
        bound = test.tolerance.absolute + test.tolerance.relative * largest
        rule |= {"mode": "MAX_RELATIVE", "max_relative_info": {"max": 1.0, "scale": bound, "ulp_bound": 0}}
    return rule
