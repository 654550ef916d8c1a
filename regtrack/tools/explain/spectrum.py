"""Tell the changed lines that a repro runs from those that any program runs, or that none does."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import chain
from typing import NamedTuple

from regtrack.tools.explain import hunks
from regtrack.tools.explain.hunks import Hunk
from regtrack.tracker.grafting.modules import Place, Tree, Unit
from regtrack.tracker.grafting.transplant import Donor

Lines = Mapping[str, Collection[int]]  # by file
_TEST = re.compile(r"(el)?if\b|(and|or|not) |\)|try:|(async )?def |from |import ")


class Part(IntEnum):
    """What a change does in the repro."""

    ACTS = 0  # and does not in a plain program
    ASKS = 1  # it only tests something, which a plain program does not
    COMMON = 2
    NONE = 3


class TracedBuild(NamedTuple):
    """The lines that ran on one build: under the repro, and under a plain program."""

    tree: Tree
    repro: Lines
    control: Lines

    def texts(self, file: str, lines: range, *, control: bool = False) -> set[str]:
        ran = (self.control if control else self.repro).get(file, ())
        source = self.tree.module(file).lines
        return {source[line - 1].strip() for line in lines if line in ran}

    def own(self, file: str, lines: range) -> set[str]:
        return self.texts(file, lines) - self.texts(file, lines, control=True)


def _span(unit: Unit) -> range:
    return range(unit.first, unit.last + 1)


def _words(lines: Collection[str]) -> set[str]:
    return set(re.findall(r"\w+", " ".join(lines)))


@dataclass
class Spectrum:
    """Each changed function, sorted by whether only the repro runs its changed lines."""

    forward: Donor
    failing: TracedBuild
    passing: TracedBuild
    changed: Collection[Place]  # with the functions that only one build has
    parts: dict[Place, Part] = field(default_factory=dict)
    focus: dict[Place, list[list[Hunk]]] = field(default_factory=dict)  # the hunks to try first

    def __post_init__(self) -> None:
        self._helpers = self._acting_helpers()
        for place in self.changed:
            old = self.failing.tree.unit(place)
            new = self.passing.tree.unit(place)
            if old and new and old.kind == new.kind == "function":
                self.parts[place] = self._weigh(place, old, new)
            elif place.last in self._helpers:
                self.parts[place] = Part.ACTS

    def _acting_helpers(self) -> set[str]:
        """Functions that one build lacks, and that do something of the repro's own or call one."""
        calls = {}
        acting = set()
        for side, other in ((self.failing, self.passing), (self.passing, self.failing)):
            for place in self.changed:
                if (unit := side.tree.unit(place)) and not other.tree.unit(place):
                    calls[place.last] = _words(side.texts(place.file, _span(unit)))
                    if not all(map(_TEST.match, side.own(place.file, _span(unit)))):
                        acting.add(place.last)
        acting.discard("__init__")
        while more := {name for name in calls.keys() - acting if calls[name] & acting}:
            acting |= more
        return acting

    def _part(self, group: Sequence[Hunk], old: Unit, new: Unit) -> Part:
        ran = set()
        own = set()
        for hunk in group:
            first = new.first + hunk.order
            for side, lines in (
                (self.failing, range(old.first + hunk.start, old.first + hunk.stop)),
                (self.passing, range(first, first + len(hunk.new))),
            ):
                ran |= side.texts(hunk.place.file, lines)
                own |= side.own(hunk.place.file, lines)
        if not ran:
            return Part.NONE
        helped = _words(ran) & self._helpers
        if not (own or helped):
            return Part.COMMON
        if not hunks.matters(old, group):
            return Part.NONE
        return Part.ASKS if all(map(_TEST.match, own)) and not helped else Part.ACTS

    def _diverges(self, place: Place, old: Unit, new: Unit) -> bool:
        """Whether a line that both builds have runs on just one, and only in the repro."""
        common = {*map(str.strip, old.text.split("\n"))} & {*map(str.strip, new.text.split("\n"))}
        repro, control = (
            self.failing.texts(place.file, _span(old), control=which)
            ^ self.passing.texts(place.file, _span(new), control=which)
            for which in (False, True)
        )
        return bool((repro - control) & common)

    def _weigh(self, place: Place, old: Unit, new: Unit) -> Part:
        rough = self._part([*hunks.ungrouped(place, old, new)], old, new)
        traced = bool(self.failing.repro)  # a run that crashes leaves no lines
        if traced and not self.failing.texts(place.file, _span(old)):  # it never gets here
            return max(rough, Part.COMMON)
        diverges = traced and self._diverges(place, old, new)
        if rough == Part.NONE or (rough == Part.COMMON and not diverges):
            return rough
        groups = hunks.hunks_of(self.forward, place)
        parts = [self._part(group, old, new) for group in groups]
        best = min(parts)
        worst = Part.ASKS
        if best in (Part.ASKS, Part.COMMON) and diverges:
            worst = best
            best = Part.ACTS
        if best <= Part.ASKS:
            chosen = [group for group, part in zip(groups, parts, strict=True) if part <= worst]
            if len(enough := hunks.completed(self.forward, chosen, groups)) < len(groups):
                self.focus[place] = enough
        return best

    def _remoteness(self, place: Place, rank: int) -> float:
        """A large change may well not fit. What a plain program calls is likely to be sound, and
        what is registered for an operator that only the repro uses is not.
        """
        old = self.failing.tree.unit(place)
        new = self.passing.tree.unit(place)
        some = [*chain(*self.focus.get(place, ()))]
        changes = some or (hunks.ungrouped(place, old, new) if old and new else ())
        size = sum(hunk.size for hunk in changes) or sum(len(_span(u)) for u in (old, new) if u)
        common = bool(new and self.passing.texts(place.file, _span(new), control=True))
        operator = bool(new and new.registers)
        remoteness = (rank + 8) * math.sqrt(size + 4)
        if common:
            return remoteness * 2
        return remoteness / 4 if operator else remoteness

    def reranked(self, ranked: Sequence[Place]) -> list[Place]:
        def key(item: tuple[int, Place]) -> tuple[Part, float]:
            rank, place = item
            part = self.part(place)
            return part, self._remoteness(place, rank) if part <= Part.ASKS else rank

        return [place for _, place in sorted(enumerate(ranked), key=key)]

    def part(self, place: Place) -> Part:
        return self.parts.get(place, Part.COMMON)
