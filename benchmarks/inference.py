"""One inference of a quantized model on one thread: nnspec against LiteRT, and as TOSA against Arm's model."""

import argparse
import itertools
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")  # before the libraries load

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tosa_tools import tosa_reference_model

import nnspec
from nnspec.model.arithmetic import Arithmetic, Precision
from nnspec.runtime.interpreter import execute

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


def median_times(
    runners: dict[str, Runner], source: nnspec.Tensor, runs: int, check: Callable[[np.ndarray, Answers], None]
) -> dict[str, float]:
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
        for image, own in zip(images, answers, strict=True):
            check(image, own)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def as_tosa(test: nnspec.TestCase) -> tuple[Runner, Runner]:
    """nnspec and Arm's model on the translated graph, which takes unsigned values as signed bytes."""
    with tempfile.TemporaryDirectory() as scratch:
        nnspec.convert(test, to="tosa", out=scratch)
        [translated] = nnspec.load(scratch)
        [description] = Path(scratch).glob("*/desc.json")
        graph = description.with_name(json.loads(description.read_text())["tosa_file"]).read_bytes()
    return (
        lambda image: nnspec.run(translated, [image.view(np.int8)]),
        lambda image: tosa_reference_model.run(graph, [image.view(np.int8)])[0],
    )


def check_agreement(test: nnspec.TestCase, image: np.ndarray, results: Answers) -> None:
    """LiteRT's reference kernels multiply scales in float64, where NNAPI does so in float32, and must be exact given
    that one change. Its other kernels round in their own ways.
    """
    answers = {name: [result.tobytes() for result in own] for name, own in results.items()}
    if not answers["nnspec"] == answers["nnspec on TOSA"] == answers["Arm's model on TOSA"]:
        sys.exit("nnspec and Arm's model differ")
    as_litert = execute(replace(test, inputs=(image,)), arithmetic=Arithmetic(precision=Precision.FLOAT64))
    if [result.tobytes() for result in as_litert] != answers["LiteRT, reference kernels"]:
        sys.exit("nnspec and LiteRT's reference kernels differ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spec", type=Path, help="a spec with one 8-bit input, such as a quantized MobileNet")
    parser.add_argument("tflite", type=Path, help="the same model for LiteRT")
    parser.add_argument("--runs", type=int, default=2)
    arguments = parser.parse_args()

    test, model = nnspec.load(arguments.spec)[0], arguments.tflite.read_bytes()
    runners: dict[str, Runner] = {
        "nnspec": lambda image: nnspec.run(test, [image]),
        "LiteRT, reference kernels": litert(model, OpResolverType.BUILTIN_REF),
        "LiteRT, optimized kernels": litert(model, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES),
        "LiteRT, XNNPACK": litert(model, OpResolverType.AUTO),
    }
    runners["nnspec on TOSA"], runners["Arm's model on TOSA"] = as_tosa(test)

    medians = median_times(runners, test.graph.inputs[0], arguments.runs, partial(check_agreement, test))
    for name, seconds in medians.items():
        ours = medians["nnspec on TOSA" if name.endswith("TOSA") else "nnspec"]
        ratio = "" if name.startswith("nnspec") else f"; nnspec is {seconds / ours:.2f}x as fast"
        print(f"{name}: {seconds * 1000:.1f} ms of CPU{ratio}")


if __name__ == "__main__":
    main()
