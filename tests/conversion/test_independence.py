"""A test gives the same bytes and the same outcome alone and in company, under every option."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import nnspec
from nnspec.model.choices import CHOICES
from tests.support import command

SPEC = """
x, y = Input("x", ("TENSOR_FLOAT32", [1, 2, 2, 1])), Output("y", ("TENSOR_FLOAT32", [1, 2, 2, 1]))
w, b = Parameter("w", ("TENSOR_FLOAT32", [1, 1, 1, 1]), [0.75]), Parameter("b", ("TENSOR_FLOAT32", [1]), [0.5])
operands = %s
model = Model().Operation(*operands).To(y)
types = {x: ("TENSOR_QUANT8_ASYMM", 0.25, 128), y: ("TENSOR_QUANT8_ASYMM", 1 / 128, 128)}
if operands[0] == "CONV_2D":
    types.update({w: ("TENSOR_QUANT8_ASYMM", 0.25, 0), b: ("TENSOR_INT32", 0.0625, 0)})
quant8 = DataTypeConverter().Identify(types)
Example({x: [-1, 0.25, 0.5, 3]%s}).AddVariations("relaxed", quant8)
"""
OPTIONS = {
    "tosa_version": CHOICES["tosa_version"],
    "rounding": CHOICES["rounding"],
    "arithmetic": (None, "nnapi", "litert"),
    "recompute": (False, True),
    "calibrate": (False, True),
    "seed": (0, 5),
    "profile": (None, "int", "int,fp"),
    "extensions": (None, "none"),
    "level": (None, "8k"),
}


def converted(tests, to, folder, options):
    outcomes = nnspec.convert(tests, to, folder, skip_unsupported=True, **options)
    return [(each.name, each.status, each.reason, each.notes) for each in outcomes]


@pytest.mark.parametrize("to", ["tosa", "mlir", "tflite"])
@settings(max_examples=12)
@example(operation='"TANH", x', expected=", y: [0] * 4", options={"arithmetic": "litert"})
@given(
    operation=st.sampled_from(['"TANH", x', '"CONV_2D", x, w, b, 1, 1, 1, 0']),
    expected=st.sampled_from(["", ", y: [0] * 4"]),
    options=st.fixed_dictionaries({name: st.sampled_from(values) for name, values in OPTIONS.items()}),
)
def test_alone_and_in_company(to, operation, expected, options, tmp_path_factory):
    text, together, apart = SPEC % (operation, expected), *(tmp_path_factory.mktemp("out") for _ in range(2))
    if to == "mlir":
        options = options | {"tosa_version": "1.0"}
    outcomes = converted(nnspec.loads(text), to, together, options)
    alone = [converted(nnspec.loads(text)[number], to, apart, options)[0] for number in range(len(outcomes))]
    assert alone == outcomes and any("relaxed" in name for name, *_ in outcomes)
    assert command.tree(apart) == command.tree(together)
