"""The search for an edit: cure one guard after another, and prove each step against eager."""

import difflib
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec.structs import replace as amended

from regtrack.support.budget import Budget
from regtrack.support.progress import Progress
from regtrack.support.text import read_text
from regtrack.tools.workaround.edits import assumptions, branches, loops, values
from regtrack.tools.workaround.edits.marking import marked
from regtrack.tools.workaround.edits.spot import Rewrite, Spot
from regtrack.tools.workaround.result import Edit
from regtrack.tools.workaround.search import is_clean_pass, with_eager_oracle
from regtrack.tracker.evidence import odds
from regtrack.tracker.evidence.plain import proofs
from regtrack.tracker.evidence.trials import Trials
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.dependence import DataDependence, data_dependence
from regtrack.tracker.model.judging import decide
from regtrack.tracker.model.observation import Agreement
from regtrack.tracker.model.request import Instruments, Override, Request
from regtrack.tracker.model.script import parse
from regtrack.tracker.model.signatures import Signature
from regtrack.tracker.model.trial import Trial
from regtrack.worker.protocol import NOTE

_MOST_STEPS = 8  # in one edit
_MOST_TRIED = 60
_SECONDS = 120  # for a comparison, which a varied input may send into a loop without end
_QUICKLY = Override(compile={"backend": "aot_eager"})


@dataclass(frozen=True)
class _Draft:
    """The files that have been edited so far, and what the edits assume."""

    sources: Mapping[str, str] = field(default_factory=dict)
    assumes: tuple[str, ...] = ()
    steps: int = 0

    def after(self, file: str, rewrite: Rewrite) -> "_Draft":
        assumes = (*self.assumes, *filter(None, [rewrite.assumes]))
        return _Draft(
            {**self.sources, file: _importing_torch(rewrite.source)}, assumes, self.steps + 1
        )


def _importing_torch(source: str) -> str:
    if re.search(r"(?m)^\s*import (.*, )?torch(\.[\w.]+)?\s*($|[,#;])", source):
        return source
    return re.sub(
        r"(?m)^(?=(import|from) (?!__future__)|def |class |@)", "import torch\n", source, count=1
    )


@dataclass
class EditSearch:
    """Looks for an edit of one script on one build. It never writes to the user's files."""

    trials: Trials
    progress: Progress
    budget: Budget
    build: Build
    request: Request
    signature: Signature | None
    _verdicts: dict[str, Edit | DataDependence | None] = field(default_factory=dict)  # by draft

    def dependence(self) -> DataDependence | None:
        """That of the script as it is written, if it has its bug."""
        (trial,) = self.trials.try_out(self.build, [self.request])
        outcome, why = decide(trial.failure, self.signature)
        return data_dependence(why) if outcome == "bug" else None

    def run(self, found: DataDependence) -> list[Edit]:
        """An edit that assumes nothing, if there is one."""
        for may_assume in (False, True):
            if edit := self._cure(_Draft(), found, set(), may_assume=may_assume):
                return [edit]
        return []

    def _original(self, file: str) -> str:
        repro = self.request.repro
        return repro.source if file == str(repro.path) else read_text(Path(file))

    def _request(self, sources: Mapping[str, str], instruments: Instruments | None) -> Request:
        others = dict(sources)
        script = others.pop(str(self.request.repro.path), self.request.repro.source)
        if others:
            instruments = amended(instruments or Instruments(), sources=others)
        return replace(self.request.with_source(script), instruments=instruments)

    def _in_eager(
        self, sources: Mapping[str, str], rivals: dict[str, tuple[str, str]]
    ) -> Agreement:
        asked = Instruments(override=Override(off=True), rivals=rivals, hasty=True)
        request = replace(self._request(sources, asked).without_oracles(), timeout=_SECONDS)
        (trial,) = self.trials.try_out(self.build, [request])
        return (trial.observed and trial.observed.comparison) or Agreement()

    # Candidates

    def _spot(self, draft: _Draft, file: str, line: int) -> Spot | None:
        """A stranger's trial may name any file, so only those that it really imported count."""
        repro = self.request.repro
        imported = {str(repro.path.parent / name) for name in self.trials.inputs_of(repro)}
        if file != str(repro.path) and file not in imported:
            return None
        return Spot.at(draft.sources.get(file) or self._original(file), line)

    def _exact(self, draft: _Draft, found: DataDependence) -> Iterator[_Draft]:
        site = (
            self._spot(draft, found.site.file, found.site.line) if found.owner == "script" else None
        )
        if site:
            edits = (branches.without_branch, loops.without_loop, values.in_the_graph)
            yield from (draft.after(found.site.file, each) for edit in edits for each in edit(site))
        for origin in found.origins:
            if spot := self._spot(draft, origin.file, origin.line):
                yield from (draft.after(origin.file, each) for each in values.as_tensors(spot))

    def _assuming(self, draft: _Draft, found: DataDependence) -> Iterator[_Draft]:
        line = found.reached_from or found.site
        site = self._spot(draft, line.file, line.line)
        if site is None or not found.expression:
            return
        terms = {}
        for origin in found.origins:
            is_earlier = origin.file == line.file and site.function.lineno < origin.line < line.line
            spot = self._spot(draft, origin.file, origin.line) if is_earlier else None
            if spot and (term := assumptions.term_of(origin, spot)):
                terms[origin.symbol] = term
        if not (found.owner == "script" and found.operator):  # that needs the count itself
            for rewrite in assumptions.either_answer(site, found.expression, terms):
                yield draft.after(line.file, rewrite)
        if found.owner != "script":
            return
        for term in (*terms.values(), *assumptions.sizes_at(site)):
            noting = {**draft.sources, line.file: site.preceded(f"{NOTE}('term', {term})")}
            seen = self._in_eager(noting, {}).noted.get("term", [])
            if len(seen) == 1:
                yield draft.after(line.file, assumptions.assuming(site, f"{term} == {seen[0]}"))

    # Proof

    def _compared(self, draft: _Draft) -> Agreement | str:
        """Its comparison with the original, or why it is not shown to be equal."""
        marks = {file: marked(self._original(file), text) for file, text in draft.sources.items()}
        whole = {file: each for file, each in marks.items() if each}
        if len(whole) < len(marks):
            return "it is not valid Python"
        rivals = {file: (each.source, draft.sources[file]) for file, each in whole.items()}
        seen = self._in_eager({file: texts[0] for file, texts in rivals.items()}, rivals)
        if seen.difference:
            return seen.difference
        if not seen.inputs or seen.functions != sum(each.functions for each in whole.values()):
            return "it could not be compared with the original"
        for test in (test for each in whole.values() for test in each.tests):
            if len(seen.noted.get(test, ())) < 2:
                return f"no input was found that takes {test} the other way"
        return seen

    def _failing(self, draft: _Draft) -> Trial | None:
        """The first trial that does not pass: a quick one, and then the proofs."""
        request = self._request(draft.sources, None)
        quick = self._request(draft.sources, Instruments(override=_QUICKLY, hasty=True))
        (first,) = self.trials.try_out(self.build, [quick])
        if not is_clean_pass(first, self.signature):
            return first
        # torch.onnx.export makes no call that the oracle could compare.
        watched = replace(with_eager_oracle(request) if first.details.uses else request, cold=True)
        others = odds.CONFIRMATIONS - 1
        rest = [watched] * others if request.instruments else proofs(request, others)
        for requests in ([watched, *rest[:1]], rest[1:]):
            for trial in self.trials.try_out(self.build, requests):
                if not is_clean_pass(trial, self.signature):
                    return trial
        return None

    def _edit(self, draft: _Draft, seen: Agreement) -> Edit:
        diffs = []
        for file, text in draft.sources.items():
            name = os.path.relpath(file, self.request.repro.path.parent)
            old, new = (each.splitlines(keepends=True) for each in (self._original(file), text))
            lines = difflib.unified_diff(old, new, f"a/{name}", f"b/{name}")
            diffs += [
                line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
                for line in lines
            ]
        facts = " and ".join(f"`{fact}`" for fact in draft.assumes)
        assumes = f"It assumes that {facts} always holds. Any other input will raise an error."
        return Edit(
            diff="".join(diffs),
            assumes=assumes if facts else "",
            inputs=seen.inputs,
            sizes=seen.sizes,
        )

    def _try(self, draft: _Draft) -> Edit | DataDependence | None:
        """The edit if it is proven, or else the next error over data that it uncovers."""
        seen = self._compared(draft)
        if isinstance(seen, str):
            self.progress.say(f"  no    {seen}")
            return None
        failing = self._failing(draft)
        if failing is None:
            return self._edit(draft, seen)
        why = decide(failing.failure, None)[1]
        self.progress.say(f"  no    {why.summary() if why else 'it fails'}")
        return data_dependence(why)

    def _cure(
        self, draft: _Draft, found: DataDependence, visited: set[str], *, may_assume: bool
    ) -> Edit | None:
        """Depth first: an edit that only uncovers the next guard is a step on the way."""
        kinds = [self._exact, self._assuming] if may_assume else [self._exact]
        for step in (step for kind in kinds for step in kind(draft, found)):
            key = repr(sorted(step.sources.items()))
            is_repeated = len(set(step.assumes)) < len(step.assumes)
            if key in visited or is_repeated or not all(map(parse, step.sources.values())):
                continue
            if len(visited) >= _MOST_TRIED or not self.budget.allows_more():
                return None
            visited.add(key)
            if key not in self._verdicts:
                self._verdicts[key] = self._try(step)
            result = self._verdicts[key]
            if isinstance(result, DataDependence) and step.steps < _MOST_STEPS:
                result = self._cure(step, result, visited, may_assume=may_assume)
            if isinstance(result, Edit):
                return result
        return None
