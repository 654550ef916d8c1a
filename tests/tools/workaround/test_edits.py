"""The edits that are proposed. Whether one is right is for the trials to say."""

import ast
import textwrap

import pytest

from regtrack.tools.workaround.edits import assumptions, branches, loops, values
from regtrack.tools.workaround.edits.marking import marked
from regtrack.tools.workaround.edits.spot import Spot


def spot(body, line=2):
    return Spot.at("def f(x, n):  # \u00e9\n" + textwrap.indent(body, "    ") + "\n", line)


def edits(place):
    kinds = (branches.without_branch, loops.without_loop, values.in_the_graph)
    return [each.source for kind in kinds for each in kind(place)]


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("if x.sum().item() > 0:\n    x += 1\nreturn x", "x = torch.where(x.sum() > 0, x + 1, x)"),
        ("if n > 0:\n    return x / n\nreturn x", "x / torch.where(n > 0, n, 1)"),
        (
            "if n:\n    a = x\n    x = a * 2\nreturn x",
            "torch.cond(n != 0, lambda: x * 2, lambda: x.c",
        ),
        ("if n is not None and n.any():\n    x = -x\nreturn x", "-x, x) if n is not None else x"),
        (
            "if n is not None and n.any():\n    x[n] = 0\nreturn x",
            "if n is not None:\n        x[n]",
        ),
        ("if n != 3:\n    raise ValueError\nreturn x", "torch._check(n == 3)"),
        ("if not len(x):\n    return n\nreturn x.sum()", "x.shape[0] == 0"),
        ("assert 0 < n < 3", "torch._assert_async((0 < n) & (n < 3))"),
        ("for i in range(n):\n    n = n + x[:, i]\nreturn n", "for i in range(x.shape[1]):"),
        ("while x.max() > 1:\n    x = x / 2\nreturn x", "lambda x: (x / 2,)"),
        ("return '\u00e9', x[: max(n, 1)]", "'\u00e9', x[: torch.sym_max(n, 1)]"),
    ],
)
def test_it_proposes(body, wanted):
    sources = edits(spot(body))
    assert any(wanted in source for source in sources), sources
    assert all(source.startswith("def f(x, n):  # \u00e9\n") for source in sources)


def test_an_elif_stays_the_other_arm_of_its_if():
    place = spot("if n is None:\n    x = 0\nelif n > 0:\n    x = 1\nreturn x", 4)
    (chosen, *_) = (source for source in edits(place) if "where" in source)
    assert ast.unparse(ast.parse(chosen).body[0].body[0].orelse) == "x = torch.where(n > 0, 1, x)"


def test_a_guard_is_answered_both_ways_in_the_users_terms():
    found = assumptions.either_answer(spot("return x"), "Eq(Mod(u0, 2), 0)", {"u0": "x.shape[0]"})
    assert [each.assumes for each in found] == ["x.shape[0] % 2 != 0", "x.shape[0] % 2 == 0"]
    assert not [*assumptions.either_answer(spot("return x"), "u0 < s3", {"u0": "n"})]


def test_only_the_tests_that_an_edit_replaces_must_go_both_ways():
    original = "def f(x, n):\n    if n:\n        x = 1\n    return 2 if x else 3\ndef g(): pass"
    found = marked(original, original.replace("2 if x else 3", "x"))
    assert (found.functions, found.tests) == (1, ["`x` on line 4"])
