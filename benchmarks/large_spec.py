"""One very large spec to VTS C++: nnspec against AOSP's generator, in time and in memory."""

import argparse
import random
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import NNSPEC, cost, report, require_same_files

# Today's generator has lost Android 9's shorthand methods.
OPERATIONS = {
    "AveragePool": "AVERAGE_POOL_2D",
    "Conv": "CONV_2D",
    "DepthWiseConv": "DEPTHWISE_CONV_2D",
    "Reshape": "RESHAPE",
    "SoftMax": "SOFTMAX",
}


def own_spec(layers: int = 17, width: int = 512) -> Iterator[str]:
    """A stack of quantized layers with about as many weights as MobileNet v1."""
    rng = random.Random(0)
    activations = f'("TENSOR_QUANT8_ASYMM", [1, {width}], 0.5, 0)'
    yield f'model = Model()\nfirst = x = Input("x", {activations})\n'
    for layer in range(layers):
        weights = list(rng.randbytes(width * width))
        yield f'w = Parameter("w", ("TENSOR_QUANT8_ASYMM", [{width}, {width}], 0.001, 128), {weights})\n'
        yield f'b = Parameter("b", ("TENSOR_INT32", [{width}], 0.0005, 0), {list(rng.randbytes(width))})\n'
        yield f'y = {"Output" if layer == layers - 1 else "Internal"}("y", {activations})\n'
        yield 'model.Operation("FULLY_CONNECTED", x, w, b, 0).To(y)\nx = y\n'
    yield f"Example({{first: [1] * {width}, y: [0] * {width}}})\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("generator", type=Path, help="AOSP's tools/test_generator/example_generator.py")
    parser.add_argument("spec", type=Path, nargs="?", help="such as a quantized MobileNet; by default one is made")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        spec, theirs, out = Path(scratch, "large.mod.py"), Path(scratch, "peer"), Path(scratch, "nnspec")
        shorthand = re.compile(rf"\.({'|'.join(OPERATIONS)})\(")
        with spec.open("w", encoding="utf-8") as file:  # line by line: a child's peak memory starts from its parent's
            for line in arguments.spec.open(encoding="utf-8") if arguments.spec else own_spec():
                file.write(shorthand.sub(lambda call: f'.Operation("{OPERATIONS[call[1]]}", ', line))
        theirs.mkdir()

        peer = cost(sys.executable, "-B", arguments.generator, spec, "-e", theirs)
        ours = cost(*NNSPEC, "convert", spec, "--to", "vts", "-o", out)
        require_same_files(out, theirs)
        print(f"example_generator.py on {spec.stat().st_size / 1e6:.0f} MB: {peer}")
        report("nnspec", ours, peer)


if __name__ == "__main__":
    main()
