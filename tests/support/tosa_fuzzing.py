"""What the TOSA fuzzers and the mutation tests share: the files they start from, and what they do with one."""

import random
import re
import sys
import tempfile
import warnings
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path

from nnspec.formats import tosa
from nnspec.formats.mlir import writer
from nnspec.model import limits
from nnspec.model.errors import Error, UnsupportedError
from nnspec.runtime.seeding import with_seeded_inputs
from tests.support import tosa_files, tosa_graphs
from tests.support.arm import folder_files

VERSIONS = ("1.0", "0.80", "0.60")
_SMALL = limits.Limits(tensor_elements=1 << 12, loop_iterations=20)
_VALUE = re.compile(rb'(?P<name>"[A-Z_0-9]+")|(?P<text>"[^"\n]*")(?!:)|(?P<list>\[[-\d, ]*\])|(?P<number>-?\b\d+\b)')
_EXTREMES = b'-1 0 90 65536 2147483647 -2147483648 [] [0] [-1] [2147483647,0] "CUSTOM" "VARIABLE" "UINT16" "UNKNOWN" ""'


@cache
def seeds(name):
    """The file `name` of a test of each operator, in each version that can hold it, and the old fixtures."""
    fixtures = tosa_files.FIXTURES.items()
    if name == "test.json":
        contents = [path.read_bytes() for _, path in fixtures] * 10
    else:
        contents = [tosa_files.flatc_binary(path, plain_floats="draft" in stem) for stem, path in fixtures] * 10
    tests = [tosa_graphs.case(*tosa_graphs.accumulating())]
    tests += [tosa_graphs.case(tosa_graphs.examples(each)[at]) for each in tosa_graphs.EXAMPLES for at in (0, -1)]
    for test in tests:
        for version in VERSIONS:
            with suppress(UnsupportedError):
                contents.append(tosa_files.written(test, name, version))
    return contents


@cache
def _donors():
    donors = defaultdict(set)
    for match in _VALUE.finditer(b" ".join([_EXTREMES, *seeds("test.json")])):
        donors[match.lastgroup].add(match[0])
    return {kind: sorted(value for value in values if len(value) < 40) for kind, values in donors.items()}


def mutated_text(content, chance):
    """One value, in one place or in all, becomes another of its kind. Changed bytes seldom get past the parser."""
    if not (values := list(_VALUE.finditer(content))):
        return content
    old = chance.choice(values)
    new = chance.choice(_donors()[old.lastgroup])
    return (
        content.replace(old[0], new) if chance.random() < 0.25 else content[: old.start()] + new + content[old.end() :]
    )


def mutated_binary(content, chance):
    at = chance.randrange(len(content))
    return content[:at] + bytes([chance.choice([0, 1, 2, 4, 255, chance.randrange(80)])]) + content[at + 1 :]


def exercise(content):
    """Read, run and write a graph, and say whether it ran. Anything but a result or an `Error` is a finding."""
    with suppress(Error), limits.applied(_SMALL), warnings.catch_warnings(action="ignore"):
        test = tosa_graphs.answered(with_seeded_inputs(tosa.read_graph(content, Path("fuzzed")), 0))
        for version in VERSIONS:
            with suppress(UnsupportedError):
                folder_files(test, version)
        return bool(list(writer.render(test)))
    return False


def fuzz(atheris, name, mutated):
    """Run atheris with the command line's flags. Half of the changes are its own."""

    def mutate(content, max_size, seed):
        if seed % 2 or not content:
            return atheris.Mutate(content, max_size)
        return mutated(content, random.Random(seed))[:max_size]

    with tempfile.TemporaryDirectory() as corpus:
        for number, content in enumerate(seeds(name)):
            Path(corpus, str(number)).write_bytes(content)
        atheris.Setup([*sys.argv, corpus], exercise, custom_mutator=mutate)
        atheris.Fuzz()
