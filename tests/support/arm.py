"""Arm's programs from the `tosa-tools` package, as oracles."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import tosa_tools

from nnspec.formats import files, tosa
from nnspec.judge.agreement import allowed_errors
from nnspec.operators.tosa.requirements import requirements

PACKAGE = Path(next(iter(tosa_tools.__path__)))
BIN = PACKAGE / "bin"
SCHEMA = BIN / "tosa.fbs"
VALID, UNPREDICTABLE, ERROR = 0, 1, 2


def folder_files(test, version="1.0"):
    return tosa.folder_files(test, allowed_errors, version)


def tool(name, *arguments, check=True):
    """Run one of the programs. With no PATH, the model cannot start a debugger when it aborts."""
    process = subprocess.run(
        [BIN / name, *arguments],
        capture_output=True,
        text=True,
        errors="replace",
        env={"PATH": "", "OMP_NUM_THREADS": "1"},
        timeout=120,
    )
    assert not (check and process.returncode), f"{name} exits {process.returncode}: {process.stderr}{process.stdout}"
    return process


def write_folder(test, folder, version="1.0"):
    """Write a TOSA test that has its inputs. Its expected values may be None."""
    for name, content in folder_files(test, version):
        files.write(folder / name, content)
    return folder


def describe(folder):
    return json.loads((folder / "desc.json").read_text())


def _model(folder, out, *flags, check):
    arguments = ("--test_desc", folder / "desc.json", "--output_dir", out, "--tosa_level", "NONE", *flags)
    return tool("tosa_reference_model", *arguments, check=check)


def status(folder):
    """The reference model's verdict on a test folder: VALID, UNPREDICTABLE or ERROR."""
    with tempfile.TemporaryDirectory() as out:
        return _model(folder, out, check=False).returncode


def results(folder, *flags):
    """The reference model's outputs for a test folder, in `ofm_name` order and with its `.npy` types."""
    with tempfile.TemporaryDirectory() as out:
        _model(folder, out, *flags, check=True)
        return [np.load(Path(out, name)) for name in describe(folder)["ofm_file"]]


def flatc_text(binary, *flags, schema=SCHEMA):
    """What flatc prints for a binary graph."""
    with tempfile.TemporaryDirectory() as out:
        tool("flatc", "--json", *flags, "-o", out, schema, "--", binary)
        return next(Path(out).iterdir()).read_text()


def flatc_binary(text, schema=SCHEMA):
    """What flatc makes of a graph's text file."""
    with tempfile.TemporaryDirectory() as out:
        tool("flatc", "--binary", "-o", out, schema, text)
        return next(Path(out).iterdir()).read_bytes()


def validate(folder, test, level="8k"):
    """`tosa-opt` on a test folder's graph, for TOSA 1.0 with the profiles and extensions that it declares."""
    needs = describe(folder)["test_requirements"]
    profiles = ",".join(name.removeprefix("tosa-").replace("-", "_") for name in needs["profiles_supported"])
    profiles = profiles if requirements(test.graph).profiles else "pro_int,pro_fp"
    extensions = ",".join(name.removeprefix("tosa-ext-") for name in needs["extensions_required"])
    target = f"specification_version=1.0 level={level} profiles={profiles}"
    target += f" extensions={extensions}" if extensions else ""
    with tempfile.TemporaryDirectory() as out:
        module = Path(out, "test.mlir")
        tool("tosa-translate", "--deserialize", folder / "test.tosa", "-o", module)
        return tool("tosa-opt", f"--tosa-attach-target={target}", "--tosa-validate", module, check=False)
