"""From requests to trials: make the specs, have them run, and store what comes back."""

import os
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import msgspec

from regtrack.support.budget import Budget
from regtrack.support.errors import InputError
from regtrack.support.progress import Progress
from regtrack.support.settings import Settings
from regtrack.tracker.builds.layers import Layers, packages_of, versions_in
from regtrack.tracker.builds.uv import UvRefusal
from regtrack.tracker.catalog.inputs import unchanged
from regtrack.tracker.catalog.repro import repro_from
from regtrack.tracker.evidence import reuse
from regtrack.tracker.evidence.coldness import shares_patterns, why_cold
from regtrack.tracker.evidence.plain import why_not_plain
from regtrack.tracker.evidence.trust import Trust
from regtrack.tracker.execution.protocol import Executor, Finished
from regtrack.tracker.model import needs
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.failures import Failure
from regtrack.tracker.model.machine import Environment, Machine
from regtrack.tracker.model.measurements import Measurements
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.model.request import Request, TrialSpec
from regtrack.tracker.model.signatures import Signature
from regtrack.tracker.model.suites import by_test
from regtrack.tracker.model.trial import Trial
from regtrack.tracker.store.store import Store

DEFAULT_TIMEOUT = 600.0
Ran = Generator[tuple[int, Trial], None, None]  # each with the place of its request


class Trials:
    """The one way to a trial, whether it is run now or read from the store.

    `run` stores what it runs. `try_out` runs an experiment, which is no part of any history.
    """

    def __init__(
        self,
        executor: Executor,
        store: Store,
        layers: Layers,
        trust: Trust,
        settings: Settings,
        progress: Progress,
    ) -> None:
        self._executor = executor
        self._store = store
        self._layers = layers
        self._trust = trust
        self._settings = settings
        self._progress = progress
        self._warned: set[tuple[str, str]] = set()
        self._inputs: dict[Path, dict[str, str]] = {}
        self._packages: dict[str, dict[str, str]] = {}

    def width(self, request: Request) -> int:
        """How many such trials can really run at once. On a GPU, that is one for each lease."""
        if request.device != "cuda":
            return self._executor.width
        leases = self._executor.leases(needs.gpus_needed(request.repro))
        return max(min(self._executor.width, leases), 1)

    @property
    def workers(self) -> int:
        return self._executor.workers

    @property
    def machine(self) -> Machine:
        return self._executor.site.machine

    @property
    def has_gpu(self) -> bool:
        return self._executor.site.hardware.may_have_gpu

    def gpus(self, build: Build) -> int:
        return self._executor.gpus(build)

    def cool(self) -> None:
        self._executor.cool()

    def admit(self, repros: Sequence[Repro], device: str, *, own_build: bool) -> None:
        """Refuse or ask before any download. A user's own build is asked about GPUs itself."""
        if device == "cuda" and not own_build and not self.has_gpu:
            tip = "Use --device cuda-sim or cpu; `regtrack doctor` checks the driver."
            raise InputError("CUDA was asked for, but this machine has no usable GPU.", tip)
        for folder in self._settings.allow_write:
            if folder.exists() and not folder.is_dir():
                cause = f"--allow-write names {folder}, which is not a folder."
                raise InputError(cause, "Name the folder that holds it.")
            folder.mkdir(parents=True, exist_ok=True)
        for repro in repros:
            self._trust.terms(repro)

    def device_for(self, build: Build, request: Request) -> str:
        if request.device == "cuda" and not self.gpus(build):
            why = "finds no usable GPU" if build.facts.cuda else "was built without CUDA"
            tip = "Use --device cpu; `regtrack doctor` checks the driver and the channel."
            raise InputError(f"CUDA was asked for, but torch {build.version} {why}.", tip)
        if request.device != "auto":
            return request.device
        return needs.automatic(request.repro, self.gpus(build) if self.has_gpu else 0)

    def _timeout(self, request: Request) -> float:
        return (
            request.timeout
            or self._settings.timeout
            or request.repro.header.timeout
            or DEFAULT_TIMEOUT
        )

    @property
    def _memory(self) -> int:
        return self._settings.memory or int(self._executor.site.memory * 0.75)

    def packages(self, build: Build) -> dict[str, str]:
        if build.key not in self._packages:
            self._packages[build.key] = packages_of(build)
        return self._packages[build.key]

    def _layer(self, build: Build, request: Request, *, stranger: bool) -> str:
        """The folder of the further packages that it needs, or an empty string for none."""
        variant = request.variant
        have = self.packages(build)
        needed = list(dict.fromkeys((*request.repro.packages, *variant.packages)))
        helpful = [name for name in request.repro.helpful_packages if name not in have]
        for packages in (list(dict.fromkeys(needed + helpful)), needed):
            if not packages and not variant.forced:
                return ""
            try:
                folder = self._layers.folder(build, packages, variant.forced, wheels_only=stranger)
                return str(folder)
            except UvRefusal as error:
                refusal = error
        names = ", ".join((*needed, *variant.forced))
        raise UvRefusal(f"needs {names}, which cannot be installed: {refusal}")

    def _unmet(self, build: Build, request: Request, device: str) -> Failure | None:
        """The need that keeps it from running here, if there is one."""
        may_have_gpus = device == "cuda" and (self.has_gpu or request.device == "cuda")
        lacking = needs.unmet(
            build, request.repro, device, self.gpus(build) if may_have_gpus else 0
        )
        if not lacking and request.plain and (needed := why_not_plain(request)):
            lacking = f"needs {needed}, which a plain trial cannot have"
        if not lacking:
            return None
        return Failure("unmet", lacking, wants_gpu=needs.needs_cuda(request.repro))

    def _spec(
        self, build: Build, request: Request, *, experiment: bool
    ) -> tuple[TrialSpec, Failure | None]:
        """The spec, and the need that is unmet if there is one."""
        device = self.device_for(build, request)
        containment, readable = self._trust.terms(request.repro)
        unmet = self._unmet(build, request, device)
        layer = ""
        if not unmet:
            try:
                layer = self._layer(build, request, stranger=containment != "watch")
            except UvRefusal as error:
                unmet = Failure("unmet", str(error), temporary=True)
        spec = TrialSpec(
            request=request,
            build=build,
            device=device,
            timeout=self._timeout(request),
            memory=self._memory,
            environment=Environment(self.packages(build), versions_in([layer]) if layer else {}),
            layer=layer,
            containment=containment,
            readable=readable,
            granted=tuple(os.path.realpath(folder) for folder in self._settings.allow_write),
            experiment=experiment,
        )
        return replace(spec, why_cold=why_cold(spec), patterns=shares_patterns(spec)), unmet

    def _expected_seconds(self, request: Request) -> float:
        usual = self._store.usual_duration(request.repro) or 1.0
        return 2 * usual if request.plain else usual  # it has no speed-ups

    def _execute(
        self, plan: Sequence[tuple[Build, Request]], *, experiment: bool, more_to_come: bool
    ) -> Generator[Finished, None, None]:
        """Yield each trial as it ends, numbered by its place in the plan."""
        specs: dict[int, TrialSpec] = {}
        may_be_warm = Counter(build.key for build, request in plan if not request.cold)
        for number, (build, request) in enumerate(plan):
            spec, unmet = self._spec(build, request, experiment=experiment)
            if unmet:
                yield Finished(number, Trial.of(spec, self.machine, unmet), "")
            elif may_be_warm[build.key] == 1 and not (more_to_come or spec.why_cold):
                specs[number] = replace(spec, why_cold="a warm parent does not pay for one trial")
            else:
                specs[number] = spec
        order = list(specs)
        if len(order) > self._executor.width > 1 and not experiment:
            # The longest go first, so that the cores finish together.
            order.sort(key=lambda number: -self._expected_seconds(plan[number][1]))
        stopped = []  # at a file that is not reviewed; these run again, under new terms
        with closing(self._executor.run([specs[number] for number in order])) as running:
            for place, trial, log in running:
                number = order[place]
                request = plan[number][1]
                if trial.details.unreviewed:
                    self._trust.met(request.repro, [*trial.inputs, trial.details.unreviewed])
                    stopped.append(number)
                    continue
                self._warn(trial)
                self._inputs.setdefault(request.repro.path, {}).update(trial.inputs)
                yield Finished(number, trial, log)
        if stopped:
            rest = [plan[number] for number in stopped]
            for place, trial, log in self._execute(rest, experiment=experiment, more_to_come=True):
                yield Finished(stopped[place], trial, log)

    def run_across(
        self, plan: Sequence[tuple[Build, Request]], *, more_to_come: bool = False
    ) -> Ran:
        """Store and yield trials as they end. Closing the generator ends those still running."""
        with closing(self._execute(plan, experiment=False, more_to_come=more_to_come)) as running:
            for number, trial, log in running:
                build, request = plan[number]
                yield number, self._store.add_trial(request.repro, build, trial, log)

    def keep_tests(self, build: Build, repro: Repro, trial: Trial) -> None:
        """Give each test of a file a history of its own, as FILE::TEST.

        They shared a process, so each counts as a warm trial and confirms nothing.
        """
        tests = by_test(trial.failure)
        if len(tests) < 2:
            return
        for name, failure in tests.items():
            test = repro_from(repro.source, repro.path, name)
            own = msgspec.structs.replace(
                trial,
                repro=test.name,
                revision=test.revision,
                mode="warm",
                failure=failure,
                measurements=Measurements(),
            )
            log = f"It ran with the other tests of its file: regtrack log {trial.id}\n"
            self._store.add_trial(replace(test, recalled=repro.recalled), build, own, log)

    def run(self, build: Build, requests: Sequence[Request], *, more_to_come: bool = False) -> Ran:
        return self.run_across(
            [(build, request) for request in requests], more_to_come=more_to_come
        )

    def try_across(self, plan: Sequence[tuple[Build, Request]]) -> list[Trial]:
        """Experiments, in the order given. They are no part of a repro's history."""
        ran = self._execute(plan, experiment=True, more_to_come=True)
        return [finished.trial for finished in sorted(ran, key=lambda finished: finished.number)]

    def try_out(self, build: Build, requests: Sequence[Request]) -> list[Trial]:
        return self.try_across([(build, request) for request in requests])

    def try_within(
        self, budget: Budget, plan: Sequence[tuple[Build, Request]]
    ) -> list[Trial] | None:
        """As `try_across`, or None once the budget is spent while some have yet to end."""
        ended: dict[int, Trial] = {}
        with closing(self._execute(plan, experiment=True, more_to_come=True)) as running:
            while len(ended) < len(plan):
                if not budget.allows_more():
                    return None
                finished = next(running)
                ended[finished.number] = finished.trial
        return [ended[number] for number in range(len(plan))]

    def moved(self, request: Request, folder: Path, source: str) -> Request:
        """The request for a copy of its repro in another folder, trusted as the original is."""
        path = folder.resolve() / request.repro.path.name
        path.write_text(source, encoding="utf-8")
        copy = replace(request.repro, path=path, source=source)
        self._trust.extend(request.repro, copy)
        return replace(request, repro=copy)

    def inputs_of(self, repro: Repro) -> dict[str, str]:
        """The files that its trials have read so far."""
        return self._inputs.get(repro.path, {})

    def keep_finding(
        self, kind: str, request: Request, signature: Signature | None, answer: object
    ) -> None:
        """Store what a command found by experiments. It holds while the files they read do."""
        self._store.add_finding(request, kind, answer, signature, self.inputs_of(request.repro))

    def _warn(self, trial: Trial) -> None:
        for fix in trial.details.fixes:
            if fix.status == "incompatible" and (trial.build.key, fix.name) not in self._warned:
                self._warned.add((trial.build.key, fix.name))
                self._progress.say(
                    f"warning: the fix {fix.name} is incompatible with torch {trial.build.label}"
                    f" and was left out: {fix.reason}"
                )

    def _conditions(self, request: Request, build: Build | None) -> reuse.Conditions:
        packages = self.packages(build) if build else None
        variables = self._executor.site.variables
        return reuse.Conditions(variables, self._timeout(request), self._memory, packages)

    def stored(
        self, slot: str, build: Build | None, request: Request, signature: Signature | None
    ) -> list[Trial]:
        """Earlier runs of this trial, on any machine, that would end the same way today."""
        repro = request.repro
        holds = unchanged(request.repro)
        same = self._store.same_trials(repro, slot, request.device, request.variant.key)
        current = [trial for trial in same if holds(trial.inputs)]
        return reuse.reusable(current, self._conditions(request, build), signature)

    def results(
        self, slot: str, build: Build | None, request: Request, signature: Signature | None
    ) -> list[Trial]:
        """This machine's runs of it. A need that was unmet may be met by now."""
        return [
            trial
            for trial in self.stored(slot, build, request, signature)
            if trial.machine == self.machine
            and None not in map(trial.measurements.get, request.measure)
            and not (trial.failure and trial.failure.temporary)
        ]

    def history(self, request: Request) -> list[Trial]:
        """The trials of its revision on all builds, whatever the files that they read are now."""
        return self._store.series(request.repro, request.device, request.variant.key)

    def current(self, request: Request) -> list[Trial]:
        """Its hooked and plain trials on all builds, as far as their files are unchanged."""
        holds = unchanged(request.repro)
        trials = [*self.history(request), *self.history(request.as_plain())]
        return [trial for trial in trials if holds(trial.inputs)]
