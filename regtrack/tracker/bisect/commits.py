"""From two builds down to one commit, without building PyTorch.

Each commit's Python tree is laid over the binaries of one of the two builds.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Generic

from regtrack.support.errors import InputError
from regtrack.support.progress import Progress
from regtrack.support.text import counted
from regtrack.tracker.bench.bench import Bench
from regtrack.tracker.bench.finder import at_commit
from regtrack.tracker.bisect.axis import Axis, Change, Result, Search
from regtrack.tracker.builds.overlay import discard
from regtrack.tracker.builds.probe import probe
from regtrack.tracker.builds.provider import Provider
from regtrack.tracker.builds.runtime import build_environment
from regtrack.tracker.evidence.point import Point
from regtrack.tracker.model.bisection import Commit, Culprit
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.sourcetree import is_packaged, needs_rebuild

if TYPE_CHECKING:
    from regtrack.tracker.upstream.checkout import Checkout, LogEntry


def commit_of(checkout: "Checkout", entry: "LogEntry") -> Commit:
    reverted_by = checkout.reverted_by(entry.sha)
    return Commit(entry.sha, entry.title, entry.pull_request, entry.files, reverted_by)


def commits_between(checkout: "Checkout", first: str, last: str) -> list["LogEntry"]:
    if not checkout.is_ancestor(first, last):
        raise checkout.stale(f"{first[:12]} does not lead to {last[:12]}")
    return checkout.log(f"{first}..{last}", files=True)


class _Overlays:
    """The commits over the binaries of one build. Each is made when it is first wanted."""

    def __init__(self, checkout: "Checkout", base: Build, home: Path) -> None:
        self.base = base
        self.made: dict[str, Build] = {}
        self._checkout = checkout
        self._home = home
        self._importable: set[str] = set()

    def point(self, sha: str) -> Point:
        return _CommitPoint(sha[:12], self.base, sha=sha, overlays=self)

    def build(self, sha: str) -> Build:
        if sha not in self.made:
            self.made[sha] = at_commit(self._checkout, self.base, sha)
        return self.made[sha]

    def check(self, sha: str) -> None:
        """Raises UnusableBuildError if that commit's torch cannot be imported here."""
        if sha not in self._importable:
            build = self.build(sha)
            env = build_environment(self._home, build)
            probe(build.interpreter, env, self._home, f"Commit {sha[:12]}")
            self._importable.add(sha)

    def close(self) -> None:
        for build in self.made.values():
            discard(build)


@dataclass(frozen=True, kw_only=True)
class _CommitPoint(Point):
    """A point whose build is one commit over the binaries of its base."""

    sha: str
    overlays: _Overlays = field(compare=False)

    @property
    def key(self) -> tuple[str, ...]:
        return self.base.slot, self.sha

    @property
    def build(self) -> Build:
        return self.overlays.build(self.sha)

    @property
    def is_made(self) -> bool:
        return self.sha in self.overlays.made

    @contextmanager
    def open(self, provider: Provider) -> Iterator[Build]:
        self.overlays.check(self.sha)
        yield self.build


class _CommitSearch(Generic[Result]):
    """The commits of main within one change, and the search among them."""

    def __init__(
        self, checkout: "Checkout", search: Search[Result], change: Change[Result]
    ) -> None:
        self._checkout = checkout
        self._search: Search[Result] = search
        self._trend = change.trend
        first = checkout.on_main(change.result.sides[0].git, change.before.label)
        last = checkout.on_main(change.result.sides[1].git, change.after.label)
        self._entries = commits_between(checkout, first, last)
        self._compiled = [each for each in self._entries if any(map(needs_rebuild, each.files))]
        packaged = [each.sha for each in self._entries if any(map(is_packaged, each.files))]
        self.shas = [first, *packaged]  # the change lies between the first and the last

    def _suspects(self, explanation: str, entries: Sequence["LogEntry"]) -> Culprit:
        return Culprit(None, [commit_of(self._checkout, entry) for entry in entries], explanation)

    def _spans_change(self, overlays: _Overlays, first: str, last: str) -> bool:
        return self._search.trend(overlays.point(first), overlays.point(last)) == self._trend

    def _narrow(self, overlays: _Overlays, shas: list[str]) -> bool:
        """Shrink `self.shas` to one change. Returns False when these binaries do not show it."""
        if not (self._spans_change(overlays, shas[0], shas[-1]) or self._search.may_hide):
            return False
        axis = Axis("commit", [overlays.point(sha) for sha in shas])
        changes = self._search.along(axis, narrowing=True)
        alike = [change for change in changes if change.trend == self._trend and change.weight]
        if not alike:
            return False
        chosen = max(reversed(alike), key=lambda change: change.weight)
        before = axis.points.index(chosen.before)
        after = axis.points.index(chosen.after)
        # A change that was reverted within the range is not why the two builds differ.
        revert = self._checkout.reverted_by(shas[after])
        if revert and revert in shas[after + 1 : -1]:
            rest = shas[shas.index(revert) :]
            if self._spans_change(overlays, rest[0], rest[-1]):
                return self._narrow(overlays, rest)
        self.shas = shas[before : after + 1]
        return True

    def _without_evidence(self) -> Culprit:
        cause = (
            "Laying Python trees over either build does not reproduce both ends, so none of the"
            f" {counted(len(self._entries), 'commit')} is named."
        )
        if self._compiled:
            advice = "These change compiled code or the Triton pin:"
        else:
            advice = (
                "None changes compiled code or the Triton pin, so look at how the wheels were"
                " built, or at what was cherry-picked."
            )
        return self._suspects(f"{cause} {advice}", self._compiled)

    def run(self, bases: list[_Overlays]) -> Culprit:
        """The second of the `bases` is for the commits that the first could not run."""
        shown: list[_Overlays] = []
        for base in bases:
            is_wide = len(self.shas) > (2 if shown else 1)
            if is_wide and self._narrow(base, self.shas):
                shown.append(base)
        if not shown:
            return self._without_evidence()
        place = {entry.sha: number for number, entry in enumerate(self._entries)}
        stretch = self._entries[place.get(self.shas[0], -1) + 1 : place[self.shas[-1]] + 1]
        if len(self.shas) > 2:
            possible = [each for each in stretch if each.sha in self.shas or each in self._compiled]
            cause = "The binaries cannot run a stretch of commits. It is one of these:"
            return self._suspects(cause, possible)
        named = stretch[-1]
        version = shown[0].base.version
        if self._compiled and named not in self._compiled:
            for other in bases:
                if (
                    other not in shown
                    and self._search.trend(*map(other.point, self.shas)) == "same"
                ):
                    cause = (
                        f"The first of these flips the outcome on the binaries of {version} but not"
                        f" on those of {other.base.version}, so compiled code takes part:"
                    )
                    return self._suspects(cause, [named, *self._compiled])
        total = counted(len(self._entries), "commit")
        explanation = f"Among {total}, found by laying their Python trees over {version}."
        return Culprit(commit_of(self._checkout, named), [], explanation)


@dataclass(frozen=True)
class Commits:
    """Names the commit behind a change between two builds, from a checkout of PyTorch."""

    checkout: "Checkout"
    provider: Provider
    progress: Progress
    home: Path

    def culprit(self, search: Search[Result], change: Change[Result]) -> Culprit:
        try:
            among = _CommitSearch(self.checkout, search, change)
        except InputError as error:
            return Culprit(None, [], str(error), mend=error.tip)
        count = counted(len(among.shas) - 1, "commit")
        self.progress.say(f"Searching {count} that change torch's Python tree")
        with ExitStack() as stack:
            bases = []
            for point in (change.after, change.before):
                build = stack.enter_context(self.provider.use(point.build))
                bases.append(_Overlays(self.checkout, build, self.home))
                stack.callback(bases[-1].close)
            return among.run(bases)


def commits_of(bench: Bench) -> Commits | None:
    """None without a checkout."""
    if bench.checkout is None:
        return None
    return Commits(bench.checkout, bench.provider, bench.progress, bench.settings.home)
