import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_strategies

import nnspec
from nnspec.formats import arrays
from nnspec.model.dtypes import TosaType
from nnspec.model.graph import Tensor

MATRIX = Tensor("x", TosaType.INT16, (2, 3))


@given(
    values=numpy_strategies.arrays(np.int16, (2, 3)),
    stored=st.sampled_from(["<i2", ">i2", "<i8", ">f8"]),
    order=st.sampled_from("CF"),
)
def test_any_npy_that_holds_the_values_gives_them(values, stored, order, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "x.npy"
    np.save(path, values.astype(stored, order=order))
    found = arrays.read(path, MATRIX)
    assert found.dtype == np.int16 and np.array_equal(found, values)


@given(cut=st.integers(0, 139), byte=st.integers(0, 255), truncate=st.booleans())
def test_a_damaged_npy_is_read_or_refused(cut, byte, truncate, tmp_path_factory):
    content = arrays.to_npy(np.zeros((2, 3), np.int16), TosaType.INT16)
    path = tmp_path_factory.getbasetemp() / "damaged.npy"
    path.write_bytes(content[:cut] + (b"" if truncate else bytes([byte]) + content[cut + 1 :]))
    try:
        assert arrays.read(path, MATRIX).shape == (2, 3)
    except nnspec.Error as error:
        assert error.location.path == path


def test_pickles_are_never_loaded(tmp_path):
    np.save(tmp_path / "x.npy", np.array([{}] * 6), allow_pickle=True)
    with pytest.raises(nnspec.InvalidError, match="pickled"):
        arrays.read(tmp_path / "x.npy", MATRIX)


def test_a_header_that_claims_too_much_is_refused_before_memory_is_taken(tmp_path):
    with (tmp_path / "x.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<i2", "fortran_order": False, "shape": (10**12,)})
    with pytest.raises(nnspec.LimitError, match="tensor-elements"):
        arrays.read(tmp_path / "x.npy", MATRIX)


def test_a_transposed_shape_is_refused(tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((3, 2), np.int16))
    with pytest.raises(nnspec.InvalidError, match=r"x\.npy: .*\[3, 2\], expected \[2, 3\]"):
        arrays.read(tmp_path / "x.npy", MATRIX)


def test_decimal_text_is_rounded_but_an_npy_is_not(tmp_path):
    tensor = Tensor("x", TosaType.FP32, (2,))
    (tmp_path / "x.json").write_text("[0.1, NaN]")
    np.testing.assert_array_equal(arrays.read(tmp_path / "x.json", tensor, exactly=True), np.float32([0.1, np.nan]))
    np.save(tmp_path / "x.npy", [np.nan, 0.1])
    with pytest.raises(nnspec.InvalidError, match=r"cannot hold 0\.1 exactly"):
        arrays.read(tmp_path / "x.npy", tensor, exactly=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[1, 2,\n 3 4]", r"x\.json5:2:4: .*did not expect '4'"),
        ("", "x.json5"),
        ("[[1, 2, 3], [4, 5]]", "rows of one length"),
        ("['1', 2, 3, 4, 5, 6]", "array of numbers"),
        ("[1, 2, 3, 4, 5, 40000]", "40000 at position 5"),
        ("[" * 100_000, "nesting"),
    ],
    ids=range(6),
)
def test_bad_text_names_its_cause(text, message, tmp_path):
    (tmp_path / "x.json5").write_text(text)
    with pytest.raises(nnspec.InvalidError, match=message):
        arrays.read(tmp_path / "x.json5", MATRIX)


def test_bfloat16_is_stored_as_its_bits(tmp_path):
    (tmp_path / "x.npy").write_bytes(arrays.to_npy(np.array([1, -2], ml_dtypes.bfloat16), TosaType.BF16))
    assert np.load(tmp_path / "x.npy").view(np.uint16).tolist() == [0x3F80, 0xC000]
