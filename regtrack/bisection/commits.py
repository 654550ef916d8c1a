"""From two builds down to one commit, without building PyTorch."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from regtrack.bisection.prober import Prober
from regtrack.builds.overlay import discard
from regtrack.builds.probe import probe
from regtrack.builds.runtime import build_environment
from regtrack.model.build import Build
from regtrack.model.results.bisection import Commit, Culprit, Transition
from regtrack.model.sourcetree import is_packaged, needs_rebuild
from regtrack.model.verdict import Sample
from regtrack.search.line import Boundary, Line, Policy, search
from regtrack.support.errors import InputError
from regtrack.support.text import counted
from regtrack.trials.finder import Finder, at_commit

if TYPE_CHECKING:
    from regtrack.upstream.checkout import Checkout, Entry


def commit_of(checkout: "Checkout", entry: "Entry") -> Commit:
    return Commit(
        entry.sha, entry.title, entry.pull_request, entry.files, checkout.reverted_by(entry.sha)
    )


def commits_between(checkout: "Checkout", first: str, last: str) -> list["Entry"]:
    if not checkout.is_ancestor(first, last):
        raise checkout.stale(f"{first[:12]} does not lead to {last[:12]}")
    return checkout.log(f"{first}..{last}", files=True)


class _Overlays:
    """Trials of commits over the binaries of one build."""

    def __init__(
        self, prober: Prober, checkout: "Checkout", base: Build, home: Path, cleanup: ExitStack
    ) -> None:
        self._home = home
        self._prober, self._checkout, self.base, self._cleanup = prober, checkout, base, cleanup
        self._builds: dict[str, Build] = {}

    def _build(self, sha: str) -> Build:
        if sha not in self._builds:
            self._builds[sha] = at_commit(self._checkout, self.base, sha)
            self._cleanup.callback(discard, self._builds[sha])
        return self._builds[sha]

    def _run(self, sha: str, count: int, cold: bool) -> list[Sample]:
        build, home = self._build(sha), self._home

        @contextmanager
        def imported() -> Iterator[Build]:
            probe(build.interpreter, build_environment(home, build), home, f"Commit {sha[:12]}")
            yield build

        use = (lambda: nullcontext(build)) if cold else imported
        return self._prober.run([(build, sha[:12], use)], [count], cold)[0]

    def first_look(self, sha: str) -> list[Sample]:
        build = self._build(sha)
        self._prober.tell_stored(build, sha[:12])
        known = self._prober.samples(build) and not self._prober.evidence(build).elsewhere
        return self._prober.samples(build) if known else self._run(sha, 1, False)

    def state(self, sha: str) -> str:
        self.first_look(sha)
        return self._prober.state(self._build(sha))

    def search(self, shas: list[str], policy: Policy) -> list[Boundary]:
        def run(place: int, count: int, cold: bool) -> list[Sample]:
            return self._run(shas[place], count, True) if cold else self.first_look(shas[place])

        return search(Line(len(shas), run, here=self._prober.trials.machine.key), policy).boundaries


class _CommitSearch:
    def __init__(self, checkout: "Checkout", policy: Policy, transition: Transition) -> None:
        self.checkout, self.kind = checkout, transition.kind
        self.policy = replace(policy, samples=0, insist=False, scan=False)
        labels = transition.before, transition.after
        first, last = (
            checkout.on_main(side.git, label)
            for side, label in zip(transition.sides, labels, strict=True)
        )
        self.entries = commits_between(checkout, first, last)
        self.compiled = [entry for entry in self.entries if any(map(needs_rebuild, entry.files))]
        self.shas = [
            first,
            *(entry.sha for entry in self.entries if any(map(is_packaged, entry.files))),
        ]
        self.expected = ("bug", "pass") if self.kind == "fixed" else ("pass", "bug")

    def suspects(self, explanation: str, entries: list["Entry"]) -> Culprit:
        return Culprit(None, [commit_of(self.checkout, entry) for entry in entries], explanation)

    def narrow(self, overlays: _Overlays) -> bool:
        """Shrink `shas` to one boundary. False when these binaries do not show it."""
        shas = self.shas
        while True:
            ends = overlays.state(shas[0]), overlays.state(shas[-1])
            if ends != self.expected and self.policy.repeat == 1:  # a flaky bug may hide once
                return False
            found = [
                b for b in overlays.search(shas, self.policy) if b.kind == self.kind and b.confirmed
            ]
            if not found:
                return False
            boundary = found[-1]
            # A change that was reverted within the range is not why the two builds differ.
            revert = self.checkout.reverted_by(shas[boundary.after])
            if (
                revert in shas[boundary.after + 1 : -1]
                and overlays.state(revert) == self.expected[0]
            ):
                shas = shas[shas.index(revert) :]
                continue
            self.shas = shas[boundary.before : boundary.after + 1]
            return True

    def run(self, bases: list[_Overlays]) -> Culprit:
        total = counted(len(self.entries), "commit")
        shown: list[_Overlays] = []
        for base in bases:  # the second build is for what the first could not run
            if len(self.shas) > (2 if shown else 1) and self.narrow(base):
                shown.append(base)
        if not shown:
            listed = (
                "These change compiled code or the Triton pin:"
                if self.compiled
                else (
                    "None changes compiled code or the Triton pin, so look at how the wheels were"
                    " built,"
                    " or at what was cherry-picked."
                )
            )
            cause = (
                "Laying Python trees over either build does not reproduce both ends, so none of"
                f" the {total} is named."
            )
            return self.suspects(f"{cause} {listed}", self.compiled)
        place = {entry.sha: number for number, entry in enumerate(self.entries)}
        stretch = self.entries[place.get(self.shas[0], -1) + 1 : place[self.shas[-1]] + 1]
        if len(self.shas) > 2:
            stretch = [
                entry for entry in stretch if entry.sha in self.shas or entry in self.compiled
            ]
            return self.suspects(
                "The binaries cannot run a stretch of commits. It is one of these:", stretch
            )
        named = stretch[-1]
        if self.compiled and named not in self.compiled:
            for other in (base for base in bases if base not in shown):
                if {other.state(sha) for sha in self.shas} in ({"pass"}, {"bug"}):
                    cause = (
                        "The first of these flips the outcome on the binaries of"
                        f" {shown[0].base.version} but not on those of {other.base.version}, so"
                        " compiled code takes part:"
                    )
                    return self.suspects(cause, [named, *self.compiled])
        explanation = (
            f"Among {total}, found by laying their Python trees over {shown[0].base.version}."
        )
        return Culprit(commit_of(self.checkout, named), [], explanation)


def find_commit(prober: Prober, finder: Finder, policy: Policy, transition: Transition) -> None:
    checkout, home = finder.checkout, finder.resolver.settings.home
    assert checkout
    try:
        hunt = _CommitSearch(checkout, policy, transition)
    except InputError as error:
        transition.culprit = Culprit(None, [], str(error), mend=error.tip)
        return
    prober.progress.say(
        f"Searching {counted(len(hunt.shas) - 1, 'commit')} that change torch's Python tree"
    )
    with ExitStack() as stack:
        builds = [
            stack.enter_context(finder.provider.use(finder.side(s))) for s in transition.sides[::-1]
        ]
        stack.callback(prober.trials.cool)
        transition.culprit = hunt.run(
            [_Overlays(prober, checkout, build, home, stack) for build in builds]
        )
