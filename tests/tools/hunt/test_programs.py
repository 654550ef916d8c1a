"""The programs of a hunt, and how their failures are sorted."""

import ast

import pytest

from regtrack.tools.hunt.causes import cause_of, is_asserted, why_intended
from regtrack.tools.hunt.programs import MODES, PRODUCERS, Operator, Sample, Tensor, programs
from regtrack.tools.scripts.syntax import code_lines
from regtrack.tracker.model.failures import Failure, Link
from regtrack.tracker.model.frames import Stack
from regtrack.tracker.model.symbols import Unbacked

TENSORS = tuple(Tensor(shape, "torch.float32", -1.0, 1.0) for shape in ((5, 3), (3,)))
ADD = Operator("add", (Sample("torch.add({0}, {1})", TENSORS),), True, False)


def drawn(seed):
    return [*programs([ADD], "cpu", seed, 200)]


def test_a_seed_gives_the_same_short_programs_of_every_kind():
    some = drawn(1)
    assert [each.key for each in some] == [each.key for each in drawn(1)]
    assert [each.key for each in some] != [each.key for each in drawn(2)]
    assert {(each.mode, each.producer) for each in some} == {
        (m, p) for m in MODES for p in PRODUCERS
    }
    for program in some:
        assert ast.parse(program.in_eager()) and code_lines(program.source()) <= 22


def test_a_tensor_that_shares_the_dimension_is_cut_with_it():
    first, last = (next(p for p in drawn(0) if p.dim == dim and p.is_plain) for dim in (0, 1))
    assert "y.index_select" not in first.source() and "y.index_select(0, rows)" in last.source()


def guard(expression, file, operator="add"):
    asker = Stack(((f"/env/torch/{file}", 7, "f"),), "t")
    program = Stack((("/p/a.py", 3, "f"),), "u")
    unbacked = Unbacked(expression, False, operator, program, asker)
    return Failure("exception", chain=(Link("GuardOnDataDependentSymNode", unbacked=unbacked),))


@pytest.mark.parametrize(
    ("file", "other", "is_same"),
    [
        ("_refs/a.py", "u3 > 4", True),
        ("_ops.py", "Eq(12*u3, 0)", True),
        ("_ops.py", "u3 > 4", False),
    ],
)
def test_guards_share_a_cause_by_their_site_or_from_cpp_by_their_form(file, other, is_same):
    causes = {cause_of(drawn(0)[0], guard(each, file)) for each in ("Eq(5*u0, 0)", other)}
    assert (len(causes) == 1) == is_same


def test_what_cannot_work_is_no_finding():
    assert why_intended(guard("u0", "_refs/a.py", "unbind")) and not why_intended(
        guard("u0", "a.py")
    )
    assert is_asserted(
        Failure.of("RuntimeError", "Runtime assertion failed for expression Ne(u0, 1)")
    )
    assert not is_asserted(Failure.of("NameError", "name 'u0' is not defined"))
