"""Fuzz the reader of MLIR, through to execution: python -m tests.fuzz.fuzz_mlir -max_total_time=600"""

import random
import sys
from contextlib import suppress

import atheris

if __name__ == "__main__":
    with atheris.instrument_imports(include=["nnspec"]):
        import nnspec.formats.mlir.reader
        from nnspec.formats.mlir import writer
    from tests.formats.test_mlir import MODULE
    from tests.support import specs
    from tests.support import tosa_graphs as g

    MODULES = [MODULE, *("".join(writer.render(g.case(each))) for name in g.EXAMPLES for each in g.examples(name)[:2])]

    def mutate(data, most, seed):
        chance = random.Random(seed)
        text = data.decode(errors="ignore") if len(data) > 64 and chance.random() < 0.8 else chance.choice(MODULES)
        return specs.mutated(text, chance, MODULES).encode()[:most]

    def read_and_run(data):
        with suppress(nnspec.Error), nnspec.limited(nnspec.Limits(tensor_elements=1 << 16)):
            for test in nnspec.loads(data, "model.mlir"):
                nnspec.run(test)

    atheris.Setup([*sys.argv, "-max_len=16384"], read_and_run, custom_mutator=mutate)
    atheris.Fuzz()
