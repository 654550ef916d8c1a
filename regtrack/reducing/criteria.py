"""What a smaller script must still do in order to be the same bug."""

import ast
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from regtrack.catalog.header import without_header
from regtrack.model.build import Build
from regtrack.model.failures import MISMATCH
from regtrack.model.judging import decide, judge
from regtrack.model.posting import Posting
from regtrack.model.request import Instruments, Override, Request
from regtrack.model.signatures import Signature
from regtrack.model.trial import Trial
from regtrack.model.verdict import State
from regtrack.reduction import check
from regtrack.reduction.script import Script
from regtrack.trials.plain import blame_hooks
from regtrack.trials.trials import Trials

_CHECKING_LIBRARY = re.compile(r"/(testing|unittest|_pytest)/|/contextlib\.py|/_sitebuiltins")
_PATIENCE = 4
_LEAST_SECONDS = 30


def with_header(request: Request, **keys: Any) -> Request:
    header = msgspec.structs.replace(request.repro.header, **keys)
    return replace(request, repro=replace(request.repro, header=header))


def without_oracles(request: Request) -> Request:
    return with_header(replace(request, variant=replace(request.variant, oracles=())), oracle=())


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
    pinned: check.PinnedCheck | None = None
    seconds: dict[str, float] = field(default_factory=dict)  # of the original, by the build's key
    bug_seconds: float = 0  # that the bug last took to show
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
        return self._run_all(source, [(build, request or self.request)])[0]

    def run_on(self, builds: Sequence[Build], source: str) -> list[Trial]:
        return self._run_all(source, [(build, self.request) for build in builds])

    def in_eager(self, script: Script) -> tuple[bool, Mapping[str, Any]]:
        """Whether it passes with nothing compiled, and the values that it computes."""
        plain = with_header(without_oracles(self.request), limits={})
        plain = replace(plain, instruments=Instruments(override=Override(off=True), record=True))
        trial = self.run(self.failing, script.marked(), plain)
        return judge(trial.failure, None) == "pass", trial.observed.values if trial.observed else {}

    def _operands(self, script: Script, statement: ast.stmt) -> check.Operands:
        """What a check compares, with compiling turned on."""
        source = script.marked_at(check.operand_numbers(script, statement))
        recording = replace(without_oracles(self.request), instruments=Instruments(record=True))
        seen = self.run(self.failing, source, recording).observed
        return check.operands(script, statement, seen.values if seen else {})

    def _own_check(self, script: Script, trial: Trial) -> ast.stmt | None:
        """The statement that failed, if the script objected itself and torch did not."""
        failure = decide(trial.failure, self.signature)[1]
        link = failure.root if failure else None
        for file, line, _ in reversed(link.frames if link and link.type != MISMATCH else ()):
            if file == str(self.request.repro.path):
                return check.statement_at(script, line)
            if not _CHECKING_LIBRARY.search(file):
                break
        return None

    def pin_check(self, script: Script, values: Mapping[str, Any], trial: Trial) -> None:
        """Without a good build, keep a check from shrinking into one that can never pass.

        `values` are those of the script in eager, and `trial` is one that showed the bug.
        """
        self.pinned = None
        if self.goods or not (statement := self._own_check(script, trial)):
            return
        in_eager = check.operands(script, statement, values)
        compiled, again = (self._operands(script, statement) for _ in range(2))
        steady = [a if a == b else None for a, b in zip(compiled, again, strict=True)]
        in_eager = [a if b else None for a, b in zip(in_eager, steady, strict=True)]
        text = ast.unparse(statement)
        if check.counts_differ(steady, in_eager):
            self.pinned = check.PinnedCheck(text, steady, in_eager)
        elif not self.valid_in_eager:
            self.pinned = check.PinnedCheck(
                text, steady, in_eager, check.feeding(script, statement)
            )

    def shows_bug(self, script: Script) -> Mapping[str, Any] | None:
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
        valid, values = self.in_eager(script)
        if self.valid_in_eager and not valid:
            return None
        if self.pinned and statement:
            if not check.agree(self.pinned.in_eager, check.operands(script, statement, values)):
                return None
            if not check.agree(self.pinned.compiled, self._operands(script, statement)):
                return None
        trial = self.run(self.failing, script.source)
        if judge(trial.failure, self.signature) != "bug":
            return None
        self.bug_seconds = trial.duration
        return values

    def passes_on_good(self, script: Script) -> bool:
        started = time.monotonic()
        passes = all(
            judge(self.run(good, script.source).failure, self.signature) == "pass"
            for good in self.goods
        )
        self.good_seconds = time.monotonic() - started
        return passes

    def _outcomes(self, source: str, plan: Sequence[tuple[Build, Request]]) -> list[State]:
        # A plain trial has no shared caches, so it may take much longer than the original did.
        patient = replace(self, seconds={})
        return [judge(trial.failure, self.signature) for trial in patient._run_all(source, plan)]

    def confirmed(self, source: str, *, plain: bool) -> tuple[bool, State]:
        """Whether new processes agree, and with `plain` the outcome under plain Python too.

        New processes also draw other random numbers, and share no kernels.
        """
        cold = replace(self.request, cold=True)
        first = cold.as_plain() if plain else cold
        hooked = [(self.failing, cold), *[(self.failing, self.request)] * 4]
        goods = [(good, cold) for good in self.goods]
        outcome, *rest = self._outcomes(source, [(self.failing, first), *hooked, *goods])
        agreed = rest == ["bug"] * len(hooked) + ["pass"] * len(goods)
        return (agreed, outcome) if plain else (agreed and outcome == "bug", "skip")

    def blame_hooks(self, source: str) -> None:
        def outcome_of(request: Request) -> State:
            return self._outcomes(source, [(self.failing, request)])[0]

        blame_hooks(self.request, self.failing.label, outcome_of)
