"""`regtrack hunt`: screen programs in batches, and confirm the first of each new cause."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import get_args

from regtrack.support import lanes
from regtrack.support.budget import Budget
from regtrack.support.errors import InputError, did_you_mean
from regtrack.support.files import digest
from regtrack.support.scratch import scratch
from regtrack.support.text import counted
from regtrack.tools.hunt import confirming, view
from regtrack.tools.hunt.causes import Cause, cause_of, is_asserted, why_intended
from regtrack.tools.hunt.memory import PASSES, TOPIC, HuntMemory, KnownCause
from regtrack.tools.hunt.options import HuntOptions
from regtrack.tools.hunt.programs import Operator, Program, programs
from regtrack.tools.hunt.result import FindingKind, Hunt, HuntFinding
from regtrack.tools.hunt.screen import Screen, lister
from regtrack.tracker.bench.bench import Bench
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.failures import Failure
from regtrack.tracker.model.judging import judge
from regtrack.tracker.model.options import word, words

_BATCH = 8  # programs in one process
_ROUNDS = 12  # of drawn programs for each operator, after which a hunt has ended
_Failing = tuple[Program, Failure]


@dataclass
class _Hunter:
    """One hunt. `findings` are by the key of each one's cause."""

    bench: Bench
    screen: Screen
    good: Build | None
    budget: Budget
    folder: Path
    memory: HuntMemory
    findings: dict[str, HuntFinding] = field(default_factory=dict)
    programs: int = 0
    unconfirmed: int = 0

    def _is_known(self, program: Program, failure: Failure) -> bool:
        called = re.compile(rf"\.{re.escape(program.operator.name.rpartition('.')[2])}\(")
        corpus = (
            r for r in self.bench.catalog.all(lambda problem: None) if called.search(r.source)
        )
        is_tracked = any(
            r.header.signature and judge(failure, r.signature) == "bug" for r in corpus
        )
        return program.operator.is_listed or is_tracked

    def _note(self, program: Program, result: str) -> None:
        if program.is_plain:
            modes = self.memory.table.setdefault(program.operator.name, {})
            if modes.get(program.mode, PASSES) == PASSES:
                modes[program.mode] = result

    def _screened(self, batch: Sequence[Program]) -> list[_Failing]:
        """Those that fail, in a way that is not intended, and are right with backed sizes."""
        runnable = [each for each in self.screen.with_sizes(batch) if each.size in each.sizes]
        failing = []
        for program, (outcome, why) in zip(
            runnable, self.screen.run([p.source() for p in runnable]), strict=True
        ):
            self.programs += 1
            if outcome == "pass":
                self._note(program, PASSES)
            elif why and (reason := why_intended(why)):
                self._note(program, reason)
            elif why and is_asserted(why):
                self._note(program, "it asserts an assumption about the size")
            elif why and (outcome == "bug" or why.kind == "timeout"):
                failing.append((program, why))
        new = [each for each in failing if cause_of(*each).key not in self.memory.causes]
        controls = self.screen.run(
            [replace(program, is_backed=True).source() for program, _ in new]
        )
        for each, (outcome, _) in zip(new, controls, strict=True):
            if outcome != "pass":
                self._note(each[0], "it fails with backed sizes too")
                failing.remove(each)
        return failing

    def _report(self, program: Program, cause: Cause, failure: Failure) -> None:
        stem = re.sub(
            r"\W+", "_", f"{program.operator.name}_{program.mode}_{program.key[:6]}"
        ).strip("_")
        script = self.bench.outputs.near(self.folder / f"repro_{stem}.py", "finding")
        script.write(view.as_repro(program, cause, failure, self.screen.build))
        draft = self.bench.outputs.near(script.path.with_suffix(".md"), "finding")
        self.findings[cause.key] = finding = HuntFinding(
            script=str(script.path),
            draft=str(draft.path),
            kind=cause.kind,
            failure=failure.summary(),
            operators=self.memory.causes[cause.key].operators,
            known=self._is_known(program, failure),
            mode=program.mode,
            passes_on=self.good.label if self.good else None,
        )
        shown = self.bench.posting.fit_result(finding)
        draft.write(view.as_draft(program, shown, self.screen.build, self.screen.trials.machine))
        self.bench.progress.say(f"  {cause.kind:<11} {program.operator.name}: {finding.failure}")

    def _confirm(self, cause: Cause, failing: Sequence[_Failing]) -> None:
        """By the first of its programs that bears it out."""
        for program, failure in failing:
            if self.good and not confirming.passes_on(self.screen, self.good, program):
                continue
            if confirming.is_confirmed(self.screen, program, cause, failure):
                self.memory.causes[cause.key] = KnownCause(cause.kind, [program.operator.name])
                self._report(program, cause, failure)
                return

    def _settle(self, failing: Sequence[_Failing]) -> list[Program]:
        """Put each down to its cause. Returns those that the budget left unconfirmed."""
        by_cause: dict[Cause, list[_Failing]] = {}
        for each in failing:
            by_cause.setdefault(cause_of(*each), []).append(each)
        new = [cause for cause in by_cause if cause.key not in self.memory.causes]
        width = self.screen.trials.width(self.screen.request)
        while new and self.budget.allows_more():
            lanes.together(
                *(partial(self._confirm, cause, by_cause[cause]) for cause in new[:width])
            )
            del new[:width]
        self.unconfirmed += len(new)
        for cause, some in by_cause.items():
            known = self.memory.causes.get(cause.key)
            if known is None:
                continue
            for program, failure in some:
                self._note(program, failure.summary())
                if program.operator.name not in known.operators:
                    known.operators.append(program.operator.name)
        return [program for cause in new for program, _ in by_cause[cause]]

    def run(self, waiting: Iterator[Program], save: Callable[[], None]) -> None:
        size = _BATCH * self.screen.trials.width(self.screen.request)
        untried = (program for program in waiting if program.key not in self.memory.tried)
        while (
            batch := list({each.key: each for each in islice(untried, size)}.values())
        ) and self.budget.allows_more():
            left = self._settle(self._screened(batch))
            self.memory.tried |= {each.key for each in batch} - {each.key for each in left}
            save()
            self.bench.progress.say(
                f"{counted(self.programs, 'program')}, {counted(len(self.findings), 'finding')}"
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
        bench.progress.say(f"Listing the operators of torch {build.label}")
        operators = _operators(screen, words(options["ops"]))
        save = partial(bench.store.remember, lister(), topic, "", memory)
        try:
            hunter.run(programs(operators, request.device, options["seed"], _ROUNDS), save)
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
