"""What the simulation did in one process, and where it fell short."""

from __future__ import annotations

from ..report import Report


class Tally:
    """Reports each kind of fact once, as it happens, so that a crash loses none."""

    def __init__(self, report: Report, seconds: float) -> None:
        self.work_left = seconds  # for running kernels, as the evaluator reckons it
        self._report = report
        self._told: set[tuple[str, str]] = set()

    def _tell(self, fact: str, value: object) -> None:
        if (self._report.test, fact) not in self._told:
            self._told.add((self._report.test, fact))
            self._report.share(**{fact: value})

    def ran(self) -> None:
        self._tell("kernel_ran", True)

    def did_not_run(self, reason: str) -> None:
        """From here on the script's values may be wrong through no fault of torch's."""
        self._tell("kernel_not_run", f"a kernel compiled but did not run, since {reason:.300}")

    def stood_in(self, reason: str) -> None:
        """All is compiled as on a card, but it runs in another way."""
        self._tell("kernel_not_run", reason)

    def may_differ(self, reason: str) -> None:
        """What fails here would fail on a card too, but what passes here might not."""
        self._tell("card_may_differ", reason)

    def limit(self, reason: str) -> None:
        """The script asked for something that is not simulated at all."""
        self._tell("beyond_simulation", reason)
