"""The spec's own classes: attributes and plain methods, with at most one base."""

from nnspec.formats.spec.evaluator.program import Program, builds
from nnspec.formats.spec.evaluator.scopes import UNBOUND, Evaluate, Frame, Namespace
from nnspec.formats.spec.evaluator.variables import storer
from nnspec.formats.spec.sandbox.classes import OwnClass
from nnspec.formats.spec.syntax.tree import Construct


@builds("class_definition")
def _class(program: Program, node: Construct) -> Evaluate:
    name, *listed, block = node.children
    bases = [program.build(base) for base in listed if getattr(base, "value", None) != "object"]
    if len(bases) > 1:
        raise program.refuse("a spec's class can have only one base", node)
    scope = Namespace.of_function(program.scope, [], block)
    scope.is_class = True
    for special in (
        each for each in scope.slots if each.startswith("__") and each.endswith("__") and each != "__init__"
    ):
        raise program.refuse(f'a spec\'s class cannot have "{special}", only "__init__" and plain members', node)
    with program.inside(scope, in_loop=False):
        body = program.build(block)
    store = storer(program, name)

    def define(frame: Frame) -> None:
        base = bases[0](frame) if bases else None
        if bases and not isinstance(base, OwnClass):
            raise TypeError("the base of a spec's class must be a class of the spec's own")
        program.meter.spend(20 + len(scope.slots))
        own = [frame, None, *[UNBOUND] * len(scope.slots)]
        body(own)
        members = {member: own[slot] for member, slot in scope.slots.items() if own[slot] is not UNBOUND}
        store(frame, OwnClass(name.value, base, members))

    return define
