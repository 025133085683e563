"""TOSA files for tests: the old versions' fixtures, and binaries that flatc makes of them."""

import json
import tempfile
from pathlib import Path

from nnspec.formats import tosa
from nnspec.formats.tosa.reading import text
from tests.support import arm
from tests.support.arm import folder_files

FIXTURES = {path.stem: path for path in sorted(Path(__file__).parents[1].glob("formats/tosa/fixtures/*.json5"))}


def written(test, name, version="1.0"):
    """The bytes of one file of a test's folder."""
    content = dict(folder_files(test, version))[name]
    return content if isinstance(content, bytes) else "".join(content).encode()


def as_json(test, version="1.0"):
    return json.loads(written(test, "test.json", version))


def read(content, name="graph.json5"):
    """From bytes, text, or the Python values of the text."""
    content = json.dumps(content, indent=1) if isinstance(content, dict) else content
    return tosa.read_graph(content.encode() if isinstance(content, str) else content, Path(name))


def flatc_binary(path, plain_floats=False):
    """flatc's binary of an old graph's text. Arm ships no old schema, so one is spelt out from ours."""
    _, schema = text.read(path.read_text(), path)
    enums = dict(schema.enums)
    kinds = {"bytes": "[ubyte]", "union": "Attribute", "float": "float" if plain_floats else "[ubyte]"}
    lines = [f"union Attribute {{ {', '.join(enums.pop('Attribute')[1:])} }}"]
    lines += [f"enum {name}:uint32 {{ {', '.join(values)} }}" for name, values in enums.items()]
    for name, fields in schema.tables.items():
        default = {"int32": " = -1", "bool": " = true"} if name == "Version" else {}
        members = (f"{key}:{kinds.get(kind, kind)}{default.get(kind, '')};" for key, kind in fields.items())
        lines.append(f"table {name} {{ {' '.join(members).replace('attribute_type:Attribute;', '')} }}")
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "old.fbs")
        source.write_text("\n".join([*lines, 'root_type TosaGraph; file_identifier "TOSA";']))
        return arm.flatc_binary(path, source)
