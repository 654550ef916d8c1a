"""The lowest layer of the compiler at which a bug shows."""

import re
from dataclasses import dataclass, field, replace

from regtrack.tools.ablate.ladder import NOT_APPLICABLE, NOT_RUN, Ladder
from regtrack.tools.ablate.result import Layer
from regtrack.tools.scripts import check
from regtrack.tools.scripts.script import Script
from regtrack.tracker.model.judging import decide
from regtrack.tracker.model.request import Instruments, Override
from regtrack.tracker.model.script import parse
from regtrack.tracker.model.trial import Trial

NO_COMPILE = "no compile"
EXPORT_ALONE = "export alone"
BACKENDS: dict[str, Layer] = {  # from the lowest up
    "eager": "dynamo",
    "aot_eager": "aot_autograd",
    "aot_eager_decomp_partition": "aot_autograd",
    "inductor": "inductor",
}
# The files that only one layer runs, the highest layer first.
_FILES: dict[Layer, str] = {
    "inductor": r"torch/_inductor/(?!(__init__|compile_fx|decomposition|debug|package/.*)\.py)",
    "aot_autograd": r"torch/_functorch/(_?aot_autograd|partitioners)",
    "dynamo": r"torch/_dynamo/(symbolic_convert|variables/)",
}
_TRACING = re.compile(r"torch/(fx|_subclasses|jit|_functorch|_inductor)/")


@dataclass
class Lowest:
    """The layer, the backend of torch.compile that first shows it, and what is unsure in that."""

    layer: Layer | None
    backend: str = ""
    notes: list[str] = field(default_factory=list)


def _files(trial: Trial) -> list[str]:
    chain = trial.failure.chain if trial.failure else ()
    return [file for link in chain for file in link.torch_files]


def _raised_in(trial: Trial) -> Layer | None:
    """The highest layer that its traceback goes through."""
    files = "\n".join(_files(trial))
    return next((layer for layer, own in _FILES.items() if re.search(own, files)), None)


def _highest_run(trial: Trial) -> Layer | None:
    """The highest layer that finished a graph."""
    stages = trial.observed.stages if trial.observed else {}
    named: dict[str, Layer] = {
        "Inductor": "inductor",
        "AOTAutograd": "aot_autograd",
        "Dynamo": "dynamo",
    }
    return next((layer for stage, layer in named.items() if stages.get(stage, 0) > 0), None)


class LayerSearch:
    """Climbs from no compiling up to Inductor, until a rung shows the bug."""

    def __init__(self, ladder: Ladder, as_written: Trial) -> None:
        self._ladder = ladder
        self._as_written = as_written
        self._apis = {use["api"] for use in as_written.details.uses}
        self._counts: check.Operands | None = None  # of a check that is about compiling itself

    def lowest(self) -> Lowest:
        ladder = self._ladder
        found = self._climb()
        unsure = [r.name for r in ladder.rungs.values() if r.outcome in ("other", "skip")]
        if found.layer and unsure:
            found.notes.append(
                f"No evidence from {' and '.join(unsure)}, so a lower layer is not ruled out."
            )
        if any(rung.outcome == NOT_RUN for rung in ladder.rungs.values()):
            return Lowest(None, notes=["The budget ran out before the layer was known."])
        if found.layer is None and not found.notes:
            found.notes.append(
                "No backend shows the bug: the script compiles by other means,"
                " or with a backend of its own."
            )
        return found

    def _climb(self) -> Lowest:
        ladder = self._ladder
        if trial := self._shows(NO_COMPILE, Override(off=True)):
            return self._without_compiling(trial)
        exports_and_more = "export" in self._apis and len(self._apis) > 1
        if exports_and_more and self._shows(
            EXPORT_ALONE, Override(compile={"disable": True}, no_aoti=True)
        ):
            return Lowest("export")
        if "compile" in self._apis:
            for backend, layer in BACKENDS.items():
                if self._shows(f'backend="{backend}"', Override(compile={"backend": backend})):
                    return Lowest(layer, backend)
        if self._counts is not None:  # no other backend keeps the counts, so go by what ran
            return Lowest(_highest_run(self._as_written))
        if "aoti" in self._apis and exports_and_more:
            passes_alone = ladder.rungs[EXPORT_ALONE].outcome == "pass"
            return Lowest("inductor" if passes_alone else None)
        return self._of_export() if self._apis == {"export"} else Lowest(None)

    def _of_export(self) -> Lowest:
        """The script may have handed its program to Inductor in a way that no rung can stop."""
        trial = self._as_written
        if "torch/_inductor/compile_fx.py" in _files(trial):
            return Lowest(_raised_in(trial) or "inductor")
        if _highest_run(trial) == "inductor":
            return Lowest(
                None, notes=["It exports and then calls Inductor; either may be at fault."]
            )
        return Lowest("export")

    def _without_compiling(self, trial: Trial) -> Lowest:
        """torch.cond uses Dynamo even in eager, and a script may trace or compile by itself."""
        if layer := _raised_in(trial):
            return Lowest(layer)
        conduct = trial.failure.conduct if trial.failure else None
        if (conduct and conduct.compiled) or any(map(_TRACING.search, _files(trial))):
            self._ladder.record(NO_COMPILE, NOT_APPLICABLE, "it traces or compiles by other means")
            return Lowest(None)
        return Lowest("eager")

    def _shows(self, name: str, override: Override) -> Trial | None:
        """Try one rung. Returns its trial if that has the bug."""
        ladder = self._ladder
        trial = ladder.climb({name: override}).get(name)
        if trial is None or ladder.rungs[name].outcome != "bug":
            return None
        if self._changes_counts(trial, override):
            ladder.record(name, NOT_APPLICABLE, "its check counts what this change takes away")
            return None
        return trial

    def _changes_counts(self, trial: Trial, override: Override) -> bool:
        """Whether the script's own check fails here on other numbers than as it is written.

        A check of how often torch compiled fails without compiling too, but that is not its bug.
        """
        ladder = self._ladder
        repro = ladder.request.repro
        if not (override.off or self._counts is not None) or parse(repro.source) is None:
            return False
        script = Script(repro.source)
        failure = decide(trial.failure, ladder.experimenter.signature)[1]
        statement = check.failed_check(script, failure, repro.path)
        if statement is None:
            return False
        marked = replace(repro, source=script.marked_at(check.operand_numbers(script, statement)))

        request = replace(ladder.request.without_oracles(), repro=marked)

        def operands(*overrides: Override) -> list[check.Operands]:
            asked = (Instruments(override=each, record=True) for each in overrides)
            requests = [replace(request, instruments=each) for each in asked]
            seen = [each.observed for each in ladder.run(requests)]
            return [check.operands(script, statement, s.values if s else {}) for s in seen]

        if self._counts is not None:
            return check.counts_differ(self._counts, operands(override)[0])
        here, first, second = operands(override, Override(), Override())
        steady = check.steady(first, second)
        if check.counts_differ(steady, here):
            self._counts = steady
        return self._counts is not None
