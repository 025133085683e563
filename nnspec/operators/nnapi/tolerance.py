"""When NNAPI's test harness accepts a result."""

import numpy as np

from nnspec.model.dtypes import Array, NnapiType
from nnspec.model.errors import require
from nnspec.model.testcase import TestCase, Tolerance
from nnspec.operators.nnapi.sampling import probabilities

_SINGLE = Tolerance(absolute=1e-5, relative=5 * 2.0**-23)
_HALF = Tolerance(absolute=5 * 2.0**-10, relative=5 * 2.0**-10)


def float_tolerance(test: TestCase) -> Tolerance:
    """That of float16 for a relaxed model, or one with a float16 tensor anywhere."""
    dtypes = (tensor.dtype for graph in test.graph.walk() for tensor in graph.tensors)
    return _HALF if test.graph.relaxed or NnapiType.TENSOR_FLOAT16 in dtypes else _SINGLE


def acceptable(test: TestCase, index: int, actual: Array, expected: Array) -> Array:
    """For each element of output `index`, whether it is near enough. Integers may be one off."""
    dtype = test.graph.outputs[index].dtype
    absolute, relative = float_tolerance(test) if dtype.is_float else (int(dtype.is_integer), 0)
    return np.isclose(actual.astype(np.float64), expected.astype(np.float64), relative, absolute, equal_nan=True)


def distribution_problem(test: TestCase, actual: Array) -> str | None:
    """Why samples do not follow the distribution that the test's RANDOM_MULTINOMIAL was given, if they do not."""
    graph = test.graph
    operators = [operation.operator for operation in graph.operations]
    require(operators == ["RANDOM_MULTINOMIAL"], "only a lone RANDOM_MULTINOMIAL can be checked as a distribution")
    source = graph.operations[0].inputs[0]
    written = dict(zip(graph.inputs, test.inputs, strict=True)).get(source, source.data)
    if written is None:
        return f'"{source.name}" has no values to give the distribution'
    for batch, (shares, samples) in enumerate(zip(probabilities(source.fit(written)), actual, strict=True)):
        if samples.min() < 0 or samples.max() >= len(shares):
            return f"batch {batch} holds a class outside 0 to {len(shares) - 1}"
        found = np.bincount(samples, minlength=len(shares)) / len(samples)
        worst = int(np.argmax(np.abs(found - shares)))
        if abs(found[worst] - shares[worst]) > test.distribution_tolerance:
            expected = f"expected {shares[worst]:.4f} within {test.distribution_tolerance:g}"
            return f"class {worst} has a share of {found[worst]:.4f} in batch {batch}, {expected}"
    return None
