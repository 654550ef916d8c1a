"""The programs of a hunt, and how their failures are sorted."""

import ast
from dataclasses import replace
from itertools import permutations, takewhile

import pytest

from regtrack.tools.hunt import scripts
from regtrack.tools.hunt.causes import Failing, why_intended
from regtrack.tools.hunt.memory import KnownCause
from regtrack.tools.hunt.parts import (
    MARKED,
    MODES,
    PRODUCERS,
    STEPS,
    Operator,
    OperatorSample,
    Tensor,
)
from regtrack.tools.hunt.programs import programs, simpler
from regtrack.tools.scripts.syntax import code_lines
from regtrack.tracker.model.failures import Failure, Link
from regtrack.tracker.model.frames import Stack
from regtrack.tracker.model.symbols import Unbacked

TENSORS = tuple(Tensor(shape, "torch.float32", -1.0, 1.0) for shape in ((5, 3), (3,)))
ADD = Operator("add", (OperatorSample("torch.add({0}, {1})", TENSORS),), True, False)


def drawn(seed):
    return [*programs([ADD] * 33, "cpu", seed, only_these=True)]


def test_a_seed_gives_the_same_short_programs_of_every_kind():
    some = drawn(1)
    assert some == drawn(1) != drawn(2)
    kinds = {(mode, producer) for mode in MODES for producer in PRODUCERS} - {("export", MARKED)}
    assert {(each.mode, each.producer) for each in some} == kinds
    assert {step for each in some for step in each.steps} == STEPS.keys()
    for program in some:
        assert ast.parse(scripts.in_eager(program) + scripts.with_backed_sizes(program))
        assert code_lines(scripts.source(program)) <= 20


def test_an_operator_that_reaches_code_of_its_own_comes_first_and_most_often():
    def reaching(name, reached):
        return Operator(name, (OperatorSample("{0}", TENSORS, reaches=(reached,)),), True, False)

    aliases = [reaching(f"alias{number}", "aten.add") for number in range(9)]
    some = [*programs([*aliases, reaching("own", "aten.own")], "cpu", 0, only_these=True)]
    names = [each.operator.name for each in some]
    assert names[0] == "own" and names.count("own") > 3 * names.count("alias0")


def test_every_step_and_pair_of_steps_runs_before_any_slow_program():
    cheap = takewhile(
        lambda each: each.mode == MODES[0], programs([ADD], "cpu", 0, only_these=False)
    )
    steps = {each.steps for each in cheap}
    assert steps == {(), *permutations(STEPS, 1), *permutations(STEPS, 2)}


def test_a_tensor_that_shares_the_dimension_is_cut_with_it():
    first, last = (scripts.source(replace(drawn(0)[0], dim=dim)) for dim in (0, 1))
    assert "y.index_select" not in first and "y.index_select(0, rows)" in last


def test_taking_parts_away_ends_at_a_plain_program():
    for program in drawn(3):
        while fewer := simpler(program):
            program = fewer[0]
        assert program.is_plain and (program.mode, program.backward) == (MODES[0], False)


def test_a_wrong_value_is_put_down_to_a_step_that_is_known_to_be_wrong():
    frames = (("/env/torch/testing/_comparison.py", 1, "assert_close"),)
    failure = Failure("exception", chain=(Link("AssertionError", frames=frames, owners="t"),))
    failing = Failing(replace(drawn(0)[0], steps=("sum", "pad")), failure)
    assert failing.cause == ("wrong-value", "pad")
    known = KnownCause("wrong-value", [])
    assert failing.known_cause({"sum": known}) and not failing.known_cause({"mean": known})


def test_a_question_from_cpp_is_one_cause_in_every_mode():
    compiled, exported = (
        Failing(drawn(0)[0], guard("Eq(u0, 3)", file))
        for file in ("_ops.py", "non_strict_utils.py")
    )
    assert exported.known_cause({compiled.cause.key: KnownCause("guard", [], compiled.question)})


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
    causes = {Failing(drawn(0)[0], guard(each, file)).cause for each in ("Eq(5*u0, 0)", other)}
    assert (len(causes) == 1) == is_same


def test_what_cannot_work_is_no_finding():
    assert why_intended(guard("u0", "_refs/a.py", "unbind")) and not why_intended(
        guard("u0", "a.py")
    )
    squeezes = replace(drawn(0)[0], is_rank_data=True)
    assert Failing(squeezes, guard("Eq(u0, 1)", "a.py")).why_intended


@pytest.mark.parametrize(
    ("asserted", "is_intended"),
    [("Ne(u0, 1)", True), ("Eq(Min(1, u0), u0)", True), ("u1 >= 5", True), ("u0 >= 1", False)],
)
def test_only_an_assertion_about_broadcasting_is_intended(asserted, is_intended):
    failure = Failure.of("RuntimeError", f"Runtime assertion failed for expression {asserted}")
    assert bool(why_intended(failure)) == is_intended
