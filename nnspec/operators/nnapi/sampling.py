"""Operators whose results come from hashes and random numbers."""

from enum import IntEnum
from typing import Annotated

import numpy as np

from nnspec.model import limits, work
from nnspec.model.dtypes import Array
from nnspec.model.errors import require
from nnspec.model.graph import Value
from nnspec.operators.nnapi.declaration import operator
from nnspec.operators.nnapi.operands import UNSCALED_INDICES, Count, Integers, Matrix, Slot, choice, rank
from nnspec.operators.nnapi.shapes import require_length, require_shape, reserve
from nnspec.operators.nnapi.types import FLOAT, INT32, UINT8, only
from nnspec.operators.registry import Runtime


class Projection(IntEnum):
    SPARSE_DEPRECATED = 1
    DENSE = 2
    SPARSE = 3


@operator("RANDOM_MULTINOMIAL", FLOAT, UNSCALED_INDICES, shape=lambda logits, samples: (logits.shape[0], samples))
def random_multinomial(logits: Matrix, samples: Count, seeds: Integers, *, runtime: Runtime) -> Array:
    """The samples are evenly spread over the distribution and then shuffled, so that few already follow it closely."""
    require_length("seeds", seeds, 2)
    require(np.isfinite(logits.data).any(axis=1).all(), f'logits "{logits.name}" have a row with no finite value')
    shape = reserve((logits.shape[0], samples))
    work.spend(len(logits.data) * 4 * work.NUMPY_CALL)
    random = np.random.default_rng([seed % 2**64 for seed in (runtime.seed, *seeds)])
    draws = random.permuted((np.arange(samples) + random.random(shape)) / samples, axis=1)
    bounds = probabilities(logits.data).cumsum(axis=1)
    return np.array([np.searchsorted(row[:-1] / row[-1], at, "right") for row, at in zip(bounds, draws, strict=True)])


def probabilities(logits: Array) -> Array:
    """A class whose logit is not finite is never drawn."""
    finite = np.where(np.isfinite(logits), logits.astype(np.float64), -np.inf)
    weights = np.exp(finite - finite.max(axis=1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


@operator(
    "LSH_PROJECTION",
    FLOAT,
    UNSCALED_INDICES,
    shape=lambda seeds, projection: (seeds.size if projection is Projection.DENSE else seeds.shape[0],),
    since="V1_0",
)
def lsh_projection(
    seeds: Matrix,
    x: Annotated[Value, Slot(only(FLOAT | INT32 | UINT8))],
    weights: Annotated[Value | None, Slot(ranks=rank(1), optional=True)],
    projection: Annotated[Projection, choice(Projection)],
    *,
    litert: bool,
) -> Array:
    """LiteRT's sparse projection has the code of NNAPI's deprecated one, and any projection may have weights."""
    projection = Projection.SPARSE if litert and projection is not Projection.DENSE else projection
    require(not litert or seeds.dtype.bits == 32, "LiteRT misreads float16 seeds")
    functions, width = seeds.shape
    require(width <= 32, f'seeds "{seeds.name}" give {width} bits for each hash function, expected at most 32')
    require(litert or weights or projection is not Projection.DENSE, "a dense projection needs weights")
    require(litert or not weights or projection is Projection.DENSE, "a sparse projection takes no weights")
    require_shape("weights", weights, x.shape[0])
    limits.check("tensor_elements", seeds.size * x.shape[0], "the number of hashes")
    work.spend(seeds.size * ((8 + x.shape[0]) * work.NUMPY_CALL + x.size * work.ELEMENT))
    factors = np.ones(x.shape[0]) if weights is None else weights.data
    bits = np.array([_sign_bit(seed, x.data, factors) for seed in seeds.data.astype("<f4").flat], np.int64)
    if projection is Projection.DENSE:
        return bits
    signatures = bits.reshape(functions, width) @ (1 << np.arange(width)[::-1])
    if projection is Projection.SPARSE:
        require(functions << width <= 1 << 32, f"{functions} signatures of {width} bits do not fit apart in 32 bits")
        signatures += np.arange(functions) << width
    return np.asarray(signatures.astype(np.uint32).view(np.int32))


def _sign_bit(seed: np.float32, rows: Array, factors: Array) -> bool:
    from farmhash import Fingerprint64

    hashes = np.array([Fingerprint64(seed.tobytes() + row.tobytes()) for row in rows], np.uint64).view(np.int64)
    return bool(np.cumsum(hashes.astype(np.float64) * factors)[-1] > 0)  # cumsum adds in order
