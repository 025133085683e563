"""A quotient that overflows, for which LiteRT's result depends on the tensor's length."""

import numpy as np
import pytest

import nnspec
from tests.support.litert import call, model
from tests.support.nnapi import result


@pytest.mark.parametrize("dtype", [np.int8, np.int16])
def test_only_the_least_value_over_minus_one_is_refused(dtype):
    a, b, out = (result(dtype.__name__, shape=[2], name=name) for name in ("a", "b", "out"))
    [test], least = nnspec.loads(model([call("FLOOR_DIV", a, b, out=out)]), "floor_div.tflite"), np.iinfo(dtype).min
    divisors = np.array([-1, 2], dtype)
    assert nnspec.run(test, [np.array([least + 1, least], dtype), divisors])[0].tolist() == [-least - 1, least // 2]
    with pytest.raises(nnspec.Error, match="LiteRT's result is undefined"):
        nnspec.run(test, [np.array([least, 5], dtype), divisors])
