"""A refusal counts only if the device can run a valid test. One that cannot even start refuses everything."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from nnspec.conversion import device_formats
from nnspec.device.tester import Tester
from nnspec.device.verdicts import reached_device, run_of, with_run
from nnspec.formats.sources import loads
from nnspec.judge.outcome import Outcome, Status

_CONTROLS = """
def control(name, operator, kind, *operands):
    x, y = Input("x", kind), Output("y", kind)
    Model().Operation(operator, *[x if each is None else each for each in operands]).To(y)
    Example({x: [1, 2, 3, 4]}, name=name).DisableLifeTimeVariation()

shape = [1, 2, 2, 1]
int8 = ("TENSOR_QUANT8_ASYMM_SIGNED", shape, 0.5, 0)
weights = Parameter("weights", ("TENSOR_QUANT8_ASYMM_SIGNED", [1, 1, 1, 1], 0.5, 0), [2])
bias = Parameter("bias", ("TENSOR_INT32", [1], 0.25, 0), [0])
control("pool", "MAX_POOL_2D", int8, None, 1, 1, 1, 2, 2, 0)
control("convolution", "CONV_2D", int8, None, weights, bias, 1, 1, 1, 0)
control("float_sum", "ADD", ("TENSOR_FLOAT32", shape), None, None, 0)
control("integer_sum", "ADD", ("TENSOR_INT32", shape), None, None, 0)
"""
"""Valid tests for a suite that has none. Nearly any device can run one of them."""


def confirmed(outcomes: Sequence[Outcome], tester: Tester, scratch: Callable[[], Path]) -> list[Outcome]:
    """The outcomes, in which a refusal has become a crash if the device runs no valid test of that format."""
    proven = {run_of(outcome).format for outcome in outcomes if _has_run(outcome)}

    @cache
    def doubt(format: str) -> str | None:
        return None if format in proven else _failure_of_controls(tester, format, scratch)

    def checked(outcome: Outcome) -> Outcome:
        if outcome.status is not Status.REJECTED or not reached_device(outcome):
            return outcome
        if (why := doubt(run_of(outcome).format)) is None:
            return outcome
        crash = "runs no valid test, so its refusal proves nothing"
        failed = replace(outcome.mismatched(f"the device {crash}: {why}"), status=Status.CRASHED)
        return with_run(failed, crash=crash, message=why, signature=f"the device {crash}", operator="")

    return list(map(checked, outcomes))


def _has_run(outcome: Outcome) -> bool:
    """Whether the device gave results for a valid test, be they right or wrong."""
    is_judged = outcome.status is Status.OK or (outcome.status is Status.MISMATCH and run_of(outcome).outputs)
    return bool(is_judged and reached_device(outcome))


def _failure_of_controls(tester: Tester, format: str, scratch: Callable[[], Path]) -> str | None:
    reasons = []
    for control in loads(_CONTROLS, "control.mod.py"):
        if not tester.device.info.format:  # a function may know the operators of only one format
            control = device_formats.FORMATS[format].prepared(control, tester.options).test or control
        outcome = tester.trial(control, scratch()).outcome
        if _has_run(outcome):
            return None
        reasons.append((not reached_device(outcome), outcome.reason.removeprefix(f"{outcome.name}: ")))
    return f"on a control test, {min(reasons, key=lambda each: each[0])[1]}"
