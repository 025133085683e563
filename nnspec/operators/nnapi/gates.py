"""The operands of an LSTM cell, float or quantized, and the rules on which of them go together."""

from typing import NamedTuple

from nnspec.model.errors import InvalidError, require
from nnspec.model.graph import Value
from nnspec.operators.nnapi.operands import Group, Slot, rank
from nnspec.operators.nnapi.shapes import require_shape
from nnspec.operators.nnapi.types import TypeRule, same


class Gates(NamedTuple):
    """One operand for each gate. A cell that couples its input gate to its forget gate has none for `input`."""

    input: Value | None = None
    forget: Value | None = None
    cell: Value | None = None
    output: Value | None = None

    def check(self, role: str, coupled: bool, shape: tuple[int, ...], has_cell: bool = True) -> None:
        """Either every gate that the cell has is given, or none is."""
        for gate, value in zip(self._fields, self, strict=True):
            unused = (gate == "input" and coupled) or (gate == "cell" and not has_cell)
            if value and unused:
                raise InvalidError(f'the {gate} gate has {role} "{value.name}", but no input weights')
            require(value or unused or not any(self), f"the {gate} gate has no {role}, although other gates have")
            require_shape(f"the {gate} gate's {role}", value, *shape)


NO_GATES = Gates()


class LstmWeights(NamedTuple):
    input: Gates
    recurrent: Gates
    peephole: Gates
    bias: Gates
    projection: Value | None
    projection_bias: Value | None

    @property
    def coupled(self) -> bool:
        return self.input.input is None

    @property
    def terms(self) -> int:
        """The products behind one unit's gates."""
        return sum(matrix.shape[1] for matrix in (*self.input, *self.recurrent) if matrix)

    def check(self, batch: int, depth: int, state: "LstmState", norms: Gates) -> None:
        units, outputs = state.cell.shape[1], state.output.shape[1]
        require_shape("output state", state.output, batch, outputs if self.projection else units)
        require_shape("cell state", state.cell, batch, units)
        self.input.check("input weights", self.coupled, (units, depth))
        self.recurrent.check("recurrent weights", self.coupled, (units, outputs))
        self.peephole.check("peephole weights", self.coupled, (units,), has_cell=False)
        self.bias.check("bias", self.coupled, (units,))
        norms.check("normalization weights", self.coupled, (units,))
        require_shape("projection weights", self.projection, outputs, units)
        require_shape("projection bias", self.projection_bias, outputs)
        require(self.projection or not self.projection_bias, "there is a projection bias, but no projection weights")


class LstmState(NamedTuple):
    output: Value
    cell: Value


def gates(dimensions: int, types: TypeRule = same, required: tuple[str, ...] = ()) -> Group:
    slots = {gate: Slot(types, rank(dimensions), optional=gate not in required) for gate in Gates._fields}
    return Group(Gates, **slots)


def lstm_weights(matrices: TypeRule = same, peepholes: TypeRule = same, biases: TypeRule = same) -> Group:
    required, peephole = ("forget", "cell", "output"), Slot(peepholes, rank(1), optional=True)
    return Group(
        LstmWeights,
        input=gates(2, matrices, required),
        recurrent=gates(2, matrices, required),
        peephole=Group(Gates, input=peephole, forget=peephole, output=peephole),
        bias=gates(1, biases, required),
        projection=Slot(matrices, rank(2), optional=True),
        projection_bias=Slot(biases, rank(1), optional=True),
    )


def lstm_state(cell: TypeRule = same) -> Group:
    return Group(LstmState, output=Slot(ranks=rank(2)), cell=Slot(cell, rank(2)))
