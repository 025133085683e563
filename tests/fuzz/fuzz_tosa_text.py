"""Fuzz the reader of TOSA text, through to execution: python -m tests.fuzz.fuzz_tosa_text -max_total_time=600"""

import atheris

if __name__ == "__main__":
    with atheris.instrument_imports(include=["nnspec"]):
        import nnspec.formats.tosa.text
        import nnspec.formats.tosa.writer  # noqa: F401 - both load late, but must be instrumented now

        from tests.support import tosa_fuzzing

    tosa_fuzzing.fuzz(atheris, "test.json", tosa_fuzzing.mutated_text)
