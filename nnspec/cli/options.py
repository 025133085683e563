"""The arguments and options that commands share."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from nnspec.formats import files
from nnspec.model import limits
from nnspec.model.choices import CHOICES
from nnspec.model.errors import suggestion

if TYPE_CHECKING:
    from nnspec.model.options import Options

Command = TypeVar("Command", bound=Callable[..., Any])
PATH = click.Path(path_type=Path, readable=False)
OUT = Path("out")
_LIMIT_NAMES = [field.name.replace("_", "-") for field in dataclasses.fields(limits.Limits)]


def regex(context: click.Context, option: click.Parameter, text: str | None) -> re.Pattern[str] | None:
    try:
        return None if text is None else re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise click.BadParameter(f"not a regular expression: {error}") from None


def _inputs(context: click.Context, option: click.Parameter, words: tuple[str, ...]) -> object:
    def split(word: str) -> tuple[str | None, Path]:
        name, equals, file = word.partition("=")
        return (name, Path(file)) if equals and not Path(word).exists() else (None, Path(word))

    return tuple(map(split, words))


def _names(context: click.Context, option: click.Parameter, path: Path | None) -> frozenset[str] | None:
    return frozenset(files.read_list(path)) if path else None


def _operators(context: click.Context, option: click.Parameter, listings: tuple[str, ...]) -> frozenset[str]:
    names = frozenset(" ".join(listings).replace(",", " ").upper().split())
    if listings:
        from nnspec.model.graph import OperatorSet
        from nnspec.operators.registry import operators

        known = {name for operator_set in OperatorSet for name in operators(operator_set)}
        for name in sorted(names - known) if names else [""]:
            raise click.BadParameter(f'no operator "{name}"{suggestion(name, known)}')
    return names


def _shard(context: click.Context, option: click.Parameter, text: str) -> slice:
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("expected I/N with I from 1 to N, such as 2/4")
    return slice(int(match[1]) - 1, None, int(match[2]))


def _apply_limits(context: click.Context, option: click.Parameter, words: tuple[str, ...]) -> None:
    chosen = {}
    for word in words:
        name, _, amount = word.partition("=")
        if name.replace("_", "-") not in _LIMIT_NAMES:
            hint = suggestion(name, _LIMIT_NAMES) or f"; the limits are {', '.join(_LIMIT_NAMES)}"
            raise click.BadParameter(f'no limit "{name}"{hint}')
        chosen[name.replace("-", "_")] = click.IntRange(min=1)(amount, option, context)
    context.with_resource(limits.applied(limits.Limits(**chosen)))


def choice(name: str, help: str) -> Callable[[Command], Command]:
    valid = CHOICES[name]
    flag = f"--{name.replace('_', '-')}"
    return click.option(flag, type=click.Choice(valid), default=valid[0], show_default=True, help=help)


def name_list(flag: str, help: str, *name: str) -> Callable[[Command], Command]:
    return click.option(flag, *name, type=PATH, metavar="FILE", callback=_names, help=help)


def combined(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def out_below(name: str) -> Callable[[Command], Command]:
    """`-o` for a command that has a folder of its own below the usual one. It is None unless the user gives it."""
    return click.option("-o", "out", type=PATH, metavar="DIR", help=f"Output folder [default: {OUT / name}].")


out = click.option("-o", "out", type=PATH, default=OUT, show_default=True, metavar="DIR", help="Output folder.")
pattern = click.option("-k", "pattern", metavar="REGEX", callback=regex, help="Only tests whose name matches.")
inputs = combined(
    click.option(
        "--input",
        "inputs",
        multiple=True,
        metavar="[NAME=]FILE",
        callback=_inputs,
        help="Input values, as .npy, .npz, raw .bin or JSON5. Repeat it, in order or by name.",
    ),
    click.option(
        "--steps",
        type=click.IntRange(min=1),
        metavar="N",
        help="Run a .tflite model N times with its state kept. Each --input then has N along a new first axis.",
    ),
)
expected = click.option(
    "--expected", multiple=True, metavar="[NAME=]FILE", callback=_inputs, help="Expected values, given as for --input."
)
modules = click.option(
    "-I",
    "modules",
    multiple=True,
    metavar="DIR",
    type=click.Path(path_type=Path, exists=True, file_okay=False),
    help="A further folder that specs may import from.",
)
seed = click.option(
    "--seed", type=click.IntRange(min=0), default=0, metavar="N", help="Seed of inputs that nothing supplies."
)
exact = click.option("--exact", is_flag=True, help="Allow no tolerance.")
exact_floats = click.option("--exact", is_flag=True, help="Allow floats no tolerance.")
layers = combined(
    click.option("--per-layer", is_flag=True, help="Make a test of each layer, fed with the reference's values."),
    click.option("--layer", multiple=True, metavar="TENSOR", help="Make a test of only the layer that computes this."),
)
report = click.option("--report", type=PATH, metavar="FILE", help="Write a JSON report.")
limit = click.option(
    "--limit",
    multiple=True,
    metavar="NAME=N",
    callback=_apply_limits,
    expose_value=False,
    help=f"Change a limit: {', '.join(_LIMIT_NAMES)}.",
)
source = click.argument("source", type=PATH)
sources = click.argument("paths", nargs=-1, required=True, type=PATH, metavar="SOURCE...")
arithmetic = click.option(
    "--arithmetic",
    type=click.Choice(["nnapi", "litert"]),
    help="Whose formulas a spec or model follows [default: its own].",
)
single = combined(pattern, arithmetic, modules, report, limit)
many = combined(
    pattern,
    arithmetic,
    modules,
    name_list("--tests-from", "Only the tests that a file lists, a name on each line.", "names"),
    click.option(
        "--op",
        "operators",
        multiple=True,
        metavar="A,B",
        callback=_operators,
        help="Only tests that have such an operator.",
    ),
    report,
    click.option("-j", "processes", type=click.IntRange(min=1), metavar="N", help="Processes [default: all cores]."),
    click.option("--shard", default="1/1", metavar="I/N", callback=_shard, help="This machine's share of the files."),
    click.option("--skip-unsupported", is_flag=True, help="Do not count unsupported tests as failures."),
    limit,
)
batch = combined(sources, many)
device_has = combined(
    choice("rounding", "Rounding of RESCALE in graphs made from specs."),
    click.option("--profile", metavar="int,fp", help="The TOSA profiles that the device has [default: both]."),
    click.option("--extensions", metavar="A,B|none", help="The TOSA extensions that it has [default: all]."),
    click.option("--level", metavar="8k|none", help="Its TOSA level."),
)


def chosen(to: str, arguments: dict[str, Any]) -> Options:
    """Take what says how tests are written out of a command's arguments."""
    from nnspec.model.capabilities import Capabilities
    from nnspec.model.options import Options

    capabilities = Capabilities.stated(*map(arguments.pop, ("profile", "extensions", "level")))
    names = [field.name for field in dataclasses.fields(Options) if field.name in arguments]
    options = Options(to, capabilities=capabilities, **{name: arguments.pop(name) for name in names})
    arguments["arithmetic"] = options.arithmetic  # it also says how the tests are run
    # What the source expects is for its own inputs.
    return dataclasses.replace(options, recompute=True) if arguments.get("inputs") else options
