"""Seeded corruption of an NNAPI test's operands."""

import math
from dataclasses import replace

import numpy as np

from nnspec.model.dtypes import NnapiType
from nnspec.model.graph import Quantization

INTEGERS = [-(2**31), -5, -2, -1, 0, 0, 1, 1, 2, 3, 4, 7, 33, 300, 70_000, 2**31 - 1]
REALS = [math.nan, math.inf, -math.inf, 0.0, -1.0, 1e-30, 1e-7, 0.5, 3.0, 6e4, 3e38]
SCALES = [0.0, -1.0, math.nan, math.inf, 1e-45, 1e-30, 1e-9, 1e-4, 1 / 128, 0.125, 9.0, 1e9, 3e38]


def mutated(test, random):
    for _ in range(random.choice([1, 1, 1, 2, 3])):
        test = _with_other_operands(test, random) if random.random() < 0.1 else _with_other_tensor(test, random)
    return test


def _with_other_operands(test, random):
    operations = list(test.graph.operations)
    at, side = random.randrange(len(operations)), random.choice(["inputs", "inputs", "outputs"])
    tensors = list(getattr(operations[at], side))
    start = random.randint(0, len(tensors))
    tensors[start : start + random.randint(0, 2)] = random.choices(test.graph.tensors, k=random.randint(0, 1))
    operations[at] = replace(operations[at], **{side: tuple(tensors)})
    return replace(test, graph=replace(test.graph, operations=tuple(operations)))


def _with_other_tensor(test, random):
    graph = test.graph
    old = random.choice(graph.tensors)
    inputs = dict(zip(graph.inputs, test.inputs, strict=True))
    change = random.choice([_values, _values, _values, _shape, _shape, _type, _quantization, _omission])
    new, values = change(old, inputs.get(old, old.data), random)
    new = replace(new, data=None if old.data is None else values)
    swaps = {old: new}
    if random.random() < 0.7:  # so that a declared shape does not catch the fault first
        results = (tensor for operation in graph.operations for tensor in operation.outputs)
        swaps |= {tensor: replace(swaps.get(tensor, tensor), shape=()) for tensor in results}

    def swapped(tensors):
        return tuple(swaps.get(tensor, tensor) for tensor in tensors)

    operations = [
        replace(each, inputs=swapped(each.inputs), outputs=swapped(each.outputs)) for each in graph.operations
    ]
    graph = replace(
        graph, inputs=swapped(graph.inputs), outputs=swapped(graph.outputs), operations=tuple(operations), declared=()
    )
    given = tuple(values if tensor is old else inputs[tensor] for tensor in test.graph.inputs)
    return replace(test, graph=graph, inputs=given)


def _values(tensor, values, random):
    if values is None or not values.size:
        return tensor, values
    values = values.astype(np.float64).ravel()
    low, high = (-math.inf, math.inf) if tensor.dtype.is_float else tensor.dtype.range
    number = random.choice(REALS) if tensor.dtype.is_float else min(max(random.choice(INTEGERS), low), high)
    values[random.choice([random.randrange(values.size), slice(None)])] = number
    return tensor, values


def _shape(tensor, values, random):
    shape = list(tensor.shape)
    start = random.randint(0, len(shape))
    shape[start : start + random.randint(0, 2)] = random.choices([0, 1, 1, 2, 3, 4], k=random.randint(0, 2))
    return replace(tensor, shape=tuple(shape)), None if values is None else np.resize(values, math.prod(shape))


def _type(tensor, values, random):
    return replace(tensor, dtype=random.choice(list(NnapiType))), values


def _quantization(tensor, values, random):
    old = tensor.quantization
    choices = [
        replace(old, scale=random.choice(SCALES)),
        replace(old, scale=random.choice(SCALES)),
        replace(old, zero_point=random.choice(INTEGERS)),
        replace(old, channel_scales=(random.choice(SCALES),) * len(old.channel_scales)),
        Quantization(channel_scales=(0.5,) * random.randint(0, 3), channel_axis=random.randint(-1, 4)),
    ]
    return replace(tensor, quantization=random.choice(choices)), values


def _omission(tensor, values, random):
    return replace(
        tensor, nnapi=tensor.nnapi._replace(omitted=not tensor.omitted)
    ), values if random.random() < 0.5 else None
