"""A stand-in device with one fault: its convolutions lose every channel after the third.

nnspec test examples/strokes.tflite --device 'python examples/faulty_device.py {desc} {out}'
"""

import sys
from pathlib import Path

import numpy as np

import nnspec

description, out = sys.argv[1:]
[test] = nnspec.load(description)
values = dict(zip((tensor.name for tensor in test.graph.inputs), test.input_arrays, strict=True))
for layer in nnspec.layers(test):
    results = nnspec.run(layer, [values[tensor.name] for tensor in layer.graph.inputs])
    if layer.graph.operations[0].operator == "CONV2D":
        results[0][..., 3:] = 0
    values.update(zip((tensor.name for tensor in layer.graph.outputs), results, strict=True))
for tensor, file in zip(test.graph.outputs, test.description["ofm_file"], strict=True):
    np.save(Path(out, file), values[tensor.name])
