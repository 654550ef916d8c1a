"""What the processes of a trial said of it. The script could have written any of this."""

from typing import Annotated, Any, get_args

import msgspec

from regtrack.tracker.model.conduct import Question, Rounding, TestEnding, TestRun, Tests
from regtrack.tracker.model.failures import Aside, Link
from regtrack.tracker.model.judging import is_grave
from regtrack.tracker.model.measurements import Measurements
from regtrack.tracker.model.observation import Location, Observation
from regtrack.tracker.model.trial import FixResult, Use
from regtrack.worker.protocol import Retry

_GROWING = ("asides", "inputs", "written", "notes", "work", "questions", "faults", "uses")
_LIMITS = ("unjudged", "kernel_not_run", "card_may_differ", "beyond_simulation")
_MAX_EVENTS = 100_000
_MAX_ASIDES = 200
Text = Annotated[str, msgspec.Meta(max_length=4096, pattern=r"^[^\x00]*$")]


class Loaded(msgspec.Struct, frozen=True):
    """The torch that a trial really imported."""

    version: Text
    file: Text


class RankReport(msgspec.Struct, forbid_unknown_fields=True):
    """All that one rank, and the processes that it started, observed."""

    started: bool = False
    installed: tuple[Text, ...] = ()  # the folders whose files are not the user's
    needs_cold: Text = ""
    unreviewed: Text = ""
    torch: Loaded | None = None
    would_load: Text | None = None
    fixes: tuple[FixResult, ...] = ()
    gpu: Text = ""
    ended: float | None = None
    chain: tuple[Link, ...] = ()
    natural: bool = False
    cuda_started: bool = False
    kernel_ran: bool = False  # this and the next three are of a simulated GPU
    kernel_not_run: Text = ""
    card_may_differ: Text = ""
    beyond_simulation: Text = ""
    work: list[Text] = []  # an item for each frame or graph that torch began to trace
    questions: list[Question] = []
    left_where_it_asked: bool = False
    tests: Tests | None = None
    test: Text = ""  # the one that is running
    test_ended: tuple[TestEnding, Text] = ("", "")
    test_runs: dict[str, TestRun] = {}  # what lies outside all tests is under an empty name
    rounding: Rounding | None = None
    hooks: dict[Text, Text] = {}
    faults: dict[Text, Text] = {}  # of hooks, with the reason
    asides: list[Aside] = []
    unjudged: str = ""
    retry: Retry | None = None  # what would let the eager oracle judge
    notes: list[Text] = []
    inputs: dict[Text, Text] = {}
    written: list[Text] = []
    measurements: Measurements = Measurements()
    observed: Observation | None = None
    uses: list[Use] = []
    location: Location | None = None
    finished: bool = False  # the oracles have had their say
    malformed: bool = False


def _note_for_test(report: RankReport, event: RankReport) -> None:
    """Put an event down to the test that is running."""
    name = event.test or report.test
    run = report.test_runs.setdefault(name, TestRun(name))
    event.asides = [msgspec.structs.replace(aside, test=name) for aside in event.asides]
    for limit in _LIMITS:
        setattr(run, limit, getattr(run, limit) or getattr(event, limit))
    endings = get_args(TestEnding)
    if endings.index(event.test_ended[0]) > endings.index(run.ended):
        run.ended, run.reason = event.test_ended


def _read(text: str) -> RankReport:
    report = RankReport()
    *lines, _ = text.split("\n", _MAX_EVENTS)  # a kill may have cut the last one short
    for line in lines:
        try:
            given: dict[str, Any] = msgspec.json.decode(line, type=dict)
            event = msgspec.convert(given, RankReport)
        except (msgspec.MsgspecError, RecursionError, OverflowError):
            report.malformed = True
            continue
        _note_for_test(report, event)
        for key in given:
            old = getattr(report, key)
            new = getattr(event, key)
            if key in _GROWING and isinstance(old, dict):
                old.update(new)
            elif key in _GROWING:
                old.extend(new)
            elif not (old and key in ("unjudged", "malformed")):
                setattr(report, key, new)
    outside = report.test_runs.pop("", TestRun(""))
    for run in report.test_runs.values():
        for limit in _LIMITS:
            setattr(run, limit, getattr(run, limit) or getattr(outside, limit))
    asides = [aside for aside in report.asides if aside.chain]
    report.asides = sorted(asides, key=lambda aside: not is_grave(aside))[:_MAX_ASIDES]
    return report


def read_reports(texts: list[str], ranks: int) -> list[RankReport]:
    """Each rank's events, merged so that later ones win."""
    return [_read(text) for text in [*texts, *[""] * ranks][:ranks]]
