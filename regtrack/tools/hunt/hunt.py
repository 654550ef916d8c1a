"""`regtrack hunt`: screen programs in batches, and confirm the first of each new cause."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import get_args

from regtrack.support import lanes
from regtrack.support.budget import Budget
from regtrack.support.errors import InputError, did_you_mean
from regtrack.support.files import digest
from regtrack.support.flags import filled
from regtrack.support.scratch import scratch
from regtrack.support.text import counted, snake
from regtrack.tools.hunt import confirming, scripts, view
from regtrack.tools.hunt.causes import Cause, Failing
from regtrack.tools.hunt.memory import PASSES, TOPIC, HuntMemory, KnownCause
from regtrack.tools.hunt.options import HuntOptions
from regtrack.tools.hunt.parts import Operator
from regtrack.tools.hunt.programs import Program, programs
from regtrack.tools.hunt.result import FindingKind, Hunt, HuntFinding
from regtrack.tools.hunt.screen import Screen, cost, lister
from regtrack.tracker.bench.bench import Bench
from regtrack.tracker.bisect.bisect import transitions
from regtrack.tracker.bisect.options import SearchOptions
from regtrack.tracker.catalog.repro import load_repro
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.judging import judge
from regtrack.tracker.model.options import word, words
from regtrack.tracker.model.repro import Repro

_BATCH = 64  # the `cost` of the programs in one process
_SPARE = 8  # seconds that the budget must have for each unit of that, so as to confirm it too


@dataclass
class _Hunter:
    """One hunt. `findings` are by the key of each one's cause."""

    bench: Bench
    screen: Screen
    good: Build | None
    budget: Budget
    folder: Path
    memory: HuntMemory
    search: dict[str, object] | None = None  # the options with which a regression is bisected
    findings: dict[str, HuntFinding] = field(default_factory=dict)
    programs: int = 0
    unconfirmed: int = 0

    @cached_property
    def _corpus(self) -> list[Repro]:
        repros = self.bench.catalog.all(lambda problem: None)
        return [repro for repro in repros if repro.header.signature]

    def _is_known(self, failing: Failing) -> bool:
        operator = failing.program.operator
        called = f".{operator.name.rpartition('.')[2]}("
        return operator.is_listed or any(
            called in repro.source and judge(failing.failure, repro.signature) == "bug"
            for repro in self._corpus
        )

    def _note(self, program: Program, result: str) -> None:
        if program.is_plain:
            modes = self.memory.table.setdefault(program.operator.name, {})
            if modes.get(program.mode, PASSES) == PASSES:
                modes[program.mode] = result

    def _screened(self, batch: Sequence[Program]) -> list[Failing]:
        """Those that fail in a way that is not intended."""
        runnable = self.screen.runnable(batch)
        self.programs += len(runnable)
        failing = []
        for program, (outcome, why) in zip(
            runnable, self.screen.run_programs(runnable), strict=True
        ):
            if outcome == "pass":
                self._note(program, PASSES)
            elif why and (reason := Failing(program, why).why_intended):
                self._note(program, reason)
            elif why and (outcome == "bug" or why.kind == "timeout"):
                failing.append(Failing(program, why))
        return failing

    def _unexplained(self, failing: Sequence[Failing]) -> list[list[Failing]]:
        """By cause, those that have no known one and are right with backed sizes."""
        new = [each for each in failing if not each.known_cause(self.memory.causes)]
        controls = self.screen.pass_with_backed_sizes([each.program for each in new])
        by_cause: dict[Cause, list[Failing]] = {}
        for each, passes in zip(new, controls, strict=True):
            if passes:
                by_cause.setdefault(each.cause, []).append(each)
            else:
                self._note(each.program, "it fails with backed sizes too")
        return [*by_cause.values()]

    def _report(self, failing: Failing) -> None:
        program, failure = failing
        cause = failing.cause
        known = KnownCause(cause.kind, [program.subject], failing.question)
        self.memory.causes[cause.key] = known
        name = f"{program.subject}_{program.mode}_{scripts.key(program)[:6]}"
        script = self.bench.outputs.near(self.folder / f"repro_{snake(name)}.py", "finding")
        script.write(view.as_repro(failing, self.screen.build))
        draft = self.bench.outputs.near(script.path.with_suffix(".md"), "finding")
        finding = HuntFinding(
            script=str(script.path),
            draft=str(draft.path),
            kind=cause.kind,
            failure=failure.summary(),
            operators=known.operators,
            known=self._is_known(failing),
            mode=program.mode,
            passes_on=self.good.label if self.good else None,
        )
        self.findings[cause.key] = finding
        self.bench.progress.say(f"  {cause.kind:<11} {program.subject}: {finding.failure}")
        try:
            finding.regressed = self._bisected(script.path)
        finally:  # Ctrl-C loses only the bisection
            shown = self.bench.posting.fit_result(finding)
            machine = self.screen.trials.machine
            draft.write(view.as_draft(program, shown, self.screen.build, machine))

    def _bisected(self, script: Path) -> list[tuple[str, str]]:
        """The builds between which it regressed, as far as the budget lets a search confirm."""
        if self.search is None or not self.budget.allows_more():
            return []
        asked = filled(SearchOptions, {**self.search, "budget": self.budget.left})
        found = transitions(self.bench, load_repro(script), asked).transitions
        return [(t.before, t.after) for t in found if t.kind == "regressed" and t.confirmed]

    def _confirmed(self, alike: Sequence[Failing]) -> Failing | None:
        """The first of a cause's programs that bears it out, reduced."""
        for found in alike:
            if self.good and not confirming.passes_on(self.screen, self.good, found.program):
                continue
            failing = confirming.reduced(self.screen, found)
            if failing.known_cause(self.memory.causes) or failing.why_intended:
                return None
            if failing != found and not self._is_still_a_finding(failing.program):
                failing = found
            if confirming.is_confirmed(self.screen, failing):
                return failing
        return None

    def _is_still_a_finding(self, program: Program) -> bool:
        """Reducing may lead to a program that is wrong with backed sizes, or on the good build."""
        if self.good and not confirming.passes_on(self.screen, self.good, program):
            return False
        return all(self.screen.pass_with_backed_sizes([program]))

    def _settle(self, failing: Sequence[Failing]) -> bool:
        """Put each down to its cause. Returns whether the budget left none unconfirmed."""
        new = self._unexplained(failing)
        width = self.screen.trials.width(self.screen.request)
        while new and self.budget.allows_more():
            for each in lanes.together(*(partial(self._confirmed, some) for some in new[:width])):
                if each and not each.known_cause(self.memory.causes):
                    self._report(each)
            del new[:width]
        self.unconfirmed += len(new)
        for each in failing:
            known = each.known_cause(self.memory.causes)
            if known and each.program.is_plain:
                self._note(each.program, each.failure.summary())
                if each.program.subject not in known.operators:
                    known.operators.append(each.program.subject)
        return not new

    def _next_batch(self, waiting: Iterator[Program]) -> dict[str, Program]:
        """By their keys."""
        share = min(_BATCH, 2 + self.budget.left / _SPARE)
        batch: dict[str, Program] = {}
        for program in waiting:
            if (key := scripts.key(program)) not in self.memory.tried:
                batch[key] = program
            if cost([*batch.values()]) > share * self.screen.trials.width(self.screen.request):
                break
        return batch

    def run(self, waiting: Iterator[Program], save: Callable[[], None]) -> None:
        while (batch := self._next_batch(waiting)) and self.budget.allows_more():
            if self._settle(self._screened([*batch.values()])):
                self.memory.tried.update(batch)
            save()
            self.bench.progress.say(
                f"{counted(self.programs, 'program')}, {counted(len(self.findings), 'finding')}"
                f" in {self.budget.spent:.0f} s"
            )


def _operators(screen: Screen, names: Sequence[str]) -> list[Operator]:
    operators = screen.operators(names)
    for name in set(names) - {operator.name for operator in operators}:
        known = {operator.name for operator in screen.operators(())}
        tip = did_you_mean(name, known) or "Name it as op_db does, such as nn.functional.relu."
        raise InputError(f"torch {screen.build.label} has no operator {name!r} to hunt in.", tip)
    return operators


def _harm(finding: HuntFinding) -> tuple[int, int]:
    return get_args(FindingKind).index(finding.kind), -len(finding.operators)


def hunt(bench: Bench, options: HuntOptions) -> Hunt:
    budget = Budget(options["budget"])
    torch = word(options["torch"])
    request, _ = bench.requests.subject(lister(), options, [torch])
    lay = bench.patches.layer(word(options["patch"]), None)
    with ExitStack() as stack:
        build = stack.enter_context(bench.provider.use(bench.finder.one(torch)))
        build = lay(build) if lay else build
        good = None
        if options["good"]:
            good = stack.enter_context(bench.provider.use(bench.finder.one(word(options["good"]))))
        request = replace(request, device=bench.trials.device_for(build, request))
        screen = Screen(
            bench.trials, build, request, stack.enter_context(scratch(bench.settings.home))
        )
        topic = TOPIC + digest(build.key, request.device, request.variant.key, good and good.key)
        is_stock = not (build.overlay or request.variant.key or good)
        memory = bench.store.recall(lister(), topic, "", HuntMemory) or HuntMemory(
            build.label, request.device, is_stock
        )
        reported_before = len(memory.causes)
        hunter = _Hunter(bench, screen, good, budget, Path(options["output"] or "hunt"), memory)
        if good and not (build.overlay or request.variant.key):
            hunter.search = {"start": options["good"], "end": torch, "device": request.device}
        bench.progress.say(f"Listing the operators of torch {build.label}")
        operators = _operators(screen, words(options["ops"]))
        save = partial(bench.store.remember, lister(), topic, "", memory)
        waiting = programs(
            operators, request.device, options["seed"], only_these=bool(options["ops"])
        )
        try:
            hunter.run(waiting, save)
        except KeyboardInterrupt:
            budget.ending = "interrupted"
            save()
    with_samples = {operator.name for operator in operators if operator.samples}
    return Hunt(
        torch=build.label,
        device=request.device,
        programs=hunter.programs,
        findings=sorted(hunter.findings.values(), key=_harm),
        reported_before=reported_before,
        unconfirmed=hunter.unconfirmed,
        untested=sorted({operator.name for operator in operators} - with_samples),
        ended=budget.ending,
    )
