"""`nnspec example-generator`: what AOSP's `example_generator.py` does, for build scripts and pre-upload hooks."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click

from nnspec.cli import messages, options
from nnspec.model.errors import Error, InvalidError, Location, OutputError

_STANDARD_OUTPUT = Path("-")


@click.command("example-generator", short_help="Stand in for AOSP's example_generator.py.")
@click.argument("spec", type=click.Path(path_type=Path))
@click.option(
    "-e",
    "--example",
    metavar="PATH",
    type=click.Path(path_type=Path),
    help="Output file or folder; - is standard output.",
)
@click.option("--hook", is_flag=True, help="Write nothing, and exit with 1 if an output is missing or out of date.")
@options.choice("style", "Field order of VTS C++.")
@click.option("--force", is_flag=True, help="Trust no timestamp: write every output, or with --hook compare it.")
@options.modules
@options.limit
def example_generator(
    spec: Path, example: Path | None, hook: bool, style: str, force: bool, modules: tuple[Path, ...]
) -> None:
    """Write the VTS C++ of SPEC, which is a file or a folder of *.mod.py files.

    An output that is newer than its spec is left alone. Without -e the specs are only read.
    """
    folders = (spec if spec.is_dir() else spec.parent, *modules)
    tools = [Path(__file__), *(path for folder in folders for path in folder.glob("*.py") if path.stem.isidentifier())]
    generated = partial(_generated, style=style, folders=folders)
    for source, output in _jobs(spec, example):
        if output is None:
            generated(source)
        elif output == _STANDARD_OUTPUT:
            sys.stdout.buffer.writelines(map(str.encode, generated(source)))
            sys.stdout.flush()
        elif force or not _is_fresh(output, [source, *tools]):
            _update(output, generated(source), hook)


def _jobs(spec: Path, example: Path | None) -> list[tuple[Path, Path | None]]:
    sources = sorted(spec.glob("*.mod.py")) if spec.is_dir() else [spec]
    if example is None or example == _STANDARD_OUTPUT:
        return [(source, example) for source in sources]
    if spec.is_dir() and not example.is_dir():
        raise InvalidError("the output for a folder of specs must be a folder that exists", Location(example))
    by_output: dict[Path, Path] = {}
    for source in sources:
        output = example / f"{source.name.partition('.')[0]}.example.cpp" if example.is_dir() else example
        if output.resolve() == source.resolve():
            raise OutputError("the output would overwrite its own spec", Location(output))
        if by_output.setdefault(output, source) != source:
            raise OutputError(
                f"both {by_output[output].name} and {source.name} would be written here", Location(output)
            )
    return [(source, output) for output, source in by_output.items()]


def _is_fresh(output: Path, makers: list[Path]) -> bool:
    """Whether an output is newer than its spec, the modules that it may import, and this file of the generator."""
    try:
        return output.stat().st_mtime_ns > max(path.stat().st_mtime_ns for path in makers)
    except OSError:
        return False


def _generated(source: Path, style: str, folders: tuple[Path, ...]) -> Iterator[str]:
    from nnspec.conversion.room import require_room, written_tensors
    from nnspec.formats import files, spec, vts
    from nnspec.runtime.completing import completed

    tests = spec.read(files.decode_python(files.read_bytes(source), source), source, folders)
    require_room(written_tensors(tests), text=True, place=Location(source))
    return vts.render(list(map(completed, tests)), source.name, style)


def _update(output: Path, text: Iterator[str], hook: bool) -> None:
    from nnspec.formats import files

    if not hook:
        files.write(output, text)
    elif not output.is_file() or output.read_bytes() != "".join(text).encode():
        messages.show(Error("this file is out of date; generate it again before uploading", Location(output)))
        raise click.exceptions.Exit(1)
