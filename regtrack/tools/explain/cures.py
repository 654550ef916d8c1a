"""Find a small set of changes that flips an outcome, asking only for trials.

Groups are tried in rank order on top of all that proved harmless, so a cure is found even when its
parts lie far apart. A group that breaks the run loses the change that the failure blames, or else
is split. A single change that breaks it is tried alone, with its kin, with whatever the new
failure points at, and later again on top of what has proved harmless since. That comes soon where
the run got further, and late where old and new code merely do not fit.
"""

import heapq
import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, Literal, TypeVar

T = TypeVar("T", bound=Hashable)
_SINGLES = 6
_LARGEST_GROUP = 16
_REPAIRS = 4
_GROWTH = 4  # changes that a fitting group gains at a time

# A factor and a number of places by which a follow-up waits behind the trial that it follows.
_NEAR = 1.2, 2
_FAR = 2.0, 10  # code that does not fit says nothing of the bug, so it waits longer


def _postponed(priority: float, distance: tuple[float, int]) -> float:
    factor, places = distance
    return priority * factor + places


@dataclass(frozen=True)
class Effect(Generic[T]):
    """What one set of changes did to the outcome."""

    kind: Literal["flipped", "unchanged", "broken"]
    remedies: Sequence[Sequence[T]] = ()  # further changes that may mend a broken run
    blamed: Sequence[T] = ()  # the changes in a broken run's traceback, innermost first
    misfit: bool = False  # it broke where old code meets new, which says nothing of the bug


Test = Callable[[list[frozenset[T]]], list[Effect[T]]]


@dataclass(order=True)
class _Experiment(Generic[T]):
    """A group of changes that waits in the queue. The lowest priority goes first."""

    priority: float
    serial: int
    group: tuple[T, ...] = field(compare=False)
    alone: bool = field(compare=False)  # without the harmless ones
    repairs: int = field(compare=False)
    without: frozenset[T] = field(default=frozenset(), compare=False)  # of the harmless ones
    grown: bool = field(default=False, compare=False)  # from a group that fitted


def _groups(ranked: Sequence[T]) -> Iterator[tuple[int, Sequence[T]]]:
    start = 0
    while start < len(ranked):
        size = 1 if start < _SINGLES else min(start // 2, _LARGEST_GROUP)
        yield start, ranked[start : start + size]
        start += size


class CureSearch(Generic[T]):
    """`test` ends the search early by raising. `best` is then the smallest flip so far.

    A `slow` change makes every trial that has it slow, so it joins no group and no later trial.
    """

    def __init__(
        self,
        ranked: Sequence[T],
        test: Test[T],
        kin: Callable[[T], Sequence[T]],
        width: int,
        slow: Callable[[T], bool] = lambda _: False,
    ) -> None:
        self._rank = {item: number for number, item in enumerate(ranked)}
        self._test = test
        self._kin = kin
        self._width = width
        self._slow = slow
        self._queue: list[_Experiment[T]] = []
        self._serials = itertools.count()
        self._harmless: frozenset[T] = frozenset()
        self._mended: set[T] = set()  # with its repairs it was harmless, so it needs no others
        self._further: list[_Experiment[T]] = []
        self.effects: dict[frozenset[T], Effect[T]] = {}
        self.best: frozenset[T] = frozenset()
        for start, group in _groups(ranked):
            self._push(start, group)

    def _push(
        self, priority: float, group: Sequence[T], *, alone: bool = False, repairs: int = 0
    ) -> None:
        unique = tuple(dict.fromkeys(group))
        experiment = _Experiment(priority, next(self._serials), unique, alone, repairs)
        heapq.heappush(self._queue, experiment)

    def _try(self, sets: list[frozenset[T]]) -> list[Effect[T]]:
        if new := [each for each in dict.fromkeys(sets) if each not in self.effects]:
            self.effects.update(zip(new, self._test(new), strict=True))
        return [self.effects[each] for each in sets]

    def _excuse(self, tried: _Experiment[T], effect: Effect[T]) -> None:
        """A change may have been harmless only because no run got as far as to meet it."""
        guilty = self._harmless.intersection(effect.blamed[:1]) - {*tried.group, *tried.without}
        if guilty and not tried.alone and len(tried.without) < _REPAIRS:
            again = replace(tried, serial=next(self._serials), without=tried.without | guilty)
            heapq.heappush(self._queue, again)

    def _changes(self, experiment: _Experiment[T]) -> frozenset[T]:
        others = () if experiment.alone else self._harmless - experiment.without
        return frozenset((*experiment.group, *others))

    def _follow_up(self, tried: _Experiment[T], effect: Effect[T]) -> None:
        group = tried.group
        later = _postponed(tried.priority, _FAR if effect.misfit else _NEAR)
        if len(group) > 1 and not tried.repairs:
            if blamed := [item for item in effect.blamed if item in group][:1]:
                self._push(tried.priority, [item for item in group if item not in blamed])
                self._push(self._rank[blamed[0]] * 1.5, blamed)
                return
            for half in (group[: len(group) // 2], group[len(group) // 2 :]):
                self._push(self._rank[half[0]], half)
            return
        self._excuse(tried, effect)
        if tried.without or tried in self._further:  # the rest is queued
            return
        if not tried.alone:
            self._push(later if effect.misfit else tried.priority, group, alone=True)
            # It may only lack a partner that is harmless by itself and ranks lower.
            if not effect.misfit and tried.priority < len(self._rank):
                self._push(tried.priority * 2 + 12, group)
                if tried.priority < _SINGLES and not self._slow(group[0]):
                    self._further.append(tried)
            return
        if effect.misfit and not tried.repairs:  # it has waited already
            later = tried.priority
        if tried.repairs < _REPAIRS:
            for remedy in effect.remedies:
                self._push(later, (*group, *remedy), alone=True, repairs=tried.repairs + 1)
        if not tried.repairs:
            kin = sorted(self._kin(group[0]), key=self._rank.__getitem__)
            for some in (kin[:3], kin):
                self._push(later * 1.5 + 2, (*group, *some), alone=True, repairs=1)

    def _grow(self, fitting: _Experiment[T]) -> None:
        """A group that fits and leaves the bug may need its callers and callees too."""
        first = fitting.group[0]
        if first in self._mended and not fitting.grown:
            return
        self._mended.add(first)
        kin = {each for item in fitting.group for each in self._kin(item)} - set(fitting.group)
        nearest = sorted(kin, key=self._rank.__getitem__)[:_GROWTH]
        if len(fitting.group) > 1 and nearest and fitting.repairs < _REPAIRS:
            grown = replace(
                fitting,
                priority=fitting.priority + 1,
                serial=next(self._serials),
                group=(*fitting.group, *nearest),
                repairs=fitting.repairs + 1,
                grown=True,
            )
            heapq.heappush(self._queue, grown)

    def _batch(self, depth: float) -> list[_Experiment[T]]:
        batch: list[_Experiment[T]] = []
        while self._queue and len(batch) < self._width:
            if not batch and self._queue[0].priority >= depth:
                break
            next_ = heapq.heappop(self._queue)
            slow = [item for item in next_.group if self._slow(item)]
            if slow and len(next_.group) > 1 and not next_.repairs:
                quick = [item for item in next_.group if item not in slow]
                for part in filter(None, (quick, *([item] for item in slow))):
                    self._push(max(next_.priority, self._rank[part[0]]), part)
            elif next_.grown or not (next_.repairs and next_.group[0] in self._mended):
                batch.append(next_)
        return batch

    def _experiments_before_pause(self) -> list[_Experiment[T]]:
        """Before a pause, the likeliest changes that got further meet all that proved harmless."""
        return [e for e in self._further if self._changes(e) not in self.effects][: self._width]

    def minimise(self, found: frozenset[T], last: Sequence[T] = ()) -> frozenset[T]:
        """Drop ever smaller runs of changes, the least likely first, until each one is needed."""
        self.best = found
        if last and self._try([frozenset(last)])[0].kind == "flipped":
            self.best = frozenset(last)
        size = len(self.best)
        while len(self.best) > 1:
            items = sorted(self.best, key=lambda item: (item in last, -self._rank[item]))
            size = min(size, len(items) // 2)
            smaller = [self.best - set(items[n : n + size]) for n in range(0, len(items), size)]
            for start in range(0, len(smaller), self._width):
                some = smaller[start : start + self._width]
                results = zip(some, self._try(some), strict=True)
                if flips := [each for each, effect in results if effect.kind == "flipped"]:
                    self.best = flips[0]
                    break
            else:
                if size == 1:
                    break
                size //= 2
        return self.best

    def cures(self, depth: float = math.inf) -> Iterator[frozenset[T]]:
        """Sets from which no one change can be dropped. Asking for more rejects the last.

        It stops at what is as unlikely as the change of rank `depth`.
        """
        rejected: set[frozenset[T]] = set()
        while batch := self._batch(depth) or self._experiments_before_pause():
            sets = [*map(self._changes, batch)]
            for experiment, changes, effect in zip(batch, sets, self._try(sets), strict=True):
                if effect.kind == "flipped":
                    if not any(old <= changes for old in rejected):
                        yield (cure := self.minimise(changes, experiment.group))
                        rejected.add(cure)
                        self.best = frozenset()
                    if len(experiment.group) > 1:
                        self._follow_up(experiment, effect)
                elif effect.kind == "broken":
                    self._follow_up(experiment, effect)
                elif experiment.alone:
                    self._grow(experiment)
                elif not (experiment.without or self._slow(experiment.group[0])):
                    self._harmless |= set(experiment.group)
