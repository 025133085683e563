"""A spec reaches nothing outside the allow-list, and costs no more than the limits, by any route."""

import os
import subprocess
import sys
import tracemalloc

import pytest

from nnspec.model import limits
from nnspec.model.errors import InvalidError, LimitError
from tests.support import specs

PRELUDE = "import collections, copy, functools, itertools, math, operator, random, numpy as np\n"
SMALL = limits.Limits(steps=100_000, value_size=100_000)
DOUBLED = "t = u = (1,)\nfor _ in range(60): t, u = (t, t), (u, u)\n"
DEEP = "t = ()\nfor _ in range(500): t = (t,)\n"


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("import os", "os"),
        ("from numpy import load", "load"),
        ("import numpy.ctypeslib", "ctypeslib"),
        ("import sys; sys.modules", "modules"),
        ("open('x')", "open"),
        ("eval('1')", "eval"),
        ("__import__('os')", "__import__"),
        ("().__class__", "__class__"),
        ("(lambda: 0).__globals__", "__globals__"),
        ("(x for x in []).gi_frame", "gi_frame"),
        ("len.function", "function"),
        ("int.instances", "instances"),
        ("getattr(1, '__class__')", "__class__"),
        ("operator.attrgetter('__class__')(1)", "__class__"),
        ("'{0.__class__}'.format(1)", "__class__"),
        ("'{0:{0.__class__}}'.format(1)", "__class__"),
        ("str.format('{a[0].__doc__}', a=[1])", "__doc__"),
        ("f'{len.__self__}'", "__self__"),
        ("np.zeros(1).tofile('x')", "tofile"),
        ("np.zeros(1).ctypes", "ctypes"),
        ("np.zeros(1).dtype.type", "type"),
        ("np.zeros(1, 'O')", "'O'"),
        ("np.zeros(1, 'U99999999')", "U99999999"),
        ("np.zeros(1, (float, (9999, 9999)))", "expected numbers"),
        ("np.array([len])", "expected numbers"),
        ("np.array(None)", "object"),
        ("math.pi = 3", "pi"),
        ("collections.namedtuple('a', ['b=print(1)'])", "cannot name"),
        ("type(iter([]))()", "cannot call"),
        ("try: pass", "try"),
        ("with a: pass", "with"),
        ("def f(): yield", "yield"),
    ],
)
def test_is_refused_by_name(script, named):
    with pytest.raises(InvalidError, match=named) as caught:
        specs.variables(PRELUDE + script)
    assert caught.value.location.line == 2


COSTLY = """
while True: pass
for _ in range(10**12): pass
[0 for _ in range(10**12)]
[x + 1 for x in range(10**12)]
[0] * 10**10
[0] * np.int64(10**10)
'a' * 10**10
[*range(10**10)]
a, *b = range(10**10)
x = []; x += range(10**10)
x = []; x[:] = range(10**10)
max(*range(10**10))
list(range(10**10))
set(range(10**10))
dict.fromkeys(range(10**10))
sum(range(10**10))
sorted(itertools.count())
all(itertools.repeat(1))
0.5 in range(10**12)
next(filter(callable, range(10**12)))
next(itertools.islice(range(10**12), 10**11, None))
list(itertools.chain.from_iterable(itertools.repeat([])))
itertools.product([1], repeat=10**10)
itertools.combinations([1], 10**10)
list(itertools.permutations(range(30)))
list(map(list, [range(10**10)]))
collections.deque(range(10**10))
collections.deque([1]) * 10**10
list(collections.Counter({1: 10**10}).elements())
{n * (2**61 - 1): 0 for n in range(999)}
set(range(0, 999 * (2**61 - 1), 2**61 - 1))
9 ** 9 ** 9
1 << 10**10
pow(9, 10**10)
round(1, -10**9)
int('f' * 50000, 16)
functools.reduce(operator.mul, [2**60] * 1000)
math.factorial(10**8)
math.comb(10**9, 10**8)
math.prod(range(1, 10**6))
random.getrandbits(10**10)
random.choices([1], k=10**10)
random.sample(range(10**10), 10**9)
'%9999999999d' % 1
'%*d' % (10**9, 1)
'%(a)999999999d' % {'a': 1}
'{:9999999999}'.format(1)
f'{1.0:.999999999f}'
''.ljust(10**10)
('a' * 9999).join(['b'] * 9999)
('a' * 9999).replace('a', 'b' * 9999)
('{0}' * 9999).format('a' * 9999)
np.zeros(10**10)
min(iter([np.zeros((3000, 1)), [0] * 10**6]))
sorted([0, 1], key=lambda at: [np.zeros((3000, 1)), [0] * 10**6][at])
np.zeros((3000, 1)) in iter([[0] * 10**6])
np.zeros((0, 10**10)).sum(axis=0)
np.zeros(0).reshape(10**10, 0).tolist()
np.array([range(10**10)])
np.array([[0] * 9999] * 9999)
np.arange(0, 1, 1e-10)
np.linspace(0, 1, 10**10)
np.eye(10**5)
np.ones((9999, 1)) + np.ones(9999)
np.ones((9999, 1)) == np.ones(9999)
np.maximum(np.ones((9999, 1)), np.ones(9999))
[np.ones((9999, 1))] == [np.ones(9999)]
[np.ones(9999)].index([[0]] * 9999)
max(np.ones((9999, 1)), np.ones(9999))
np.var(np.ones((9999, 1)), mean=np.ones(9999))
np.argwhere(np.ones([2] * 16))
np.linspace(np.ones((9999, 1)), np.ones(9999), 0)
np.ones((9999, 1)) @ np.ones((1, 9999))
np.outer(np.ones(9999), np.ones(9999))
np.ones((1, 9999))[[0] * 9999]
np.ones((2, 2))[np.zeros((9999, 1), int), np.zeros(9999, int)]
np.ones((1, 9999)).take([0] * 9999, 0)
np.ones(1).repeat(10**10)
np.tile([1], (10**5, 10**5))
np.indices((10**5, 10**5))
np.insert(np.zeros((1, 10**5)), [0] * 10**5, 1, axis=0)
list(np.ndindex(10**5, 10**5))
list(np.ndindex((10**5, 10**5)))
np.tensordot(np.zeros(10**5), np.zeros(10**5), 0)
np.pad([1], 10**10)
np.broadcast_to(1, (10**5, 10**5))
np.concatenate([np.ones(9999)] * 9999)
np.array_split([1], 10**9)
np.random.rand(10**5, 10**5)
np.random.normal(size=10**10)
np.random.permutation(10**10)
x = []; x.append(x); x == [x]
""".strip().splitlines()
COSTLY += [
    "x = 3\nwhile True: x *= x",
    "x = 3\nwhile True: x += x",
    "x = 'a'\nwhile True: x += x",
    "x = []\nwhile True: x.append([0] * 9999)",
    "def f(): return f()\nf()",
    "def f(n): return n and f(n - 1) + f(n - 1)\nf(90)",
    "def f(x): return sorted([x], key=f)\nf(0)",
    "i = iter([1])\nfor _ in range(6000): i = zip(i)\nnext(i)",
    "(" * 200 + ")" * 200,
    "-" * 3000 + "1",
    "x" + ".y" * 2000,
    *(DOUBLED + use for use in ("{t}", "{t: 1}", "{}.get(t)", "t == u", "t in [u]", "str(t)", "'%s' % (t,)", "f'{t}'")),
    *(
        DOUBLED + use
        for use in ("max(x for x in (t, u))", "sorted([1, 2], key=lambda _: t)", "np.array(t)", "assert 0, t")
    ),
    *(DEEP + use for use in ("{t}", "{}[t]", "repr(t)", "copy.deepcopy(t)")),
]


@pytest.mark.parametrize("script", COSTLY, ids=lambda script: script[-50:])
def test_is_refused_before_the_memory_is_taken(script):
    specs.variables(PRELUDE)
    tracemalloc.start()
    try:
        with limits.applied(SMALL), pytest.raises(LimitError) as caught:
            specs.variables(PRELUDE + script)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 50_000_000
    assert caught.value.location.line > 1


def test_a_limit_can_be_raised():
    script = "def f(n): return n and 1 + f(n - 1)\nr = f(150)"
    with pytest.raises(LimitError, match="nesting limit"):
        specs.variables(script)
    with limits.applied(limits.Limits(nesting=200)):
        assert specs.variables(script)["r"] == 150


def test_variations_count_against_the_limit_on_tests():
    script = """
        x, y = Input("x", ("TENSOR_FLOAT32", [1])), Output("y", ("TENSOR_FLOAT32", [1]))
        Model().Operation("RELU", x).To(y)
        example = Example({x: [1], y: [1]})
        for _ in range(40): example.AddRelaxed()
    """
    with pytest.raises(LimitError, match="tests limit"):
        specs.read(script)


def test_one_spec_does_not_change_the_next():
    script = "import random, numpy\nr = random.random(), numpy.random.rand()"
    assert specs.variables(script)["r"] == specs.variables(script)["r"]


def test_nothing_that_a_spec_sees_depends_on_the_run():
    script = "r = str([list(set('abcdefgh')), {None, 'x', 1}.pop(), lambda: 0, iter([]), len, np.empty(9)])"
    code = f"from tests.support import specs; print(specs.variables({script!r})['r'])"
    outputs = {
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(outputs) == 1


def test_print_goes_to_standard_error(capsys):
    specs.variables("import sys\nprint(1, [2], sep='-', file=sys.stdout)")
    assert capsys.readouterr() == ("", "1-[2]\n")
