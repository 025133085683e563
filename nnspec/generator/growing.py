"""Tests of several operations, grown one operation or one block at a time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nnspec.generator.choices import Demand
from nnspec.generator.drawing import Effort, OperationSource
from nnspec.generator.network import Network
from nnspec.generator.platforms import Platform
from nnspec.generator.sketch import main_role, peer_roles
from nnspec.graph import flow
from nnspec.model.dtypes import DType
from nnspec.model.graph import Tensor, Value
from nnspec.model.testcase import TestCase
from nnspec.operators.nnapi import blocks
from nnspec.operators.nnapi.declaration import Declaration
from nnspec.operators.nnapi.operands import Slot
from nnspec.operators.nnapi.types import Types

T = TypeVar("T")

_EFFORT = Effort(shapes=10, numbers=2, enough_spread=0.5)
_FIRST_EFFORT = Effort(shapes=50, numbers=3, enough_spread=0.5)
_LEAST_SPREAD = 0.25
_CALIBRATED = {"margin": 1, "scales": "", "multiplier's exponent": None, "zero points": "ordinary"}
"""The choices that quantize a result as a converter would."""

# How often each thing happens.
_SHORTER, _UNUSED_RESULT, _AN_IMAGE = 0.12, 0.3, 0.7  # of networks
_BLOCK, _BRANCH, _JOIN, _REPEAT = 0.06, 0.12, 0.17, 0.015  # of steps
_USUAL, _AS_A_CONVERTER, _PARTNER, _SAME_TENSOR, _LONG_AXIS = 0.6, 0.7, 0.5, 0.2, 0.08  # of operations


class _Consumer(NamedTuple):
    """An operator, with what tells quickly whether it can read a tensor."""

    declaration: Declaration
    types: Types
    ranks: range
    joins: bool
    """Whether it has several operands of one kind."""
    first_input: Slot
    output: Slot

    @classmethod
    def of(cls, platform: Platform, declaration: Declaration) -> _Consumer:
        slots = platform.signatures(declaration, 3)[0]
        main, peers = main_role(declaration, slots), peer_roles(declaration, slots)
        ranks = range(max(slots[main].ranks[0], 1), min(slots[main].ranks[-1], 5) + 1) if main else range(0)
        [first_input, *_], [output, *_] = slots.values(), platform.output_slots(declaration, 1).values()
        return cls(declaration, platform.types_of(declaration), ranks, len(peers) == 2, first_input, output)


class Grower:
    """Grows networks. Each depends on the seed and on the networks before it."""

    def __init__(
        self, platform: Platform, declarations: Sequence[Declaration], types: Sequence[DType], most: int, seed: int
    ) -> None:
        """`most` is the greatest number of operations. Tensors leave the `types` only on the way to an output."""
        self._platform, self._types, self._most, self._seed = platform, types, most, seed
        self._consumers = {each.name: _Consumer.of(platform, each) for each in declarations}
        self._random = np.random.default_rng([seed, most])
        self._sources: dict[tuple[str, DType], OperationSource] = {}
        self._uses: Counter[tuple[object, ...]] = Counter()
        """How often each pair of producer and consumer, and each block, has been tried: in all, and on each type."""

    def networks(self, dtype: DType) -> Iterator[TestCase]:
        """Valid tests that start from this type, without end if there are any."""
        while True:
            is_shorter = self._happens(_SHORTER)
            length = int(self._random.integers(2, self._most + 1)) if is_shorter else self._most
            network = next(filter(lambda each: each.inputs, (self._grown(dtype, length) for _ in range(20))), None)
            if not network:
                return
            spare = network.unread[:-1]
            unused = [self._one_of(spare)] if spare and self._happens(_UNUSED_RESULT) else []
            network.aims += ["a result that nothing reads"] * len(unused)
            network.aims.append("pairs of producer and consumer")
            if not self._platform.computes_wrongly((test := network.as_test(unused)).graph):
                yield test

    def _grown(self, dtype: DType, length: int) -> Network:
        network = Network(self._platform)
        for _ in range(3 * length):
            if (room := length - len(network.operations)) <= 0:
                break
            source = self._a_source(network) if network.operations else None
            if source and self._happens(_REPEAT):
                network.repeat(self._one_of(network.operations))
            elif self._happens(_BLOCK if source else 3 * _BLOCK):
                self._add_block(network, source, dtype, room)
            else:
                self._add_operation(network, source, dtype, room)
        return network

    def _a_source(self, network: Network) -> Tensor:
        """The tensor to go on from: mostly the latest, and sometimes an earlier one, which starts a branch."""
        tensors = [*network.inputs, *network.computed]
        own = [each for each in tensors if each.dtype in self._types and each.size >= 4] or tensors
        if self._happens(_BRANCH):
            return self._one_of(own)
        latest = [each for each in network.operations[-1].outputs if each in own or self._happens(0.3)]
        return self._one_of(latest) if latest else own[-1]

    def _add_operation(self, network: Network, source: Tensor | None, dtype: DType, room: int) -> None:
        """Add the consumer that this tensor's producer has had least often, for the weight that it has."""
        options = {name: main for name, each in self._consumers.items() if (main := self._main(each, source, dtype))}
        partners = self._partners(network, source) if source else []
        joining = {name: main for name, main in options.items() if self._consumers[name].joins}
        must_join = bool(joining and partners and self._happens(_JOIN))
        options = joining if must_join else options
        if not options:
            return
        producer = flow.producers(network.operations).get(source) if source else None
        weights = {name: blocks.WEIGHTS.get(name, 1) for name in options}
        name = self._least_used(
            (producer and producer.operator, bool(source)), weights, source.dtype if source else dtype
        )
        operands = [source] if source else []
        if source and name in joining and source.dtype is options[name]:
            if self._happens(_SAME_TENSOR) and not must_join:
                operands.append(source)
            elif partners and (must_join or self._happens(_PARTNER)):
                operands.append(self._one_of(partners))
        is_usual = self._happens(_USUAL)
        if self._add(network, name, options[name], operands, {}, is_usual) or len(operands) < 2:
            return
        if room >= 2 and (rescaled := self._rescaled(network, operands[1], operands[0])):
            self._add(network, name, options[name], [operands[0], rescaled], {}, is_usual)
        else:
            self._add(network, name, options[name], operands[:1], {}, is_usual)

    def _main(self, consumer: _Consumer, source: Tensor | None, dtype: DType) -> DType | None:
        """The main type with which an operator can read the tensor, or start a network of `dtype`."""
        if source is None:
            return dtype if dtype in consumer.types else None
        if len(source.shape) not in consumer.ranks:
            return None
        if source.dtype in self._types:
            return source.dtype if source.dtype in consumer.types else None
        if source.dtype in consumer.types:
            return source.dtype if dtype in consumer.output.types(source.dtype) else None
        return dtype if dtype in consumer.types and source.dtype in consumer.first_input.types(dtype) else None

    def _partners(self, network: Network, source: Tensor) -> list[Tensor]:
        """The other tensors that an operation may read beside this one. A loose end is listed more than once."""

        def fits(other: Tensor) -> bool:
            differing = [pair for pair in zip(other.shape[::-1], source.shape[::-1], strict=False) if len({*pair}) > 1]
            can_be_joined = len(differing) <= 1 and len(other.shape) == len(source.shape)
            return other.dtype is source.dtype and (can_be_joined or all(1 in pair for pair in differing))

        others = [each for each in (*network.inputs, *network.computed, *network.unread * 2) if each is not source]
        fitting = list(filter(fits, others))
        return fitting + [each for each in fitting if each.shape == source.shape] * 2

    def _rescaled(self, network: Network, tensor: Tensor, like: Tensor) -> Tensor | None:
        """The tensor in the quantization of another, for an operator that needs its operands to share one."""
        consumer = self._consumers.get(blocks.RESCALE)
        if not consumer or tensor.dtype not in consumer.types or tensor.quantization == like.quantization:
            return None
        return self._add(network, blocks.RESCALE, tensor.dtype, [tensor], _quantized_like(like), is_usual=True)

    def _add_block(self, network: Network, source: Tensor | None, dtype: DType, room: int) -> None:
        """Add as much of a block as can be drawn."""
        dtype = source.dtype if source else dtype

        def usable(step: blocks.BlockStep, operand: Tensor | None = None) -> list[str]:
            consumers = (self._consumers[name] for name in step.operators.split() if name in self._consumers)
            return [each.declaration.name for each in consumers if self._main(each, operand, dtype)]

        def is_possible(steps: Sequence[blocks.BlockStep]) -> bool:
            return len(steps) <= room and all(map(usable, steps)) and bool(usable(steps[0], source))

        names = [name for name, steps in blocks.BLOCKS.items() if dtype in self._types and is_possible(steps)]
        if not names:
            return
        block, tensors = self._least_used(("block",), dict.fromkeys(names, 1), dtype), [source]
        for step in blocks.BLOCKS[block]:
            operands = [tensor for at in step.reads if (tensor := tensors[at])]
            fixed = dict(step.choices)
            if step.like is not None and (like := tensors[step.like]):
                fixed |= {"output channels": like.shape[-1], "units": like.shape[-1]}
                fixed |= _quantized_like(like) if step.operators == blocks.RESCALE else {}
            if not (names := usable(step, operands[0] if operands else None)):
                return
            name = self._least_used((block, len(tensors)), dict.fromkeys(names, 1), dtype)
            main = self._main(self._consumers[name], operands[0] if operands else None, dtype)
            if not (result := self._add(network, name, main or dtype, operands, fixed, is_usual=True)):
                return
            tensors = [tensors[0] or next(iter(network.inputs), None), *tensors[1:], result]
        network.aims.append(block)

    def _add(
        self,
        network: Network,
        name: str,
        main: DType,
        operands: Sequence[Tensor],
        fixed: Mapping[str, Any],
        is_usual: bool,
    ) -> Tensor | None:
        """Add an operation that reads these tensors, and return its first result. None if none could be drawn."""
        if (name, main) not in self._sources:
            declaration = self._consumers[name].declaration
            self._sources[name, main] = OperationSource(self._platform, declaration, main, self._seed)
        source = self._sources[name, main]
        fixed = {**(_CALIBRATED if self._happens(_AS_A_CONVERTER) else {}), **fixed}
        if main not in self._types:
            output = self._consumers[name].output
            fixed["type of output"] = self._one_of([each for each in self._types if each in output.types(main)])
        if not operands and self._happens(_AN_IMAGE):
            fixed["rank"] = 4
        wants_long = self._happens(_LONG_AXIS if operands else 3 * _LONG_AXIS)
        long_axis = source.history.next_long_axis(self._random) if wants_long else None
        demand = Demand(is_usual, long_axis, [network.values[each] for each in operands], fixed, in_network=True)
        candidate = source.draw(demand, _EFFORT if operands else _FIRST_EFFORT, network.variants)
        if not candidate or candidate.spread < _LEAST_SPREAD or not all(map(_has_a_sane_scale, candidate.results)):
            return None
        return network.add(candidate).outputs[0]

    def _least_used(self, context: tuple[object, ...], weights: Mapping[str, float], dtype: DType) -> str:
        """The option that has been tried least often in this context, for its weight. It is counted as tried."""
        uses, noise = self._uses, dict(zip(weights, self._random.random(len(weights)).tolist(), strict=True))
        name = min(weights, key=lambda n: (uses[context, n] + uses[context, n, dtype] + 2 * noise[n]) / weights[n])
        uses.update([(context, name), (context, name, dtype)])
        return name

    def _happens(self, chance: float) -> bool:
        return self._random.random() < chance

    def _one_of(self, options: Sequence[T]) -> T:
        return options[self._random.integers(len(options))]


def _quantized_like(tensor: Tensor) -> dict[str, Any]:
    """The choices that give a result this tensor's type and quantization."""
    return {"type of output": tensor.dtype, "quantization": tensor.quantization}


def _has_a_sane_scale(value: Value) -> bool:
    """Products can take a network's scales so far that the bounds of a later activation overflow in quantization."""
    return not value.scale or 1e-7 < value.scale < 1e3
