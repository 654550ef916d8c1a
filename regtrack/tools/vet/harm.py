"""Programs with a change and without it, and what counts as harm. `explain` asks the same."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import msgspec

from regtrack.support.budget import Budget
from regtrack.tools.vet.changes import ChangedFunction, Statement
from regtrack.tracker.catalog.healthy import healthy_programs
from regtrack.tracker.evidence.trials import Trials
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.header import expected_outcome
from regtrack.tracker.model.judging import Judged, decide
from regtrack.tracker.model.observation import Observation
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.model.request import Instruments, Request
from regtrack.tracker.model.signatures import Signature
from regtrack.tracker.model.trial import Trial

_AT_ONCE = 8  # trials for each core in one batch. The budget's end loses only the last batch
_SECONDS = 120  # for one of the other programs
_SEED = 1  # with and without the change, so that both sides draw the same inputs
_BACKENDS = {  # the cheapest first, each with the files that it runs
    "eager": "torch/_dynamo/",
    "aot_eager": "torch/(?!_inductor|_decomp|_refs|_prims)",
    "aot_eager_decomp_partition": "torch/(?!_inductor/(?!decomposition))",
    "inductor": "",
}


def cheapest_backend(files: Sequence[str]) -> str:
    """One that runs all these files. With none, it is not known what has changed."""
    if not files:
        return "inductor"
    return next(
        name for name, runs in _BACKENDS.items() if all(re.match(runs, file) for file in files)
    )


def other_programs(
    build: Build, files: Sequence[str], corpus: Iterable[Repro], device: str
) -> dict[str, Request]:
    """By name: the healthy programs, and the bundled repros that can run on this build."""
    if not build.has_compiler:
        return {}
    backend = cheapest_backend(files)
    # Their files hold settings that would otherwise keep them from a parent with the patterns.
    asked = Instruments(capture=True, patterns=backend == "inductor")
    programs = {
        name: replace(each, instruments=asked, timeout=_SECONDS)
        for name, each in healthy_programs(backend, device).items()
    }
    asked = Instruments(capture=True)
    for repro in corpus:
        expected = {expected_outcome(repro.header, each, build.version) for each in (device, "cpu")}
        if repro.is_bundled and expected & {"pass", "bug"}:
            programs[repro.name] = Request(repro, device, timeout=_SECONDS, instruments=asked)
    return programs


def is_harm(before: Judged, after: Judged) -> bool:
    """A pass that is lost, or an error that has become a wrong value."""
    was, old = before
    now, new = after
    if now not in ("bug", "other") or new is None:
        return False
    return was == "pass" or (
        was == "bug" and new.is_wrong_value and not (old and old.is_wrong_value)
    )


def unfixed(request: Request) -> Request:
    return replace(request, variant=replace(request.variant, fixes=(), named=False))


@dataclass
class Harm:
    """What a change did to other programs, each by its name."""

    ran: list[str] = field(default_factory=list)  # the budget left no time for the rest
    passed: dict[str, Observation] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)  # with the failure


@dataclass
class CodeChange:
    """A patch, which `patched` has, or some fixes, which each request has."""

    trials: Trials
    stock: Build
    patched: Build
    functions: Sequence[ChangedFunction]
    lines_run: dict[str, set[int]] = field(default_factory=dict)  # of those functions, by file

    @property
    def covering(self) -> Instruments:
        """Those with which a trial notes the changed lines that it runs."""
        spans: dict[str, list[tuple[int, int]]] = {}
        for each in self.functions:
            spans.setdefault(each.file, []).append((each.first, each.last))
        return Instruments(cover=spans, hasty=True, seed=_SEED)

    def _covered(self, request: Request) -> Request:
        own = request.instruments or Instruments()
        asked = msgspec.structs.replace(self.covering, patterns=own.patterns, capture=own.capture)
        return replace(request, instruments=asked)

    def _note_lines(self, trials: Sequence[Trial]) -> None:
        for seen in filter(None, (trial.observed for trial in trials)):
            for file, lines in seen.lines.items():
                self.lines_run.setdefault(file, set()).update(lines)

    def before(self, requests: Sequence[Request]) -> list[Judged]:
        asked = Instruments(hasty=True, seed=_SEED)
        stock = [replace(unfixed(each), instruments=asked) for each in requests]
        return [decide(trial.failure, None) for trial in self.trials.try_out(self.stock, stock)]

    def after(
        self, requests: Sequence[Request], signature: Signature | None = None
    ) -> list[Judged]:
        trials = self.trials.try_out(self.patched, [*map(self._covered, requests)])
        self._note_lines(trials)
        return [decide(trial.failure, signature) for trial in trials]

    def harm(self, programs: Mapping[str, Request], budget: Budget) -> Harm:
        """Only what does not pass with the change is run without it too."""
        found = Harm()
        waiting = list(programs)
        while waiting:
            size = _AT_ONCE * self.trials.width(programs[waiting[0]])
            names = waiting[:size]
            del waiting[:size]
            plan = [(self.patched, self._covered(programs[name])) for name in names]
            trials = self.trials.try_within(budget, plan)
            if trials is None:
                break
            self._note_lines(trials)
            found.ran += names

            failing = {}
            for name, trial in zip(names, trials, strict=True):
                outcome, why = decide(trial.failure, None)
                if why:
                    failing[name] = outcome, why
                else:
                    found.passed[name] = trial.observed or Observation()
            on_stock = self.before([programs[name] for name in failing])
            for (name, after), before in zip(failing.items(), on_stock, strict=True):
                if is_harm(before, after):
                    found.broken[name] = f"{name} ({after[1].summary()})"
        return found

    def unrun(self) -> list[Statement]:
        """The new statements that no trial has run."""
        added = {(new.file, new.line): new for each in self.functions for new in each.statements}
        return [new for new in added.values() if new.line not in self.lines_run.get(new.file, ())]
