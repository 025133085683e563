import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nnspec.kernels.fixed_functions import Fixed, inverse_sqrt


@pytest.fixture(scope="module")
def gemmlowp(program, tmp_path_factory):
    source, binary = (
        Path(__file__).with_name("gemmlowp_functions.cpp"),
        tmp_path_factory.mktemp("gemmlowp") / "functions",
    )
    built = subprocess.run([program("g++"), source, "-o", binary], capture_output=True, text=True)
    if "fixedpoint.h: No such file" in built.stderr and not os.environ.get("CI"):
        pytest.skip("gemmlowp's headers are not installed")
    assert built.returncode == 0, built.stderr

    def call(name, values):
        raw = subprocess.run([binary, name], input=values.astype(np.int32).tobytes(), capture_output=True, check=True)
        return np.frombuffer(raw.stdout, np.int32)

    return call


@pytest.mark.parametrize(
    "name",
    ["exp 32 5", "logistic 32 4", "tanh 32 4", "logistic 16 3", *(f"tanh 16 {bits}" for bits in (0, 3, 4, 5, 6))],
)
def test_is_gemmlowps_to_the_bit(gemmlowp, name):
    function, bits, integer_bits = name.split()
    values = np.arange(-(2**15), 2**15)
    if bits == "32":
        values = np.concatenate([values, values << 16, np.random.default_rng(0).integers(-(2**31), 2**31, 50_000)])
    values = values[values <= 0] if function == "exp" else values
    assert_array_equal(getattr(Fixed(int(bits)), function)(values, int(integer_bits)), gemmlowp(name, values))


def test_inverse_sqrt_is_close_over_the_whole_range():
    values = np.unique(np.geomspace(1, 2**31 - 1, 5000).astype(np.int64))
    assert_allclose(inverse_sqrt(values).scale, values**-0.5, rtol=1e-5)
