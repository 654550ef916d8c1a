"""The search: try edits of the best version so far, several at once, the most promising first.

Asking the good builds costs a whole compile, so that is done only every few steps, and for at most
a third of the time. When they object, the steps since are searched for the one that drifted, and
it is never made again.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from regtrack.tools.reduce.passes import cutting, inlining, isolating, values
from regtrack.tools.reduce.passes.cutting import FIRST
from regtrack.tools.reduce.passes.tidying import applied
from regtrack.tools.scripts.script import Script, TreeEdit

_PASSES: tuple[Callable[[Script], Iterator[TreeEdit]], ...] = (
    cutting.wholesale,
    cutting.deletions,
    cutting.early_returns,
    cutting.unwrapping,
    cutting.bypasses,
    cutting.trimming,
    cutting.parameters,
    values.literals,
    values.tensors,
    values.batches,
    values.smaller_numbers,
    inlining.functions,
    inlining.modules,
    inlining.stacks,
    inlining.variables,
    inlining.results,
)
_UNCHECKED_STEPS = 6


@dataclass(frozen=True)
class Judge:
    """The questions that the engine asks of each candidate, which real trials answer."""

    # The recorded values if it is valid in eager and shows the bug, and otherwise None.
    shows_bug: Callable[[Script], Mapping[str, Any] | None]
    passes_on_good: Callable[[Script], bool]
    kept: Callable[[Script], None]  # told of each version that has met both
    stopped: Callable[[], bool]


class _Step(NamedTuple):
    """One accepted version, with the key of the edit that made it."""

    script: Script
    key: str


class Engine:
    """The chain of ever smaller versions of a script, which several threads extend."""

    def __init__(self, start: Script, judge: Judge, check_seconds: float = 0) -> None:
        """`check_seconds` is how long the good builds took to judge `start`."""
        self._judge = judge
        self._due = time.monotonic() + 2 * check_seconds
        self._steps = [_Step(start, "")]
        self._checked = 0
        self._stride = _UNCHECKED_STEPS
        self._verdicts: dict[str, Mapping[str, Any] | None] = {}  # by source
        self._failed: set[str] = set()  # keys, for this round
        self._banned: set[str] = set()
        self._running: set[str] = set()
        self._queue: list[TreeEdit] | None = None
        self._tally = Counter[tuple[str, bool]]()  # by the kind of edit, and whether it worked
        self._round = 0
        self._round_start = start.size
        self._checking = False
        self.finished = False
        self._turn = threading.Condition()

    @property
    def versions(self) -> list[Script]:
        """Those that the good builds have accepted, the best last."""
        return [step.script for step in self._steps[: self._checked + 1]]

    @property
    def best(self) -> Script:
        return self._steps[-1].script

    def _promise(self, edit: TreeEdit) -> float:
        """Its gain, by how often edits of its kind have worked on this script."""
        kind = edit.key.partition(" ")[0]
        worked = self._tally[kind, True]
        failed = self._tally[kind, False]
        if edit.gain >= FIRST / 4:
            return edit.gain
        return edit.gain * (worked + 1) / (worked + failed + 2)

    def _has_failed(self, script: Script) -> bool:
        return script.source in self._verdicts and self._verdicts[script.source] is None

    def _next(self) -> tuple[Script, Script, str] | None:
        base = self.best
        if self._queue is None:
            edits = [edit for each in _PASSES for edit in each(base) if edit.changes]
            edits += [*cutting.together(edits), *isolating.functions_alone(base)]
            self._queue = sorted(edits, key=self._promise)
        while self._queue and not self._judge.stopped():
            edit = self._queue.pop()
            if edit.key in self._failed or edit.key in self._banned or edit.key in self._running:
                continue
            # An assignment that falls idle may be what triggers the bug, so later rounds spare it.
            ways = [True] if self._round == 0 else [True, False]
            for thorough in ways:
                result = applied(base, edit, thorough=thorough)
                if result and result.size < base.size and not self._has_failed(result):
                    self._running.add(edit.key)
                    return base, result, edit.key
            self._failed.add(edit.key)
        return None

    def _try(self, base: Script, candidate: Script, key: str) -> None:
        known = self._verdicts.get(candidate.source)
        recorded = self._judge.shows_bug(candidate) if known is None else known
        with self._turn:
            self._verdicts[candidate.source] = recorded
            self._running.discard(key)
            self._tally[key.partition(" ")[0], recorded is not None] += 1
            if recorded is None:
                self._failed.add(key)
                if self._queue:
                    self._queue.sort(key=self._promise)
            else:  # overtaken by a better one, it is tried again on top of that
                is_in_chain = any(step.script is base for step in self._steps)
                if is_in_chain and candidate.size < self.best.size:
                    self._steps.append(_Step(Script(candidate.source, recorded), key))
                self._queue = None

    def check(self) -> None:
        """Have the good builds judge the steps that they have not seen."""
        good = self._checked
        started = time.monotonic()
        last = len(self._steps) - 1
        bad = last
        probe = last
        while good < probe:
            if self._judge.passes_on_good(self._steps[probe].script):
                good = probe
            else:
                bad = probe
            probe = (good + bad) // 2
        with self._turn:
            if good < last:
                self._banned.add(self._steps[good + 1].key)
                self._verdicts[self._steps[good + 1].script.source] = None
                del self._steps[good + 1 :]
                self._queue = None
                self._stride = max(self._stride // 2, 1)
            else:
                self._due = time.monotonic() + 2 * (time.monotonic() - started)
            self._checked = good
            self._checking = False
        self._judge.kept(self._steps[good].script)

    def _task(self) -> Callable[[], None] | None:
        """Called in turn. None when there is nothing to do for now."""
        unchecked = len(self._steps) - 1 - self._checked
        due = unchecked >= self._stride and time.monotonic() >= self._due
        found = None if due and not self._checking else self._next()
        if found:
            return lambda: self._try(*found)
        if unchecked and not self._checking:
            self._checking = True
            return self.check
        if not (self._running or self._checking or self._judge.stopped()):
            self.finished = self._round > 0 and self.best.size >= self._round_start
            self._round += 1
            self._round_start = self.best.size
            self._failed = set()
            self._queue = None
            return lambda: None
        return None

    def work(self) -> None:
        """For each of any number of threads. Returns when no edit is left, or on `stopped`."""
        while not self.finished and not self._judge.stopped():
            with self._turn:
                if (task := self._task()) is None:
                    self._turn.wait(0.2)
                    continue
            task()
            with self._turn:
                self._turn.notify_all()
