"""What a smaller script must still do in order to be the same bug."""

import ast
import re
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from regtrack.tools.scripts import check
from regtrack.tools.scripts.script import Script
from regtrack.tracker.catalog.header import without_header
from regtrack.tracker.evidence.plain import blame_hooks
from regtrack.tracker.evidence.trials import Trials
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.judging import decide, fails_by_itself, judge
from regtrack.tracker.model.posting import Posting
from regtrack.tracker.model.request import Instruments, Override, Request
from regtrack.tracker.model.sample import State
from regtrack.tracker.model.signatures import Signature
from regtrack.tracker.model.trial import Trial

_PATIENCE = 4  # a candidate may take this many times as long as the original did
_LEAST_SECONDS = 30
_WARM_REPEATS = 4
_FAR_CHEAPER = 6  # times


class Confirmation(NamedTuple):
    """What new processes made of a finished script."""

    agreed: bool  # it has the bug on the failing build, and passes on the good ones
    plain: State = "skip"  # the outcome under plain Python, in an empty folder
    files: Sequence[str] = ()  # those beside the original that it read


@dataclass
class Criteria:
    """Runs candidates, and says whether each is still the original's bug."""

    trials: Trials
    request: Request
    signature: Signature | None
    failing: Build
    posting: Posting
    goods: Sequence[Build] = ()
    valid_in_eager: bool = True  # whether that can be asked
    by_itself: bool = False  # it must fail with no oracle and no runner of tests
    hasty: bool = False  # candidates may skip torch's teardown, which is most of a small trial
    pinned: check.PinnedCheck | None = None
    seconds: dict[str, float] = field(default_factory=dict)  # of the original, by the build's key
    bug_seconds: float = 0  # that the bug last took to show
    eager_seconds: float = 0  # that a run with nothing compiled last took
    good_seconds: float = 0  # that the good builds last took
    ran: list[int] = field(default_factory=list)  # counts of trials; copies and threads share it

    def _planned(self, build: Build, source: str, request: Request) -> tuple[Build, Request]:
        usual = self.seconds.get(build.key)
        timeout = usual and max(usual * _PATIENCE, _LEAST_SECONDS)
        if self.signature and self.signature.type == "hang":
            timeout = None
        return build, replace(request, repro=replace(request.repro, source=source), timeout=timeout)

    def _run_all(self, source: str, plan: Sequence[tuple[Build, Request]]) -> list[Trial]:
        self.ran.append(len(plan))
        return self.trials.try_across([self._planned(b, source, request) for b, request in plan])

    def run(self, build: Build, source: str, request: Request | None = None) -> Trial:
        request = request or self.request
        if self.hasty and not request.instruments:
            request = replace(request, instruments=Instruments(hasty=True))
        return self._run_all(source, [(build, request)])[0]

    def run_on(self, builds: Sequence[Build], source: str) -> list[Trial]:
        return self._run_all(source, [(build, self.request) for build in builds])

    def in_eager(self, script: Script) -> tuple[bool, Mapping[str, Any]]:
        """Whether it passes with nothing compiled, and the values that it computes."""
        plain = self.request.without_oracles().with_header(limits={})
        asked = Instruments(override=Override(off=True), record=True, hasty=self.hasty)
        trial = self.run(self.failing, script.marked(), replace(plain, instruments=asked))
        self.eager_seconds = trial.duration
        return judge(trial.failure, None) == "pass", trial.observed.values if trial.observed else {}

    def _operands(self, script: Script, statement: ast.stmt) -> check.Operands:
        """What a check compares, with compiling turned on."""
        source = script.marked_at(check.operand_numbers(script, statement))
        recording = replace(self.request.without_oracles(), instruments=Instruments(record=True))
        seen = self.run(self.failing, source, recording).observed
        return check.operands(script, statement, seen.values if seen else {})

    def pin_check(self, script: Script, values: Mapping[str, Any], trial: Trial) -> None:
        """Without a good build, keep a check from shrinking into one that can never pass.

        `values` are those of the script in eager, and `trial` is one that showed the bug.
        """
        self.pinned = None
        failure = decide(trial.failure, self.signature)[1]
        statement = check.failed_check(script, failure, self.request.repro.path)
        if self.goods or statement is None:
            return
        in_eager = check.operands(script, statement, values)
        steady = check.steady(self._operands(script, statement), self._operands(script, statement))
        in_eager = [a if b else None for a, b in zip(in_eager, steady, strict=True)]
        text = ast.unparse(statement)
        if check.counts_differ(steady, in_eager):
            self.pinned = check.PinnedCheck(text, steady, in_eager)
        elif not self.valid_in_eager:
            self.pinned = check.PinnedCheck(
                text, steady, in_eager, check.feeding(script, statement)
            )

    def shows_bug(self, script: Script) -> Mapping[str, Any] | None:
        """The values that it computes in eager, if it has the bug. Otherwise None."""
        needed = ["torch", "compile|export"] if self.valid_in_eager else ["torch"]
        original = without_header(self.request.repro.source)
        if any(re.search(word, original) and not re.search(word, script.source) for word in needed):
            return None
        # Recorded values become literals, and one of them may be a secret.
        if self.posting.holds_secret(script.source) and not self.posting.holds_secret(original):
            return None
        statement = self.pinned.find(script) if self.pinned else None
        if self.pinned and not statement:
            return None
        # Eager rules out few candidates, so it goes first only where it is far cheaper.
        in_eager_first = self.bug_seconds > _FAR_CHEAPER * self.eager_seconds
        if not (in_eager_first or self._fails_alike(script)):
            return None
        valid, values = self.in_eager(script)
        if self.valid_in_eager and not valid:
            return None
        if self.pinned and statement:
            if not check.agree(self.pinned.in_eager, check.operands(script, statement, values)):
                return None
            if not check.agree(self.pinned.compiled, self._operands(script, statement)):
                return None
        if in_eager_first and not self._fails_alike(script):
            return None
        return values

    def _fails_alike(self, script: Script) -> bool:
        trial = self.run(self.failing, script.source)
        if judge(trial.failure, self.signature) != "bug":
            return False
        if self.by_itself and not fails_by_itself(trial.failure, self.signature):
            return False
        self.bug_seconds = trial.duration
        return True

    def passes_on_good(self, script: Script) -> bool:
        started = time.monotonic()
        passes = all(
            judge(self.run(good, script.source).failure, self.signature) == "pass"
            for good in self.goods
        )
        self.good_seconds = time.monotonic() - started
        return passes

    def _patiently(self, source: str, plan: Sequence[tuple[Build, Request]]) -> list[Trial]:
        """A plain trial has no shared caches, so it may take much longer than the original did."""
        return replace(self, seconds={})._run_all(source, plan)

    def confirm(self, source: str, *, plainly: bool, thorough: bool) -> Confirmation:
        """New processes draw other random numbers, and share no kernels."""
        cold = replace(self.request, cold=True)
        others = [cold, *[self.request] * _WARM_REPEATS] if thorough else [cold]
        goods = [(good, cold) for good in self.goods]  # these take longest, and so go first
        with tempfile.TemporaryDirectory() as folder:
            final = self.trials.moved(cold, Path(folder), source).as_plain() if plainly else cold
            failing = [(self.failing, each) for each in (*others, final)]
            *trials, final_trial = self._patiently(source, goods + failing)
        outcomes = [judge(trial.failure, self.signature) for trial in trials]
        agreed = outcomes == ["pass"] * len(goods) + ["bug"] * len(others)
        outcome = judge(final_trial.failure, self.signature)
        files = [name for name in trials[len(goods)].inputs if name != cold.repro.path.name]
        if plainly:
            return Confirmation(agreed, outcome, files)
        return Confirmation(agreed and outcome == "bug", files=files)

    def blame_hooks(self, source: str) -> None:
        def outcome_of(request: Request) -> State:
            (trial,) = self._patiently(source, [(self.failing, request)])
            return judge(trial.failure, self.signature)

        blame_hooks(self.request, self.failing.label, outcome_of)
