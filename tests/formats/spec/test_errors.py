"""A bad spec gets one message, with its place and its cause."""

import random

import pytest

from nnspec.formats import vts
from nnspec.model import limits
from nnspec.model.errors import Error, InvalidError
from tests.support import specs

X = 'x = Input("x", ("TENSOR_QUANT8_ASYMM", [2], 0.5, 0)); y = Output("y", ("TENSOR_QUANT8_ASYMM", [2], 0.5, 0))\n'
MODEL = X + 'model = Model().Operation("RELU", x).To(y)\n'


def error_of(text):
    with pytest.raises(InvalidError) as caught:
        specs.read(text)
    return caught.value


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ("a = f(1 2)", (1, 9), "is a comma"),
        ("a = (1,\nb = 2", (2, 3), 'expected ")"'),
        ("a = [1,\n2", (1, 5), "never closed"),
        ("a = 'b", (1, 5), "never closed"),
        ("a = 1 +\n", (1, 8), "expected an expression"),
        ("a = 007", (1, 5), "not a valid number"),
        ("a = [1, 007]", (1, 9), "not a valid number"),
        ("a = \u201cb\u201d", (1, 5), "left double quotation mark"),
        ("a =\u00a01", (1, 4), "no-break space"),
        ("a = '\\x1'", (1, 5), "escape"),
        ("a = f'{a'", (1, 5), "f-string"),
        ("a = 1\n b = 2", (2, 2), "indented"),
        ("if 1:\n\ta = 1\n        b = 2", (3, 9), "tabs and spaces"),
        ("if 1:\na = 1", (2, 1), "expected indentation"),
        ("break", (1, 1), "outside a loop"),
        ("f() = 1", (1, 1), "can be assigned"),
        ("a = [1][2]", (1, 6), "IndexError"),
        ("a = 1 + 2 / 0", (1, 11), "division by zero"),
        ("a = [1 / x for x in range(-20, 20)]", (1, 8), "division by zero"),
        ("assert 1 > 2, 'why'", (1, 8), "assertion failed: why"),
        ("def f(size): pass\nf(sise=1)", (2, 1), 'did you mean "size"'),
        ("Modle()", (1, 1), 'did you mean "Model"'),
        ("Model().Opration()", (1, 9), 'did you mean "Operation"'),
        ("12 a = 1\n13 b = 2\n\nIndexed today", (1, 1), "line numbers"),
        ("     1\t# comment\n     2\ta = 1", (1, 1), "line numbers"),
        ("# nothing", (0, 0), "no model"),
        ('Input("x", ("TENSOR_FLOAT", [1]))', (1, 1), 'did you mean "TENSOR_FLOAT'),
        ('Input("x", ("TENSOR_FLOAT32", [-1]))', (1, 1), "dimension"),
        ('Input("x", ("TENSOR_FLOAT32", [1.5]))', (1, 1), "dimension"),
        ('Input("x", "TENSOR_FLOAT32", "{1 2}")', (1, 1), "expected a shape"),
        ('Input("x", "TENSOR_FLOAT32", "{1}", [1.0])', (1, 1), "takes no values"),
        ('Int32Scalar("n", 1.5)', (1, 1), "not an integer"),
        (X + 'Model().Operation("A();", x)', (2, 9), "not the name of an operation"),
        (X + 'Model().Operation("ADD", x, [1, 2.0])', (2, 9), "list of ints or of floats"),
        (X + 'Model().Operation("ADD", x, y).To(y)', (2, 9), "its own output"),
        (X + 'm = Model()\nExample({}, model=m.Operation("IF", m))', (2, 5), "subgraph of itself"),
        (MODEL + "Example({x: [1, 2, 3]})", (3, 1), '"x": 3 values, but shape [2] needs 2'),
        (MODEL + "Example({x: [1, 256]})", (3, 1), "256"),
        (MODEL + "Example({x: [1, 2], y: [1, 2.5]})", (3, 1), "2.5"),
        (MODEL + "Example({x: [1, '2']})", (3, 1), "numbers"),
        (MODEL + "Example({'x': [1, 2]})", (3, 1), "expected an operand"),
        (MODEL + "Example({}).AddVariations('relax')", (3, 13), 'did you mean "relaxed"'),
        (MODEL + "Example({}).AddNchw(x)", (3, 13), 'cannot convert "x"'),
        (MODEL + "Example({}).AddRelu(Int32Scalar('act', 0))", (3, 13), '"act" is not in the model'),
        (MODEL + "model.IdentifyInputs(y)", (3, 1), "are [x], not [y]"),
    ],
)
def test_message_has_the_place_and_the_cause(text, place, cause):
    error = error_of(text)
    assert cause in error.message
    assert (error.location.line, error.location.column) == place


def test_every_undefined_name_is_listed_at_once():
    error = error_of("def f(): return later + lost\nmodel = model.Conv(a, b)\nc = c + math.pi\nlater = 1")
    assert [name for name in ("model", "a", "b", "c", "lost", "later", "math") if f'"{name}"' not in error.message] == [
        "later",
        "math",
    ]


def test_a_name_in_code_that_never_runs_is_no_error():
    assert specs.variables("def f(): return missing\nr = 1")["r"] == 1


def test_an_error_in_a_function_has_the_calls_that_led_there():
    error = error_of("def inner(x):\n  return 1 // x\ndef outer():\n  return inner(0)\n\nouter()")
    assert [place.line for place in (error.location, *error.calls)] == [2, 4, 6]


@pytest.mark.parametrize("path", specs.FIXTURES, ids=lambda path: path.name)
def test_a_damaged_spec_gives_tests_or_an_error(path):
    rng, texts = random.Random(path.name), [each.read_text() for each in specs.FIXTURES]
    outcomes = set()
    with limits.applied(limits.Limits(steps=100_000, tests=200)):
        for _ in range(200):
            try:
                tests = specs.read(specs.mutated(path.read_text(), rng, texts))
                outcomes.add(bool("".join(vts.render(tests[:2], path.name))))
            except Error as error:
                outcomes.add(error.location is not None and "refused")
    assert outcomes == {True, "refused"}
