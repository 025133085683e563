"""Fuzz the reader of models, through to execution: python -m tests.fuzz.fuzz_tflite -max_total_time=600"""

import random
import sys
from contextlib import suppress

import atheris

if __name__ == "__main__":
    with atheris.instrument_imports(include=["nnspec"]):
        import nnspec.formats.tflite
        from nnspec.model import errors, limits
    from tests.support import litert, litert_cases

    MODELS = [litert_cases.built(*case, 0)[0] for case in litert_cases.CASES]

    def mutate(data, most, seed):
        chance = random.Random(seed)
        return litert.damaged(data if len(data) > 64 and chance.random() < 0.9 else chance.choice(MODELS), chance)[
            :most
        ]

    def read_and_run(data):
        with suppress(errors.Error), limits.applied(limits.Limits(tensor_elements=1 << 16)):
            for test in nnspec.loads(data, "model.tflite"):
                nnspec.run(test)

    atheris.Setup([*sys.argv, "-max_len=16384"], read_and_run, custom_mutator=mutate)
    atheris.Fuzz()
