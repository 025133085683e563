"""Lists, dicts and sets, and their relatives in the `collections` module."""

from __future__ import annotations

import keyword
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterator, Mapping
from typing import Any

from nnspec.formats.spec.sandbox import meter
from nnspec.formats.spec.sandbox.operators import check_growth, extend, reserve_shift
from nnspec.formats.spec.sandbox.values import Builtin, Guarded, Record, Set, lazy, listed, reading, shallow, weighed


def _method(name: str) -> Guarded:
    """The method of whichever class the value has."""
    return lambda value, /, *arguments, **keywords: getattr(value, name)(*arguments, **keywords)


def _each(guard: Any, names: str) -> dict[str, Guarded]:
    return {name: guard(_method(name)) for name in names.split()}


def _free(method: Guarded) -> Guarded:
    return method


def _keyed(method: Guarded) -> Guarded:
    """Guard a method that hashes its first argument, and does nothing else that takes time."""
    return lambda collection, key, /, *rest, **keywords: method(collection, weighed(key), *rest, **keywords)


def _reading_arguments(method: Guarded) -> Guarded:
    """Guard a method that reads all of its arguments, but not of its own collection."""
    return lambda collection, /, *values, **named: reading(lambda *a, **k: method(collection, *a, **k))(
        *values, **named
    )


def _append(items: Any, item: Any, /) -> None:
    check_growth(items, 1)
    items.append(item)


def _insert(items: Any, index: int, item: Any, /) -> None:
    check_growth(items, 1)
    reserve_shift(items)
    items.insert(index, item)


def _pop(items: list[Any], index: int = -1, /) -> Any:
    if index != -1:
        reserve_shift(items)
    return items.pop(index)


def _entries(source: Any) -> Iterator[tuple[Any, Any]]:
    for entry in listed(source.items() if isinstance(source, dict) else source):
        meter.current().spend(1)
        key, value = listed(entry)
        yield weighed(key), value


def _update(mapping: dict[Any, Any], source: Any = (), /, **more: Any) -> None:
    mapping.update(_entries(source), **more)


def make_dict(source: Any = (), /, **more: Any) -> dict[Any, Any]:
    return dict(_entries(source), **more)


def dict_from_keys(keys: Any, value: Any = None, /) -> dict[Any, Any]:
    return dict.fromkeys(map(weighed, listed(keys)), value)


# CPython frees these two by recursion, so a deep nest of them overflows the stack. It is more careful with a subclass.
_Deque, _DefaultDict = (type(kind.__name__, (kind,), {}) for kind in (deque, defaultdict))


def _default_dict(factory: Any = None, source: Any = (), /, **more: Any) -> Any:
    return _DefaultDict(factory, make_dict(source, **more))


def _counter(items: Any = None, /, **counts: Any) -> Any:
    return reading(lambda items, counts: Counter(items, **counts))(items, counts)


def _named_tuple(typename: str, field_names: Any, *, defaults: Any = None) -> Builtin:
    names = weighed(field_names).replace(",", " ").split() if type(field_names) is str else listed(field_names)
    meter.current().spend(500 + meter.weigh((typename, names)))
    for name in (typename, *names):
        if type(name) is not str or not name.isidentifier() or keyword.iskeyword(name):
            raise ValueError(f"{name!r} cannot name a namedtuple or its field")
    fields = {name: index for index, name in enumerate(names)}
    if len(fields) < len(names):
        raise ValueError("a namedtuple's fields need distinct names")
    fallback = dict(zip(reversed(names), reversed(listed(defaults or ())), strict=False))
    kind: Any = type(typename, (Record,), {"__slots__": (), "fields": fields})

    def make(*values: Any, **named: Any) -> Any:
        meter.current().spend(len(names))
        given = dict(zip(names, values, strict=False))
        complete = fallback | given | named
        if len(values) > len(names) or given.keys() & named.keys() or complete.keys() != fields.keys():
            raise TypeError(f"{typename} takes one value for each of {', '.join(names)}")
        return kind(complete[name] for name in names)

    members = {"_fields": tuple(names), "_make": Builtin("_make", lambda values: make(*listed(values)))}
    kind.maker = maker = Builtin(typename, make, kind, members)
    return maker


def _as_dict(record: Record) -> dict[str, Any]:
    return dict(zip(record.fields, listed(record), strict=True))


_SEQUENCE_METHODS: dict[str, Guarded] = {
    **_each(reading, "count index remove"),
    **_each(shallow, "clear copy reverse"),
    "append": _append,
    "extend": extend,
    "insert": _insert,
}
LIST_METHODS = _SEQUENCE_METHODS | _each(reading, "sort") | {"pop": _pop}
DEQUE_METHODS = _SEQUENCE_METHODS | _each(_free, "appendleft pop popleft") | _each(shallow, "extendleft rotate")
RECORD_METHODS: dict[str, Guarded] = _each(reading, "count index") | {
    "_asdict": _as_dict,
    "_replace": lambda record, /, **changes: record.maker(**_as_dict(record) | changes),
}
DICT_METHODS = {
    **_each(_free, "items keys popitem values"),
    **_each(_keyed, "get pop setdefault"),
    **_each(shallow, "clear copy"),
    "update": _update,
}
ORDERED_DICT_METHODS = DICT_METHODS | _each(_keyed, "move_to_end")
COUNTER_METHODS = DICT_METHODS | {
    **_each(reading, "most_common"),
    **_each(_reading_arguments, "subtract update"),
    **_each(lazy, "elements"),
}
SET_METHODS = {
    **_each(_keyed, "add discard remove"),
    **_each(_free, "pop"),
    **_each(shallow, "clear copy"),
    **_each(_reading_arguments, "update"),
    **_each(reading, "difference difference_update intersection intersection_update isdisjoint issubset issuperset"),
    **_each(reading, "symmetric_difference symmetric_difference_update union"),
}

make_set = reading(Set)

MODULE: Mapping[str, Builtin] = {
    "Counter": Builtin("Counter", _counter, Counter),
    "OrderedDict": Builtin("OrderedDict", lambda *items, **more: OrderedDict(make_dict(*items, **more)), OrderedDict),
    "defaultdict": Builtin("defaultdict", _default_dict, _DefaultDict),
    "deque": Builtin("deque", shallow(_Deque), _Deque),
    "namedtuple": Builtin("namedtuple", _named_tuple),
}
