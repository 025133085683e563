"""Importing: the sandbox's modules, AOSP's vocabulary, and the user's own modules, which run as a spec does."""

import os
from collections.abc import Callable
from pathlib import Path

from nnspec.formats import files
from nnspec.formats.spec.evaluator.program import Program, builds
from nnspec.formats.spec.evaluator.scopes import Evaluate, Frame, imported_name
from nnspec.formats.spec.evaluator.variables import storer
from nnspec.formats.spec.sandbox import attributes
from nnspec.formats.spec.sandbox.values import Module
from nnspec.formats.spec.syntax.tree import Construct, Script
from nnspec.model import limits
from nnspec.model.errors import Error, InvalidError, located

_VOCABULARY = "test_generator"
_BYTES_PER_STEP = 2


def _dotted(name: Construct) -> str:
    return ".".join(part.value for part in name.children)


def _loader(program: Program, name: str, offset: int) -> Callable[[], Module]:
    """A module that cannot be had is refused before the spec runs. The user's own runs when its import does."""
    imports = program.imports
    with located(program.script.location(offset)):
        if name == _VOCABULARY:
            module = Module(name, imports.vocabulary)
        elif imports.library.has(name) or not (path := _found(name, program)):
            module = imports.library.load(name)
        else:
            return lambda: imports.loaded.get(name) or _executed(program, name, path, offset)
    return lambda: module


def _found(name: str, program: Program) -> Path | None:
    folders = program.imports.folders
    for path in (folder / f"{name}.py" for folder in folders if "." not in name):
        if os.path.lexists(path):
            if not any(Path(os.path.realpath(path)).is_relative_to(os.path.realpath(each)) for each in folders):
                raise InvalidError(f'"{path}" is a link to another folder; if it is to be read, name that with -I')
            return path
    return None


def _executed(importer: Program, name: str, path: Path, offset: int) -> Module:
    content, meter = files.read_bytes(path), importer.meter
    meter.spend(1000 + len(content) // _BYTES_PER_STEP)
    program = Program(Script(files.decode_python(content, path), path), importer.predefined, meter, importer.imports)
    program.globals["__name__"] = name
    module = importer.imports.loaded[name] = Module(name, program.globals)  # at once, for a module that imports it back
    meter.depth += 1
    limits.check("nesting", meter.depth, "the depth of imports")
    try:
        program.run()
    except Error as error:
        error.calls.append(importer.script.location(offset))
        raise
    meter.depth -= 1
    return module


@builds("import_modules")
def _import_modules(program: Program, node: Construct) -> Evaluate:
    bindings = []
    for alias in node.children:
        (name, new_name), offset = alias.children, program.start_of(alias)
        load = _loader(program, _dotted(name), offset)
        bindings.append(
            (
                storer(program, imported_name(alias)),
                load if new_name else _loader(program, name.children[0].value, offset),
            )
        )
    return lambda frame: [store(frame, load()) for store, load in bindings]


@builds("import_members")
def _import_members(program: Program, node: Construct) -> Evaluate:
    name, *aliases = node.children
    load = _loader(program, _dotted(name), program.start_of(node))
    if aliases[0].type != "everything":
        bindings = [(storer(program, imported_name(alias)), _dotted(alias.children[0])) for alias in aliases]
        return lambda frame: [store(frame, attributes.get(load(), member)) for store, member in bindings]
    if program.scope:
        raise program.refuse("import * is only allowed outside functions", node)

    def import_all(frame: Frame) -> None:
        members = load().members
        program.meter.spend(len(members))
        is_own = (lambda key: members[key] is not program.predefined.get(key)) if "__name__" in members else bool
        public = members.get("__all__") or [key for key in members if not key.startswith("_") and is_own(key)]
        program.assigned.update(public)
        program.globals.update({key: members[key] for key in public})

    return import_all
