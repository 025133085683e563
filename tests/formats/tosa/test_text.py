"""The grammar against the json5 library, and the messages for bad text."""

import codecs
import json
from dataclasses import replace
from pathlib import Path

import json5
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnspec.formats.tosa.reading.parser import parse
from nnspec.model.errors import InvalidError, LimitError, SourceWarning
from nnspec.runtime.interpreter import execute
from tests.support import tosa_files as files
from tests.support import tosa_graphs as g

TEST = g.answered(g.case(g.example("CONV2D")))
TEXT = files.written(TEST, "test.json").decode()


def plain(value):
    if isinstance(value, dict):
        return {name: plain(member[0]) for name, member in value.items()}
    return list(map(plain, value)) if isinstance(value, list) else value


def parsed(text):
    return plain(parse(text, Path("graph.json5")))


documents = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.text("a \"'\\\n\0é\u2028😀", max_size=6),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text("ab_$é1 :/\n", max_size=3), inner, max_size=3),
    max_leaves=12,
)


@given(documents, st.booleans(), st.booleans(), st.sampled_from([None, 2]))
def test_what_json5_writes(document, quote_keys, ensure_ascii, indent):
    assert parsed(json5.dumps([document], quote_keys=quote_keys, ensure_ascii=ensure_ascii, indent=indent)) == [
        document
    ]


@pytest.mark.parametrize(
    "text",
    [
        "{a:1,'b':[0x1F,-0Xa,+3,.5,5.,1e3,-Infinity,],}",
        "[1, /* two */ 2, // three\n 3]",
        "[ 1 , -2 ,\n]",
        '{ a: "b: 1, c", "d":[ "]", -0,\ttrue ] , é_1: "}" }',
        "{a /* : */ : 1, 'b' // c: \n : 2, null: null, true1: true, Infinity: 1, info: 0, nan: 1}",
        r"""['\x41\u00e9\ud83d\ude00\0\v\q', "it's \"so\"", 'a\
b']""",
        "{\\u0061b: 1, $: [], é: {}}",
        "\u00a0[\u2028[],\ufeff[ ]\v]// end",
    ],
)
def test_spellings(text):
    assert parsed(text) == json.loads(json.dumps(json5.loads(text)))


@pytest.mark.parametrize(
    "text",
    ["[1,,2]", "[,]", "[1 2]", "[01]", "[- 1]", "[1-2]", "{a 1}", "{a:}", "{1:2}", "{,}", "[1.2.3]", "['a\nb']", "[1}"],
)
def test_what_json5_refuses(text):
    with pytest.raises(ValueError, match="Unexpected"):
        json5.loads(text)
    with pytest.raises(InvalidError):
        parsed(text)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + TEXT.replace("\n", "\r\n").encode(),
        "// TOSA, by Zoë\n" + TEXT.replace("  ", "\t").rstrip(),
        "/*  TOSA */" + TEXT,
        json5.dumps(json.loads(TEXT), indent=1).replace('"', "'"),
        TEXT.replace('"op": "CONV2D"', '"op": 3').replace("false", "0").replace('"pad": [1', '"pad": [1.0'),
    ],
)
def test_a_graph_as_people_save_it(saved):
    graph = files.read(saved).graph
    assert (execute(replace(TEST, graph=graph))[0] == TEST.expected[0]).all()


def test_a_stray_character_is_a_warning():
    with pytest.warns(SourceWarning, match=rf'graph.json5:{TEXT.count(chr(10)) + 1}:3: ignored a stray "\|"'):
        assert files.read(TEXT + "  |\n").graph.operations


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"stride"', '"strides"', 'strides: Conv2dAttribute has no such field; did you mean "stride"'),
        ('"op": "CONV2D"', '"op": "CONV2"', 'TOSA 1.0 has no operator "CONV2"; did you mean "CONV2D"'),
        ('"op": "CONV2D"', '"op": "MATMUL_T"', 'TOSA 1.0 has no operator "MATMUL_T"; the 1.1 draft'),
        ('"op": "CONV2D"', '"op": CONV2E', "did you mean"),
        ('"op": "CONV2D"', '"op": "CONV3D"', "attribute_type is Conv2dAttribute, expected Conv3dAttribute"),
        ('"op": "CONV2D"', '"op": "CONV2D", "op": "ADD"', 'the field "op" is given twice'),
        ('"op": "CONV2D",', '"op": "CONV2D"', 'unexpected .* expected "," or "}"'),
        ('"op": "CONV2D"', '"op": "\\ud800"', "escape"),
        ('"pad": [1', '"pad": [1.5', "pad: expected a whole number, found 1.5"),
        ('"local_bound": false', '"local_bound": null', "expected true or false, found null"),
        ('"pad": [1', '"pad": [true', "expected a whole number, found true or false"),
        ('"pad": [1', '"pad": [2147483648', "2147483648 is out of range"),
        ('"pad": [1', '"pad": [' + "9" * 5000, "too long"),
        ('"data": [249]', '"data": [256]', "256 is out of range: uint8"),
        ('"data": [249]', '"data": []', "has 0 bytes of data, but 1 values of INT8 take 1"),
        ('"data": [249]', '"data": [249, 1]', "has 2 bytes"),
        ('"data": [249]', '"data": [249], "scale_data": [1]', "scale_data, which only TOSA 1.1 has"),
        ('"inputs": ["t", "c"', '"inputs": ["tt", "c"', '"tt" is not declared; did you mean "t"'),
        ('"_minor": 0', '"_minor": 2', "TOSA 1.2 is not a version that nnspec reads"),
    ],
    ids=lambda text: text[:30],
)
def test_a_fault_is_named_at_its_line(old, new, message):
    with pytest.raises(InvalidError, match=message) as caught:
        files.read(TEXT.replace(old, new, 1))
    assert caught.value.location.line == TEXT.count("\n", 0, TEXT.index(old)) + 1


def test_a_broken_rule_is_at_its_operators_line():
    text = TEXT.replace('"stride": [2, 1]', '"stride": [0, 1]')
    with pytest.raises(InvalidError, match="CONV2D: stride") as caught:
        execute(files.read(text))
    assert "CONV2D" in text.splitlines()[caught.value.location.line - 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "cut short"),
        (TEXT[:-10], "cut short"),
        (TEXT + TEXT, "more follows"),
        ("{} /* {", "more follows"),
        ("{ /* a", "comment does not end"),
        ("[]", "expected a TOSA graph"),
        ("{}", "no blocks"),
    ],
    ids=lambda text: text[:20],
)
def test_not_one_whole_graph(text, message):
    with pytest.raises(InvalidError, match=message):
        files.read(text)


def test_nesting_is_limited():
    with pytest.raises(LimitError, match="nesting"):
        files.read("{a:" + "[" * 100_000)


def test_an_empty_constant_whose_other_sizes_are_too_large_for_numpy():
    sizes = json.dumps([0, *[1 << 30] * 3])
    with pytest.raises(LimitError, match="tensor-elements"):
        files.read(TEXT.replace('"shape": [1], "type": "INT8", "data": [249]', f'"shape": {sizes}, "type": "INT8"'))
