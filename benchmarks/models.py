"""From the bytes of each 8-bit image model in a folder to its first result, on one thread: nnspec against LiteRT."""

import argparse
import itertools
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")  # before the libraries load

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import nnspec

REFERENCE, OPTIMIZED = "reference", "optimized"
TURNS = 15
Runner = Callable[[np.ndarray], Sequence[np.ndarray]]
Answers = dict[str, list[np.ndarray]]


def litert(model: bytes, kernels: OpResolverType) -> Runner:
    interpreter = Interpreter(model_content=model, num_threads=1, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    [source], results = interpreter.get_input_details(), interpreter.get_output_details()

    def run(image: np.ndarray) -> Sequence[np.ndarray]:
        interpreter.set_tensor(source["index"], image)
        interpreter.invoke()
        return [interpreter.get_tensor(result["index"]) for result in results]

    return run


def median_times(runners: dict[str, Runner], source: nnspec.Tensor, runs: int) -> dict[str, float]:
    """Seconds of CPU. The runners take turns at the same random images, and the first of each turn does not count."""
    random, shape = np.random.default_rng(0), [abs(size) for size in source.shape]
    span = (-1, 1) if source.dtype.is_float else source.dtype.range
    times: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(TURNS):
        images = random.uniform(*span, [1 + runs, *shape]).astype(source.dtype.storage)
        answers: list[Answers] = [{} for _ in images]
        for (name, run), (number, image) in itertools.product(runners.items(), enumerate(images)):
            start = time.process_time()
            answers[number][name] = list(run(image))
            times[name] += [time.process_time() - start] if number else []
        for own in answers:
            check_agreement(own)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def is_image_model(test: nnspec.TestCase) -> bool:
    [source, *others] = test.graph.inputs
    is_image = len(source.shape) == 4 and sorted(source.shape)[2] >= 32
    inner = (tensor for operation in test.graph.operations[:2] for tensor in operation.outputs)
    return is_image and not others and any(tensor.dtype.bits == 8 for tensor in inner)


def check_agreement(answers: Answers) -> None:
    """Floats that follow the integers, such as decoded boxes, may differ in their last bits."""
    for ours, theirs in zip(answers["nnspec"], answers[REFERENCE], strict=True):
        if not np.allclose(ours, theirs, rtol=0, atol=1e-5 if ours.dtype.kind == "f" else 0):
            sys.exit("nnspec and LiteRT's reference kernels differ")


def repaired(path: Path) -> bytes:
    """LiteRT refuses a bias with its filter's channel axis, which old converters wrote."""
    model, builder = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0), flatbuffers.Builder()
    for tensor in model.subgraphs[0].tensors:
        if tensor.quantization and np.size(tensor.shape) == 1:
            tensor.quantization.quantizedDimension = 0
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def ratios(path: Path, test: nnspec.TestCase, runs: int) -> tuple[float, float]:
    """Each side reads the model and sets it up anew for every image."""
    model = repaired(path)
    runners = {
        "nnspec": lambda image: nnspec.run(nnspec.loads(model, path.name)[0], [image]),
        REFERENCE: lambda image: litert(model, OpResolverType.BUILTIN_REF)(image),
        OPTIMIZED: lambda image: litert(model, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)(image),
    }
    times = median_times(runners, test.graph.inputs[0], runs)
    ours = times["nnspec"]
    peers = (
        f"{name} kernels {times[name] * 1000:.1f} ms, {times[name] / ours:.2f}x" for name in (REFERENCE, OPTIMIZED)
    )
    print(f"{test.name}: {ours * 1000:.1f} ms of CPU; {'; '.join(peers)}")
    return times[REFERENCE] / ours, times[OPTIMIZED] / ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, help="a folder with .tflite files")
    parser.add_argument("--runs", type=int, default=1)
    arguments = parser.parse_args()

    tests = {path: nnspec.load(path)[0] for path in sorted(arguments.models.rglob("*.tflite"))}
    found = [ratios(path, test, arguments.runs) for path, test in tests.items() if is_image_model(test)]
    reference, optimized = map(statistics.geometric_mean, zip(*found, strict=True))
    print(f"geometric means: {reference:.2f}x the reference kernels, {optimized:.2f}x the optimized ones")


if __name__ == "__main__":
    main()
