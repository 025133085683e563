"""Reading specs from text, and running their Python alone."""

import random
import re
import textwrap
from pathlib import Path

from nnspec.formats import spec
from nnspec.formats.spec import evaluator
from nnspec.formats.spec.evaluator.program import Imports, Program
from nnspec.formats.spec.sandbox import builtins
from nnspec.formats.spec.sandbox.meter import Meter
from nnspec.formats.spec.syntax.tree import Script

FIXTURES = sorted((Path(__file__).parents[1] / "formats/spec/fixtures").glob("*.mod.py"))


def read(text, path="t.mod.py"):
    return spec.read(textwrap.dedent(text), Path(path))


def fixture(name):
    path = next(path for path in FIXTURES if path.name == f"{name}.mod.py")
    return read(path.read_text("utf-8"), path.name)


def variables(text):
    """The global variables that a script leaves."""
    script = Script(textwrap.dedent(text), Path("t.mod.py"))
    program = Program(script, builtins.names(), Meter(script), Imports((), {}))
    with evaluator.running(program):
        program.run()
    return program.globals


def mutated(text, rng: random.Random, donors):
    """The text with a few of its words or characters dropped, repeated or replaced."""
    for _ in range(rng.randint(1, 3)):
        at = rng.randint(0, len(text))
        donor = rng.choice(donors)
        start = rng.randrange(len(donor))
        odd = rng.choice(["None", "-1", "0", "[]", "1e400", '""', "{}", "2**70", "0.5", "model", "(1,)", "lambda: 0"])
        words = re.findall(r'"[^"]*"|[\w.]+', text[at:])[1:]
        text = rng.choice(
            [
                text[:at] + text[at + rng.randint(1, 12) :],
                text[:at] + donor[start : start + rng.randint(1, 30)] + text[at:],
                *(text[:at] + text[at:].replace(word, odd, 1) for word in words[:3]),
            ]
        )
    return text
