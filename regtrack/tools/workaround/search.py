"""The search for workarounds: screen many candidates cheaply, and prove the best few."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from regtrack.support.budget import Budget
from regtrack.support.progress import Progress
from regtrack.tools.ablate.result import Ablation
from regtrack.tools.workaround import candidates, disabling
from regtrack.tools.workaround.candidates import Candidate
from regtrack.tools.workaround.result import Workaround
from regtrack.tracker.evidence.plain import proofs
from regtrack.tracker.evidence.trials import Trials
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.header import ORACLES
from regtrack.tracker.model.judging import decide, judge
from regtrack.tracker.model.observation import Observation
from regtrack.tracker.model.request import Instruments, Override, Request
from regtrack.tracker.model.signatures import Signature
from regtrack.tracker.model.trial import Trial

_MOST_DISABLINGS = 16


def with_prefix(request: Request, code: str) -> Request:
    """The code goes before the script, but after any import from __future__."""
    lines = request.repro.source.split("\n")
    futures = [
        node.end_lineno or 0
        for node in request.repro.tree.body
        if isinstance(node, ast.ImportFrom) and node.module == "__future__"
    ]
    place = max(futures, default=0)
    return request.with_source("\n".join([*lines[:place], code, *lines[place:]]))


def with_eager_oracle(request: Request) -> Request:
    oracles = tuple(name for name in ORACLES if name in (*request.variant.oracles, "eager"))
    return replace(request, variant=replace(request.variant, oracles=oracles))


def is_clean_pass(trial: Trial, signature: Signature | None) -> bool:
    """Neither the bug nor any other failure."""
    return judge(trial.failure, signature) == judge(trial.failure, None) == "pass"


@dataclass
class WorkaroundSearch:
    """Looks for changes under which one repro passes on one build and still compiles something."""

    trials: Trials
    progress: Progress
    budget: Budget
    build: Build
    request: Request
    signature: Signature | None
    ablation: Ablation
    notes: list[str] = field(default_factory=list)
    _whole: int | None = None  # the operators that the script compiles as it is written

    def run(self, most: int) -> list[Workaround]:
        """At most so many, those that keep the most compiled first."""
        (baseline,) = self._screen([""])
        seen = baseline.observed or Observation()
        failure = decide(baseline.failure, self.signature)[1]
        if failure and failure.is_check:  # an error in the compiler hides later graphs
            self._whole = seen.operators
        found: list[Workaround] = []
        for passing in self._rounds(baseline):
            for candidate in passing:
                if len(found) < most and (proven := self._prove(candidate)):
                    found.append(proven)
            if len(found) >= most:
                break
        return sorted(found, key=lambda each: -each.operators)

    def _rounds(self, baseline: Trial) -> Iterator[list[Candidate]]:
        """Each kind of change in turn, the least invasive first: those that pass the screen."""
        source = self.request.repro.source
        uses = baseline.details.uses
        chain = baseline.failure.chain if baseline.failure else ()
        error = "\n".join(link.message for link in chain)
        yield self._passing(list(candidates.aimed_changes(self.ablation, error, source)))
        yield self._within(list(candidates.setting_groups(self.ablation.layer, source)))
        yield self._passing(list(candidates.tracing_changes(uses, source)))
        suspects = disabling.lines_in(error)[::-1]
        if location := self.ablation.location:
            suspects.insert(0, (location.file, location.line))
        functions = disabling.disablings(
            self.request.repro,
            baseline.observed.traced if baseline.observed else [],
            suspects,
            is_fullgraph=any(use.get("fullgraph") for use in uses),
        )[:_MOST_DISABLINGS]
        width = self.trials.width(self.request)
        for start in range(0, len(functions), width):
            if passing := self._passing(functions[start : start + width]):
                yield passing[:1]
                return

    def _screen(self, codes: Sequence[str]) -> list[Trial]:
        """With the lowest backend that shows the bug, which is often ten times as quick."""
        backend = self.ablation.backend
        override = Override(compile={"backend": backend} if backend else {})
        instruments = Instruments(override=override, capture=True, seed=self.ablation.seed)
        asked = replace(self.request, instruments=instruments)
        requests = [with_prefix(asked, code) if code else asked for code in codes]
        return self.trials.try_out(self.build, requests)

    def _compiled_if_passing(self, some: Sequence[Candidate]) -> list[int]:
        """For each, the operators that it leaves compiled. 0 if it fails, or time has run out."""
        codes = [each.code for each in some]
        counts = [0] * len(codes)
        width = self.trials.width(self.request)
        for start in range(0, len(codes), width):
            if not self.budget.allows_more():
                break
            for place, trial in enumerate(self._screen(codes[start : start + width]), start):
                seen = trial.observed or Observation()
                file, lines = some[place].uncompiled
                is_untrue = any(name == file and line in lines for name, line, _ in seen.traced)
                if is_clean_pass(trial, self.signature) and not is_untrue:
                    counts[place] = seen.operators or len(seen.graphs)
        return counts

    def _passing(self, some: Sequence[Candidate]) -> list[Candidate]:
        """Those that pass the screen and leave something compiled, the most first."""
        counts = self._compiled_if_passing(some)
        for candidate, count in zip(some, counts, strict=True):
            self.progress.say(f"  {'pass' if count else 'no':<5} {candidate.summary}")
        ranked = sorted(zip(some, counts, strict=True), key=lambda pair: -pair[1])
        return [candidate for candidate, count in ranked if count]

    def _within(self, groups: Sequence[list[Candidate]]) -> list[Candidate]:
        """A setting that is enough by itself. Most groups have none, so they are tried whole."""
        counts = self._compiled_if_passing(
            [Candidate("", candidates.together(group)) for group in groups]
        )
        for group, count in zip(groups, counts, strict=True):
            if not count:
                continue
            if len(group) <= 2:
                found = self._passing(group)
            else:
                found = self._within([group[: len(group) // 2], group[len(group) // 2 :]])
            if found:
                return found[:1]
        return []

    def _prove(self, candidate: Candidate) -> Workaround | None:
        """As the script is written, in new processes: one under the eager oracle, and one plain."""
        if not self.budget.allows_more():
            return None
        self.progress.say(f"Proving: {candidate.summary}")
        request = with_prefix(self.request, candidate.code)
        instruments = Instruments(capture=True, seed=self.ablation.seed)
        watched = replace(with_eager_oracle(request), instruments=instruments)
        requests = [replace(watched, cold=True), *proofs(request, self.ablation.passes - 1)]
        trials = self.trials.try_out(self.build, requests)
        for trial in trials:
            if not is_clean_pass(trial, self.signature):
                why = decide(trial.failure, None)[1] or decide(trial.failure, self.signature)[1]
                reason = why.summary() if why else "it fails"
                self.notes.append(f"Not proven: {candidate.summary}. {reason}")
                return None
        seen = trials[0].observed or Observation()
        return Workaround(
            summary=candidate.summary,
            code=candidate.code,
            keeps_inductor=seen.stages.get("Inductor", 0) > 0,
            graphs=len(seen.graphs),
            operators=seen.operators,
            operators_before=self._whole,
            plain=any(each.plain for each in requests),
        )
