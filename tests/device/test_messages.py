"""Error lines, signatures, and the groups that come of them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnspec.device.messages import Transcript, error_line, signature
from tests.support import functions
from tests.support.command import EDGES


@pytest.mark.parametrize(
    ("messages", "line"),
    [
        ("a.mlir:3:9: warning: slow\na.mlir:4:1: error: no tile\n %0\n ^\na.mlir:9:1: error: later", "error: no tile"),
        ('Traceback (most recent call last):\n  File "a"\n    raise X("error: x")\nKeyError: 3\nbye', "KeyError: 3"),
        ("max error: 0.5\n\x1b[31mERROR: no arena\x1b[0m\ndone", "ERROR: no arena"),
        ("0 errors\nAssertion `n > 0' failed.\nAborted", "Assertion `n > 0' failed."),
        ("loading\nout of tiles\n    ^~~~\n", "out of tiles"),
        ("Validation error:\nReshape:\n - bad type", "Validation error: Reshape: - bad type"),
        ("Warning (a)\nReason: Unsupported\n\tCould not find a block", "Could not find a block"),
        ("INFO: Created a delegate\n", ""),
    ],
)
def test_the_error_line_is_the_one_that_says_why(messages, line):
    assert error_line(messages) == line


@given(st.lists(st.lists(st.integers(0, 10**6), min_size=1, max_size=4), min_size=2, max_size=2), st.floats(0, 1e30))
def test_a_signature_has_no_numbers_shapes_paths_or_names(shapes, scale):
    def line(shape, name):
        type = f"tensor<{'x'.join(map(str, shape))}xi8>"
        return f"error: /tmp/r{shape[0]}/t.cc:{shape[-1]} '{name}' {shape} of {type} at {hex(shape[0])}, scale {scale}"

    assert signature(line(shapes[0], "x"), ["x", "error"]) == signature(line(shapes[1], "op_3"), ["op_3"])


def test_a_signature_keeps_what_tells_causes_apart():
    lines = ["'tosa.conv2d' op needs i32", "'tosa.conv3d' op needs i32", "'tosa.conv2d' op needs i48"]
    assert len(set(map(signature, lines))) == 3


@given(st.lists(st.binary(max_size=30)))
def test_a_transcript_keeps_both_ends(chunks):
    transcript, whole = Transcript(20), b"".join(chunks).hex()
    for chunk in chunks:
        transcript.add(chunk.hex().encode())
    text = str(transcript)
    assert text == whole if len(whole) <= 40 else (text[:20], text[-20:]) == (whole[:20], whole[-20:])


def test_crashes_are_grouped_by_signature_and_each_group_is_shown_and_reduced_once(on, tmp_path):
    ended, entries = on(functions.two_errors, EDGES, "--per-layer", "--reduce")
    assert len({entry["signature"] for entry in entries}) == 2
    assert [(ended.out + ended.err).count(words) for words in ("cannot tile", "no kernel for")] == [1, 1]
    reduced = sorted(entry["reduced"] for entry in entries if "reduced" in entry)
    assert reduced == sorted(map(str, (tmp_path / "out" / "reduced").iterdir())) and len(reduced) == 2
