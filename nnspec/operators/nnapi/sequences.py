"""What the recurrent operators share: running a cell along a sequence, in one direction or in both."""

from collections.abc import Callable, Sequence
from typing import Annotated, TypeAlias

import numpy as np

from nnspec.model import limits, work
from nnspec.model.dtypes import Array, Shape
from nnspec.model.errors import require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi.examples import CHANNELS, Draw
from nnspec.operators.nnapi.operands import Slot, rank
from nnspec.operators.nnapi.shapes import require_shape, reserve

Series: TypeAlias = Annotated[Value, Slot(ranks=rank(3))]
OptionalSeries: TypeAlias = Annotated[Value | None, Slot(ranks=rank(3), optional=True)]

States: TypeAlias = Sequence[Array]
"""What a cell carries from step to step. The first is also its output."""
TimeStep: TypeAlias = Callable[[Array, Array | None, States], States]
"""From one step's input and auxiliary input, and the states before it, to the states after it."""


def batch_size(x: Value, time_major: bool) -> int:
    return x.shape[1 if time_major else 0]


def unrolled_shapes(x: Value, states: Sequence[Value]) -> list[Shape]:
    return [(*x.shape[:2], states[0].shape[1]), *(state.shape for state in states)]


def bidirectional_shapes(x: Value, forward: Sequence[Value], backward: Sequence[Value], merge: bool) -> list[Shape]:
    (ahead, *ahead_states), (behind, *behind_states) = unrolled_shapes(x, forward), unrolled_shapes(x, backward)
    return [*([(*ahead[:2], ahead[2] + behind[2])] if merge else [ahead, behind]), *ahead_states, *behind_states]


def a_series(draw: Draw) -> tuple[Shape, int, int]:
    """The shape of a cell's input, which is one step or a sequence of a few; and its batch size and depth."""
    is_time_major = bool(draw.setting("time_major", False))
    batch, depth = draw.size("batch", at=int(is_time_major)), draw.size("depth", CHANNELS, at=-1, summed=True)
    if "time_major" not in draw.slots:
        return (batch, depth), batch, depth
    steps = draw.choice("steps", (1, 2, 3, 5))
    return (steps, batch, depth) if is_time_major else (batch, steps, depth), batch, depth


def unroll(
    step: TimeStep, x: Value, auxiliary: Value | None, states: States, time_major: bool, backward: bool = False
) -> list[Array]:
    """The output of every step, laid out as `x` is, and then the last states."""
    axis = 0 if time_major else 1
    limits.check("loop_iterations", x.shape[axis], f"a sequence of {x.shape[axis]:,} steps")
    work.spend(x.shape[axis] * 50 * work.NUMPY_CALL)
    outputs = np.empty(reserve((*x.shape[:2], states[0].shape[1])))
    for time in range(x.shape[axis])[:: -1 if backward else 1]:
        at = (slice(None),) * axis + (time,)
        states = step(x.data[at], auxiliary.data[at] if auxiliary else None, states)
        outputs[at] = states[0]
    return [outputs, *states]


def linked_inputs(x: Value, auxiliary: Value | None, weights: Sequence[Value | None]) -> tuple[Value, Value | None]:
    """The backward cell's input, and the auxiliary input of both cells, given each cell's auxiliary weights.

    Without such weights, an auxiliary input takes the place of the backward cell's input.
    """
    require(all(weights) or not any(weights), "only one direction has auxiliary weights, expected both or neither")
    if auxiliary is None:
        require(not any(weights), "there are auxiliary weights, but no auxiliary input")
        return x, None
    require_shape("auxiliary input", auxiliary, *x.shape[:2], auxiliary.shape[2])
    return (x, auxiliary) if all(weights) else (auxiliary, None)


def both_directions(forward: list[Array], backward: list[Array], merge: bool, outs: Sequence[Tensor]) -> list[Array]:
    """The outputs of a bidirectional operator, of which the states are optional."""
    sequences = [np.concatenate([forward[0], backward[0]], axis=2)] if merge else [forward[0], backward[0]]
    results = [*sequences, *forward[1:], *backward[1:]]
    expected = f"expected {len(sequences)} or {len(results)} when outputs are {'merged' if merge else 'not merged'}"
    require(len(outs) in (len(sequences), len(results)), f"has {len(outs)} outputs, {expected}")
    return results
