"""The steps of a whole bisection for a signature."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from regtrack.support.budget import Budget, HaltError
from regtrack.tracker.bench.bench import Bench
from regtrack.tracker.bisect.axis import Axis, Change
from regtrack.tracker.bisect.bugs import BugSearch
from regtrack.tracker.bisect.commits import commits_of
from regtrack.tracker.bisect.conclusion import conclude
from regtrack.tracker.bisect.dependencies import Swaps, packages_across
from regtrack.tracker.bisect.line import Policy
from regtrack.tracker.bisect.links import add_link
from regtrack.tracker.bisect.previews import Previewer
from regtrack.tracker.bisect.timeline import Timeline
from regtrack.tracker.bisect.walk import Walk
from regtrack.tracker.evidence import odds
from regtrack.tracker.evidence.prober import Prober
from regtrack.tracker.model.bisection import Bisection, Transition
from regtrack.tracker.model.header import ORACLES
from regtrack.tracker.model.machine import Differences
from regtrack.tracker.model.request import Request
from regtrack.tracker.model.signatures import Signature

_CUT_SHORT = {
    "budget": "The budget ran out. The same command goes on from the stored trials.",
    "interrupted": "It was interrupted. The same command goes on from the stored trials.",
}


class _Walked(NamedTuple):
    """A search that has been over the builds, and the changes that it found."""

    search: BugSearch
    changes: list[Change[Transition]]


@dataclass
class TransitionFinder:
    """Finds the transitions of one repro along `axis`, and then what is behind each."""

    bench: Bench
    budget: Budget
    axis: Axis
    timeline: Timeline | None  # None when the axis is a package's
    policy: Policy
    shared: bool  # other repros will want the same builds
    _blamed: Differences = field(default_factory=dict, init=False)
    _held: list[str] = field(default_factory=list, init=False)

    def find(self, request: Request, signature: Signature | None) -> tuple[Bisection, Request]:
        """With the request that the answer is for, which may have gained oracles or packages."""
        walked = self._walk_with_oracles(self._prober(request, signature))
        with suppress(HaltError):
            if self.timeline:
                walked = self._rule_out_packages(walked)
        for change in walked.changes:
            if self.timeline:
                self._name_commits(walked.search, change)
            else:
                change.result.differing = packages_across(walked.search.prober, change)
        found = conclude(walked.search, self.axis, [change.result for change in walked.changes])
        found.blamed = self._blamed
        found.held = self._held
        found.ended = self.budget.ending
        if found.ended != "done":
            found.notes.append(_CUT_SHORT[found.ended])
        return found, walked.search.prober.request

    def _prober(self, request: Request, signature: Signature | None) -> Prober:
        return self.bench.prober(request, signature, self.budget, shared=self.shared)

    def _walk(self, prober: Prober, *, insist: bool = True) -> _Walked:
        """With `insist`, the ends are repeated before it concludes that nothing fails."""
        batch = max(prober.width, 3) if prober.width > 1 else 1
        policy = replace(self.policy, insist=insist, batch=batch)
        previewer = Previewer(
            self.bench.trials, self.bench.provider, self.bench.progress, self.bench.store
        )
        search = BugSearch(prober, previewer, self.bench.progress, policy)
        walk = Walk(search, self.timeline, self.budget)
        changes: list[Change[Transition]] = walk.over(self.axis)
        if not changes and search.searched[0].finding.decided:
            changes = walk.between_releases()
        search.notes += walk.notes
        return _Walked(search, changes)

    def _walk_with_oracles(self, prober: Prober) -> _Walked:
        """A script that passes everywhere may only be unable to fail."""
        walked = self._walk(prober, insist=False)
        states = walked.search.states
        request = prober.request
        if "bug" in states or "pass" not in states or self.budget.ending != "done":
            return walked
        untried = tuple(name for name in ORACLES if name not in request.oracles)
        if not untried:
            return self._walk(prober)
        self.bench.progress.say(f"It passes so far; trying the oracles {', '.join(untried)}")
        variant = replace(request.variant, oracles=(*request.variant.oracles, *untried))
        with_oracles = self._prober(replace(request, variant=variant), prober.signature)
        watched = self._walk(with_oracles, insist=False)
        if "bug" in watched.search.states:
            watched.search.notes.append(
                "The script passes by itself. An oracle sees the bug; put `oracle` in its header."
            )
            return watched
        walked = self._walk(prober)
        if not walked.changes and self.budget.ending == "done":
            doubt = _doubt(watched.search)
            walked.search.notes.append(
                f"The oracles {', '.join(untried)} saw no bug either{doubt}."
            )
        return walked

    def _rule_out_packages(self, walked: _Walked) -> _Walked:
        """Where a package faked a transition, search again with its failing version throughout."""
        search = walked.search
        prober = walked.search.prober
        swaps = Swaps(
            prober, self.bench.provider, repeats=max(search.passes_needed, odds.CONFIRMATIONS)
        )
        for change in walked.changes:
            faked = swaps.weigh(change)
            if faked.keys() <= self._blamed.keys():
                continue
            failing_side = 1 if change.trend == "up" else 0
            pins = [f"{name}=={versions[failing_side]}" for name, versions in faked.items()]
            self.bench.progress.say(
                f"{', '.join(faked)} made that difference, not torch; holding {' '.join(pins)}"
            )
            self._blamed |= faked
            self._held += pins
            request = prober.request
            variant = replace(request.variant, packages=(*request.variant.packages, *pins))
            again = self._walk(self._prober(replace(request, variant=variant), prober.signature))
            again.search.learned = search.learned
            with suppress(HaltError):
                return self._rule_out_packages(again)
            return again
        return walked

    def _name_commits(self, search: BugSearch, change: Change[Transition]) -> None:
        add_link(change, self.bench.settings, self.bench.checkout)
        if (commits := commits_of(self.bench)) and not change.result.blamed:
            with suppress(HaltError):
                culprit = commits.culprit(search, change)
                if self.budget.ending == "done":
                    change.result.culprit = culprit
            self.bench.trials.cool()


def _doubt(search: BugSearch) -> str:
    """A clause on the first build where the oracles gave neither a pass nor the bug."""
    for done in search.searched:
        for point in filter(search.prober.known, done.tried):
            found = search.prober.evidence(point)
            if found.outcome != "pass":
                return f", though on {found.torch} they gave {found.outcome}: {found.failure}"
    return ""
