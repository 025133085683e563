"""Fuzz the spec reader and the writers behind it. The only outcomes allowed are tests or an `nnspec.Error`.

pip install atheris
mkdir corpus && python -m tests.fuzz.fuzz_spec corpus tests/formats/spec/fixtures -max_total_time=600
"""

import contextlib
import io
import random
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["nnspec"]):
    from nnspec.formats import files, spec, vts
    from nnspec.formats.spec import writer
    from nnspec.model import limits
    from nnspec.model.errors import Error
    from tests.support import specs

PATH = Path("fuzz.mod.py")
LIMITS = limits.Limits(steps=50_000, value_size=20_000, tests=50, tensor_elements=20_000)
DONORS = [path.read_text() for path in specs.FIXTURES]


def read_and_write(content):
    with limits.applied(LIMITS), contextlib.redirect_stderr(io.StringIO()), contextlib.suppress(Error):
        tests = spec.read(files.decode(content, PATH), PATH)[-2:]
        for render in (vts.render, writer.render):
            "".join(render(tests, PATH.name)).encode()


def mutate(content, max_size, seed):
    """Half of the changes are to whole words, since a change of bytes seldom gets past the parser."""
    if seed % 2 or not content:
        return atheris.Mutate(content, max_size)
    return specs.mutated(content.decode(errors="replace"), random.Random(seed), DONORS).encode()[:max_size]


if __name__ == "__main__":
    atheris.Setup(sys.argv, read_and_write, custom_mutator=mutate)
    atheris.Fuzz()
