"""`regtrack vet`: does a patch cure a repro and its siblings, and does it break anything?"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from regtrack.support import lanes
from regtrack.support.budget import Budget
from regtrack.support.errors import InputError, NoAnswerError
from regtrack.support.files import digest
from regtrack.support.scratch import scratch
from regtrack.support.text import counted, snake
from regtrack.tools.hunt.causes import why_intended
from regtrack.tools.hunt.programs import Program
from regtrack.tools.hunt.screen import Screen, lister
from regtrack.tools.hunt.scripts import source
from regtrack.tools.vet.changes import changed_functions
from regtrack.tools.vet.combined import combined_test
from regtrack.tools.vet.harm import CodeChange, cheapest_backend, is_harm, other_programs, unfixed
from regtrack.tools.vet.options import VetOptions
from regtrack.tools.vet.result import Sibling, Vetting
from regtrack.tools.vet.siblings import operator_names, own_siblings, related_programs
from regtrack.tracker.bench.bench import Bench
from regtrack.tracker.bench.requests import Subject
from regtrack.tracker.catalog.header import write_header
from regtrack.tracker.evidence.experiments import Experimenter
from regtrack.tracker.evidence.plain import proofs
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.dependence import data_dependence
from regtrack.tracker.model.failures import Failure
from regtrack.tracker.model.header import Header
from regtrack.tracker.model.judging import Judged, decide
from regtrack.tracker.model.options import word
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.model.request import Request
from regtrack.tracker.model.signatures import Signature, learn

_UNHARMED = "unharmed"  # the topic under which such programs are stored


def _key(name: str, request: Request) -> str:
    return digest(name, request.repro.revision, request.variant.key)


def _is_related(failure: Failure | None, bug: Failure) -> bool:
    """Whether another operator's program fails as the repro does."""
    if failure is None:
        return False
    ours = data_dependence(failure)
    theirs = data_dependence(bug)
    if ours and theirs:
        return ours.site == theirs.site
    return learn(failure) == learn(bug) and failure.frame == bug.frame


def _is_no_test(before: Judged, failure: Failure, bug: Failure) -> bool:
    """Whether a sibling fails as torch intends, or for a reason that is neither bug nor change."""
    is_unchanged = before[1] is not None and learn(before[1]) == learn(failure)
    is_akin = data_dependence(failure) or _is_related(failure, bug) or failure.is_wrong_value
    return bool(why_intended(failure) or (is_unchanged and not is_akin))


def _name_of(program: Program) -> str:
    number = program.operator.samples.index(program.sample) + 1
    way = f"{program.mode} backward" if program.backward else program.mode
    called = f"sample {number} of {program.operator.name}"
    return f"{called} after {program.producer} in {program.dim}, {way}"


@dataclass
class _Vetter:
    """One vetting. `request` has the fixes, if those are what is vetted."""

    bench: Bench
    budget: Budget
    change: CodeChange
    request: Request
    found: Vetting
    sources: dict[str, str] = field(default_factory=dict)  # of the siblings, by name

    def _add(self, name: str, source: str, before: Judged, after: Judged) -> None:
        self.sources[name] = source
        failure = after[1].summary() if after[1] else None
        self.found.siblings.append(
            Sibling(name=name, script="", before=before[0], after=after[0], failure=failure)
        )
        self.bench.progress.say(f"  {before[0]:<5} to {after[0]:<5} {name}")
        if is_harm(before, after):
            self.found.broken.append(f"{name} ({failure})")

    def _write(self, path: Path, source: str) -> str:
        repro = self.request.repro
        file = self.bench.outputs.near(path, "sibling")
        header = write_header(Header(reviewed=repro.header.reviewed), repro.dependencies)
        file.write(header + source)
        return str(file.path)

    def write_siblings(self, folder: Path) -> None:
        for each in self.found.siblings:
            path = folder / f"sibling_{snake(each.name)}.py"
            each.script = self._write(path, self.sources[each.name])

    def write_test(self, folder: Path) -> None:
        """Only if it shows the bug without the patch, and ends as its siblings did with it."""
        repro = self.request.repro
        source = combined_test(repro, self.sources)
        request = self.request.without_oracles().with_source(source)
        (before, _), (after, _) = lanes.together(
            lambda: self.change.before([request])[0], lambda: self.change.after([request])[0]
        )
        are_cured = all(each.after == "pass" for each in self.found.siblings)
        if before == "bug" and (after == "pass") == are_cured:
            self.found.test = self._write(folder / f"test_{repro.path.stem}_siblings.py", source)
        else:
            self.found.untested.append("They end otherwise in one test file, so none was written.")

    def own_siblings(self, bug: Failure) -> None:
        scripts = {} if self.request.repro.test else own_siblings(self.request.repro)
        requests = [self.request.without_oracles().with_source(each) for each in scripts.values()]
        ended = zip(scripts, self.change.before(requests), self.change.after(requests), strict=True)
        for name, before, after in ended:
            outcome, why = after
            if why and before[0] != "pass" and (outcome == "skip" or _is_no_test(before, why, bug)):
                self.found.untested.append(f"The sibling for {name}: {why.summary()}")
            elif outcome != "skip":
                self._add(name, scripts[name], before, after)

    def related_siblings(self, bug: Failure, folder: Path, backend: str) -> None:
        """Programs of the operators that the repro calls or that the changed code names."""
        change = self.change
        variant = replace(self.request.variant, args=(), oracles=())
        request = Request(lister(), self.request.device, variant)
        before = Screen(change.trials, change.stock, unfixed(request), folder)
        after = Screen(
            change.trials, change.patched, request, folder, change.covering, change.lines_run
        )
        names = operator_names(self.request.repro, "\n".join(f.code for f in change.functions))
        if not names:
            return
        operators = sorted(before.operators(names), key=lambda each: names.index(each.name))
        programs = before.runnable([*related_programs(operators, request.device, backend)])
        self.found.others += len(programs)
        ended = zip(
            programs, before.run_programs(programs), after.run_programs(programs), strict=True
        )
        for program, old, new in ended:
            is_intended = new[1] is not None and why_intended(new[1]) and old[0] != "pass"
            if (is_harm(old, new) or _is_related(old[1], bug)) and not is_intended:
                self._add(_name_of(program), source(program), old, new)

    def harm(self, files: Sequence[str]) -> None:
        """The healthy programs and the corpus, less those that these fixes are known to spare."""
        change = self.change
        request = self.request
        corpus = self.bench.catalog.all(lambda problem: None)
        others = {
            name: replace(each, variant=replace(each.variant, fixes=request.variant.fixes))
            for name, each in other_programs(change.stock, files, corpus, request.device).items()
            if each.repro.path != request.repro.path
        }
        # The same fixes are often vetted on several repros. A patch's lines must be seen to run.
        question = digest(change.patched.key, request.variant.key, request.device)
        unharmed = self.bench.store.recall(lister(), _UNHARMED, question, set[str]) or set()
        waiting = {
            name: each
            for name, each in others.items()
            if change.functions or _key(name, each) not in unharmed
        }
        harm = change.harm(waiting, self.budget)
        unharmed |= {_key(name, others[name]) for name in harm.ran if name not in harm.broken}
        self.bench.store.remember(lister(), _UNHARMED, question, unharmed)

        left = len(waiting) - len(harm.ran)
        self.found.broken += harm.broken.values()
        self.found.others += len(others) - left
        if left:
            late = counted(left, "other program")
            self.found.untested.append(f"The budget ran out before {late} ran.")

    def the_bug(self, signature: Signature | None) -> tuple[Failure, int]:
        """The repro's failure without the patch, and the passes that would rule it out."""
        trials = self.change.trials
        stock = self.change.stock
        request = unfixed(self.request)
        experimenter = Experimenter(trials, self.budget, stock, signature)
        reading = experimenter.baseline(request, trials.try_out(stock, [request] * 2))
        outcome, bug = decide(reading.trial.failure, signature)
        if outcome != "bug" or bug is None:
            cause = f"{request.repro.name} is {outcome} on torch {stock.label}."
            raise NoAnswerError(cause, "Give --torch a build that shows the bug.")
        return bug, experimenter.passes_needed

    def why_not_cured(self, signature: Signature | None, passes: int) -> str | None:
        """First in a fork, which notes the lines that it runs, and then in new processes."""
        change = self.change
        ended = change.after([self.request], signature)
        if ended[0][0] == "pass":
            trials = change.trials.try_out(change.patched, proofs(self.request, passes))
            ended = [decide(trial.failure, signature) for trial in trials]
        return next((why.summary() for _, why in ended if why), None)


def _conclude(vetter: _Vetter) -> None:
    found = vetter.found
    found.unrun = [f"{each.file}:{each.line}" for each in vetter.change.unrun()]
    if not found.siblings:
        found.untested.append("No sibling could be made of this repro.")
    if found.broken:
        found.verdict = "harmful"
    elif (
        found.siblings
        and vetter.budget.ending == "done"
        and all(each.after == "pass" for each in found.siblings)
    ):
        found.verdict = "whole"
    else:
        found.verdict = "partial"


def siblings_under(bench: Bench, request: Request, stock: Build, patched: Build) -> Vetting:
    """For `explain`: what a cure does to the siblings that are made from the repro itself."""
    name = request.repro.name
    found = Vetting(repro=name, torch=stock.label, device=request.device, verdict="partial")
    ((_, bug),) = (decide(each.failure, None) for each in bench.trials.try_out(stock, [request]))
    if bug:
        change = CodeChange(bench.trials, stock, patched, ())
        _Vetter(bench, Budget(), change, request, found).own_siblings(bug)
    return found


def vet(bench: Bench, repro: Repro, options: VetOptions) -> Vetting:
    budget = Budget(options["budget"])
    patch = word(options["patch"])
    if bool(patch) == bool(options.get("fixes")):
        raise InputError("vet needs one thing to judge.", "Give either --patch FILE or --fix NAME.")
    diff = bench.patches.named(patch) if patch else None
    files = diff.paths if diff else ()
    torch = word(options["torch"])
    request, signature = bench.requests.subject(repro, options, [torch])
    as_stock = Subject(unfixed(request), signature)
    with bench.provider.use(bench.known_builds.failing(as_stock, torch)) as stock:
        patched = diff.lay_over(stock, bench.settings.home) if diff else stock
        request = replace(request, device=bench.trials.device_for(stock, request))
        found = Vetting(
            repro=repro.name, torch=stock.label, device=request.device, verdict="no cure"
        )
        folder = Path(options["output"] or f"vet-{repro.path.stem}")
        change = CodeChange(
            bench.trials, stock, patched, [*changed_functions(stock, patched, files)]
        )
        vetter = _Vetter(bench, budget, change, request, found)
        bug, passes = vetter.the_bug(signature)
        found.failure = vetter.why_not_cured(signature, passes)
        if found.failure:
            return found
        bench.progress.say("It cures the repro. Trying its siblings")
        vetter.own_siblings(bug)
        if budget.allows_more() and (stock.torch_folder / "testing" / "_internal").is_dir():
            with scratch(bench.settings.home) as empty:
                vetter.related_siblings(bug, empty, cheapest_backend(files))
        vetter.write_siblings(folder)
        bench.progress.say("Looking for what it breaks")
        vetter.harm(files)
        if found.siblings and budget.allows_more():
            vetter.write_test(folder)
    _conclude(vetter)
    return found
