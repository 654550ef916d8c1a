"""Turn a standalone reduced script into a test, and prove that it tells the builds apart."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from regtrack.support.budget import Budget
from regtrack.tools.reduce.draft import formatted
from regtrack.tools.reduce.passes import as_test
from regtrack.tools.reduce.result import Reduction, WrittenTest
from regtrack.tools.scripts.script import Script
from regtrack.tracker.catalog.header import without_header
from regtrack.tracker.catalog.repro import repro_from
from regtrack.tracker.evidence.trials import Trials
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.devices import Device
from regtrack.tracker.model.judging import decide, judge
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.model.request import Request, Variant
from regtrack.tracker.model.trial import Trial

Style = Literal["upstream", "guard"]


@dataclass(frozen=True)
class TestWriter:
    """Writes tests of one reduction. `request` is the original's."""

    trials: Trials
    budget: Budget
    request: Request
    failing: Build
    goods: Sequence[Build]

    def write(self, reduction: Reduction, style: Style) -> WrittenTest | None:
        """The first wording that fails on the failing build and passes on the good ones."""
        reduced = repro_from(reduction.source, self.request.repro.path)
        script = Script(without_header(reduction.source))
        words = re.findall(r"[a-z0-9]+", reduced.header.title.lower() or reduction.repro.lower())
        name = "_".join([word for word in words if word not in ("repro", "test", "a", "the")][:6])
        for source in self._wordings(script, name or "repro", reduced, style):
            if not self.budget.allows_more():
                break
            if self._tells_apart(source, reduced, style):
                upstream = as_test.upstream_file(script.source) if style == "upstream" else None
                return WrittenTest(source, upstream)
        return None

    def _wordings(self, script: Script, name: str, reduced: Repro, style: Style) -> Iterator[str]:
        if style == "upstream":
            device = Device(self.trials.device_for(self.failing, self.request)).seen_as
            return map(formatted, as_test.upstream_tests(script, name, device))
        reason = reduced.header.issue or reduced.header.title or "a known bug of torch"
        version = self.failing.version.partition("+")[0]
        return map(formatted, as_test.guards(script, name, version, reason))

    def _tells_apart(self, source: str, reduced: Repro, style: Style) -> bool:
        """It must fail under plain Python. A pass is watched, since a skipped test exits 0 too.

        A guard's function is called, unmarked.
        """
        if style == "guard":
            source += f"\n{re.findall(r'(?m)^def (test_[a-z0-9_]+)', source)[-1]}()\n"
        repro = replace(reduced, source=source)
        variant = Variant(packages=self.request.variant.packages if reduced.packages else ())
        request = Request(repro, self.request.device, variant, cold=True)
        plan = [(self.failing, request.as_plain()), *((good, request) for good in self.goods)]
        bad, *goods = self.trials.try_across(plan)
        return _has_bug(bad, reduced) and all(judge(t.failure, None) == "pass" for t in goods)


def _has_bug(trial: Trial, reduced: Repro) -> bool:
    """assertEqual words a wrong value a little otherwise than assert_close does."""
    signature = reduced.signature
    if signature and signature.type == "AssertionError":
        why = decide(trial.failure, None)[1]
        if why and why.is_wrong_value:
            return True
    return judge(trial.failure, signature) == "bug"
