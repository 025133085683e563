"""Convolution, pooling and matrix products, against loops over Python's integers."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nnspec.kernels import convolution
from nnspec.kernels.convolution import Filter, convolve, convolve_transposed, transposed_shape
from nnspec.kernels.matmul import Weights, matmul
from nnspec.kernels.pooling import window_counts, window_maxima, window_sums
from nnspec.kernels.window import Window, tiles
from nnspec.model.errors import LimitError


def values(random, shape, dtype):
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def random_window(random, rank):
    size, stride, dilation = (tuple(random.integers(1, top, rank).tolist()) for top in (4, 3, 3))
    return Window(size, stride, dilation, tuple(tuple(random.integers(0, taps, 2).tolist()) for taps in size))


def covered(window, position, spatial):
    """Each tap that lies inside the image, and the cell under it."""
    for tap in np.ndindex(window.size):
        cell = (
            np.multiply(position, window.stride) + np.multiply(tap, window.dilation) - [pad for pad, _ in window.pads]
        )
        if ((cell >= 0) & (cell < spatial)).all():
            yield tap, tuple(cell)


@pytest.mark.parametrize("seed", range(36))
def test_convolve(seed, monkeypatch):
    random, rank = np.random.default_rng(seed), seed % 3 + 1
    monkeypatch.setattr(convolution, "_MATRIX_TILE", 60)
    monkeypatch.setattr(convolution, "_CHANNEL_TILE", 60)
    groups, depth, columns = [(1, 3, 2), (3, 1, 1), (2, 1, 2), (2, 2, 3)][seed % 4]
    window, spatial = random_window(random, rank), (5,) * rank
    x = values(random, (2, *spatial, groups * depth), random.choice([np.int8, np.int16]))
    weights = values(random, (groups * columns, *window.size, depth), np.int8)
    expected = np.zeros((2, *window.output_shape(spatial), groups, columns), np.int64)
    for position in np.ndindex(expected.shape[1:-2]):
        for tap, cell in covered(window, position, spatial):
            inputs = x[:, *cell].astype(np.int64).reshape(2, groups, 1, depth) - 7
            expected[:, *position] += (inputs * (weights[:, *tap].astype(int).reshape(groups, columns, depth) + 3)).sum(
                3
            )
    assert_array_equal(convolve(x, Filter(weights, -3, groups), window, 7), expected.reshape(*expected.shape[:-2], -1))


@pytest.mark.parametrize("seed", range(20))
def test_convolve_transposed(seed):
    random = np.random.default_rng(seed)
    size, stride, *_ = random_window(random, 2)
    pads = tuple(map(tuple, random.integers(-1, 3, (2, 2)).tolist()))
    x, weights = values(random, (1, 3, 4, 2), np.int8), values(random, (3, *size, 2), np.int8)
    expected = np.zeros((1, *transposed_shape((3, 4), size, stride, pads), 3), np.int64)
    spread = Window(size, stride, (1, 1), tuple((-before, 0) for before, _ in pads))
    for position in np.ndindex(3, 4):
        for tap, cell in covered(spread, position, expected.shape[1:3]):
            expected[0, *cell] += weights[:, *tap].astype(int) @ (x[0, *position].astype(int) - 5)
    assert_array_equal(convolve_transposed(x, Filter(weights), stride, pads, 5), expected)


UNPADDED = {"pads": ((0, 0), (0, 0))}


@pytest.mark.parametrize("fixed", [{}, UNPADDED, UNPADDED | {"size": (5, 6)}])
@pytest.mark.parametrize("seed", range(10))
def test_pooling(seed, fixed):
    random = np.random.default_rng(seed)
    window, x = random_window(random, 2)._replace(dilation=(1, 1), **fixed), values(random, (1, 5, 6, 2), np.int8)
    sums, counts, maxima = window_sums(x, window), window_counts((5, 6), window), window_maxima(x, window)
    assert sums.shape == maxima.shape == (*counts.shape[:-1], 2)
    for position in np.ndindex(window.output_shape((5, 6))):
        cells = np.array([x[0, *cell] for _, cell in covered(window, position, (5, 6))], int)
        assert counts[0, *position] == len(cells)
        assert_array_equal([sums[0, *position], maxima[0, *position]], [cells.sum(0), cells.max(0)])


@pytest.mark.parametrize(("dtype", "depth"), [(np.uint8, 258), (np.uint8, 259), (np.int16, 999), (np.int32, 1)])
def test_products_stay_exact_at_the_edges_of_the_float_types(dtype, depth):
    most = np.iinfo(dtype).max
    x = np.full((1, depth), most, dtype)
    assert matmul(x, Weights(x.T)).item() == depth * most**2


def test_tiles_cover_a_shape_once():
    for capacity in (0, 1, 3, 7, 20, 1000):
        counts = np.zeros((2, 3, 5), int)
        for tile in tiles(counts.shape, capacity):
            assert counts[tile].size <= max(capacity, 1)
            counts[tile] += 1
        assert (counts == 1).all()


def test_huge_padding_is_refused_before_it_is_made():
    window = Window((1,), (2**40,), (1,), ((2**40, 0),))
    with pytest.raises(LimitError):
        window_sums(np.ones((1, 1, 1)), window)
