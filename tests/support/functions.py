"""Functions as devices, most of them with a fault."""

import os
import time

import nnspec
from nnspec.model.arithmetic import Arithmetic, Rounding
from nnspec.runtime.interpreter import execute


def named(function):
    """For the command line, when it runs in the project's folder."""
    return f"{__name__}:{function.__name__}"


def operators(test):
    return [operation.operator for operation in test.graph.operations]


def sound(test):
    return nnspec.run(test)


def rounding_once(test):
    return execute(test, arithmetic=Arithmetic(test.arithmetic.kernels, Rounding.SINGLE))


def spoiling(test, is_affected, spoil, arithmetic=None):
    """The results when `spoil` changes the values of each operation that `is_affected`."""

    def observe(graph, operation, inputs, outputs):
        if is_affected(operation):
            outputs[0].data = outputs[0].data.copy()
            spoil(outputs[0].data)

    return execute(test, observer=observe, arithmetic=arithmetic)


def flip_last(values):
    values.flat[-1] ^= 0x10


def last_wrong(test):
    """Every operation's last value is wrong."""
    return spoiling(test, lambda operation: True, flip_last)


def all_wrong(test):
    return [~values for values in nnspec.run(test)]


def moody(test):
    """Each operator meets another fate."""
    first = operators(test)[0]
    if first == "RELU6":
        print("ASSERT: line buffer 7 overflows", flush=True)
        os.abort()
    if first == "RELU1":
        time.sleep(60)
    if first == "TANH":
        raise nnspec.UnsupportedError("no tables")
    return nnspec.run(test)


def two_errors(test):
    cause = "cannot tile a buffer of" if "CONV_2D" in operators(test) else "no kernel for size"
    print(f"/tmp/{test.name}/graph.mlir:3:9: error: {cause} {test.graph.inputs[0].size}\n  %0 = <b>...\n       ^")
    raise RuntimeError("it failed")
