"""Running many small programs on one build: each is a test, and many tests share a process."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from regtrack.support import resources
from regtrack.support.errors import ToolError
from regtrack.tools.hunt.programs import Operator, Program
from regtrack.tracker.catalog.repro import load_repro, repro_from
from regtrack.tracker.evidence.trials import Trials
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.failures import Failure
from regtrack.tracker.model.judging import Judged, decide
from regtrack.tracker.model.observation import Observation
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.model.request import Instruments, Request
from regtrack.tracker.model.suites import by_test
from regtrack.worker.protocol import TELL

_SECONDS = 60  # for a process to start, and for one program that hangs
_SECONDS_EACH = 15
_AFRESH = "import torch\ntorch._dynamo.reset()\n"
_NOT_RUN: Judged = ("skip", Failure("unmet", "its process never began it"))


def lister() -> Repro:
    """The program that lists the operators. What hunts have learned is stored under its name."""
    return load_repro(resources.REPROS / "hunt" / "operators.py")


def _as_tests(sources: Sequence[str]) -> str:
    tests = (
        f"def test_{number}():\n" + textwrap.indent(_AFRESH + source, "    ")
        for number, source in enumerate(sources)
    )
    return "\n".join(tests)


@dataclass
class Screen:
    """`request` gives the device and the fixes. Programs seem to lie in the empty `folder`."""

    trials: Trials
    build: Build
    request: Request
    folder: Path
    instruments: Instruments = field(default_factory=lambda: Instruments(hasty=True))
    covered: dict[str, set[int]] = field(default_factory=dict)  # of the instruments' spans

    def request_for(self, source: str) -> Request:
        return replace(self.request, repro=repro_from(source, self.folder / "program.py"))

    def operators(self, names: Sequence[str]) -> list[Operator]:
        """All, or those of these names."""
        variant = replace(self.request.variant, args=tuple(names))
        request = replace(
            self.request, repro=lister(), variant=variant, instruments=Instruments(hasty=True)
        )
        (trial,) = self.trials.try_out(self.build, [request])
        why = decide(trial.failure, None)[1]
        if trial.observed is None or (trial.failure and trial.failure.chain):
            cause = f"torch {self.build.label} does not list its operators: {why and why.summary()}"
            raise ToolError(cause, "It needs torch's own op_db, and the package expecttest.")
        return msgspec.convert(trial.observed.told, list[Operator])

    def _together(self, sources: Sequence[str]) -> list[tuple[Judged | None, list[object]]]:
        """For each: its outcome if it began, and what it told."""
        width = min(self.trials.width(self.request), len(sources))
        shares = [sources[start::width] for start in range(width)]
        requests = [
            replace(
                self.request_for(_as_tests(share)),
                instruments=self.instruments,
                timeout=_SECONDS + _SECONDS_EACH * len(share),
            )
            for share in shares
        ]
        ended: list[tuple[Judged | None, list[object]]] = [(None, [])] * len(sources)
        for start, trial in enumerate(self.trials.try_out(self.build, requests)):
            seen = trial.observed or Observation()
            told = dict(seen.told)
            for file, lines in seen.lines.items():
                self.covered.setdefault(file, set()).update(lines)
            for name, failure in by_test(trial.failure).items():
                if name.removeprefix("test_").isdigit():
                    place = start + width * int(name.removeprefix("test_"))
                    ended[place] = decide(failure, None), told.get(name, [])
        return ended

    def _each(self, sources: Sequence[str]) -> list[tuple[Judged, list[object]]]:
        """A crash or a hang loses one program. Those after it get another process."""
        ended: dict[int, tuple[Judged, list[object]]] = {}
        while pending := [place for place in range(len(sources)) if place not in ended]:
            results = self._together([sources[place] for place in pending])
            begun = {
                place: (judged, told)
                for place, (judged, told) in zip(pending, results, strict=True)
                if judged
            }
            ended |= begun or dict.fromkeys(pending, (_NOT_RUN, []))
        return [ended[place] for place in range(len(sources))]

    def run(self, sources: Sequence[str]) -> list[Judged]:
        return [judged for judged, _ in self._each(sources)]

    def with_sizes(self, programs: Sequence[Program]) -> list[Program]:
        """Each with the sizes that eager accepts."""
        telling = f"import sys\n{TELL}([sys._getframe().f_code.co_name, accepted])\n"
        ended = self._each([program.in_eager() + telling for program in programs])
        return [
            replace(program, sizes=msgspec.convert(told, tuple[int, ...]))
            for program, (_, told) in zip(programs, ended, strict=True)
        ]
