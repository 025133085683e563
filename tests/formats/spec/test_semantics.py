"""The evaluator against CPython."""

import random
import textwrap
from pathlib import Path

import pytest

from nnspec.model.errors import Error
from tests.support import specs

SCRIPTS = (Path(__file__).parent / "fixtures/scripts.txt").read_text("utf-8").split("\n---\n")


def outcome(run, failure):
    try:
        return repr(run()["r"])
    except failure:
        return "an error"


def by_cpython(script):
    scope = {}
    exec(script, scope)
    return scope


@pytest.mark.parametrize("script", SCRIPTS, ids=range(len(SCRIPTS)))
def test_script_gives_what_cpython_gives(script):
    assert specs.variables(f"{script}\nr = repr(r)")["r"] == repr(by_cpython(script)["r"])


@pytest.mark.parametrize("odd", ["7", "-7", "-200", "256", "-0", "+7", "07", "1e2", "", "1 2", "1-2", "7.", "9" * 30])
def test_a_long_list_of_bytes_with_one_odd_item_gives_what_cpython_gives(odd):
    script = f"r = [{'100, ' * 600}{odd}, 0, 1]"
    assert outcome(lambda: specs.variables(script), Error) == outcome(lambda: by_cpython(script), Exception)


INFIX = ["+", "-", "*", "/", "//", "%", "&", "|", "^", "<", "<=", "==", "!=", ">", "and", "or", "in", "not in", ">>"]


def random_expression(rng, depth):
    if depth == 0:
        return rng.choice(["a", "b", "x", "x", "0", "1", "2", "3", "7", "0.5", "True"])

    def part():
        return random_expression(rng, rng.randrange(depth))

    forms = [
        *[lambda: f"{part()} {rng.choice(INFIX)} {part()} {rng.choice(INFIX[:6])} {part()}"] * 4,
        lambda: f"{rng.choice(['-', '+', '~', 'not '])}{part()}",
        lambda: f"({part()})",
        lambda: f"({part()} ** {rng.choice(['2', '-1', '-b', '1 ** 2'])})",
        lambda: f"{part()} if {part()} else {part()}",
        lambda: f"[{part()}, {part()}][{part()}]",
        lambda: f"sum([{part()} for x in range(-3, {rng.choice([2, 20])})])",
        lambda: f"(lambda a, b={part()}: {part()})({part()})",
        lambda: f"max({part()}, {part()})",
    ]
    return rng.choice(forms)()


def random_block(rng, depth, in_loop=False):
    def statement():
        target, value = rng.choice("abx"), random_expression(rng, 1)
        simple = [f"{target} = {value}", f"{target} {rng.choice('+-%')}= {value}", f"r.append({value})"]
        if depth == 0 or rng.random() < 0.5:
            return rng.choice(simple * 2 + ["break", "continue"] * in_loop)
        head = rng.choice([f"if {value}:", f"for {target} in range(3):", f"def f({target}):"])
        body = random_block(rng, depth - 1, head.startswith("for") or (in_loop and head.startswith("if")))
        if head.startswith("def"):
            return f"{head}\n{textwrap.indent(body, ' ')}\n return {value}\nr.append(f(2))"
        otherwise = textwrap.indent(random_block(rng, depth - 1, in_loop), "   ")
        return f"{head}\n{textwrap.indent(body, '  ')}\nelse:\n{otherwise}"

    return "\n".join(statement() for _ in range(rng.randint(1, 3)))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "generate",
    [lambda rng: f"r = {random_expression(rng, 3)}", lambda rng: f"r = []\n{random_block(rng, 3)}\nr += a, b, x"],
)
def test_random_programs_give_what_cpython_gives(generate):
    rng, results = random.Random(0), set()
    for _ in range(500):
        script = f"a, b, x = 5, -2, 1.5\n{generate(rng)}\n"
        expected = outcome(lambda: by_cpython(script), Exception)  # noqa: B023
        assert outcome(lambda: specs.variables(script), Error) == expected, script  # noqa: B023
        results.add(expected)
    assert len(results) > 50
