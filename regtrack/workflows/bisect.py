"""`regtrack bisect`: check what was asked, choose the axis, and search it for each repro."""

import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import msgspec

from regtrack.bisection.axis import Axis
from regtrack.bisection.commits import Commits
from regtrack.bisection.gauge import Gauge
from regtrack.bisection.metrics import MetricSearch
from regtrack.bisection.timeline import Timeline
from regtrack.bisection.transitions import TransitionFinder
from regtrack.builds.provider import Provider
from regtrack.builds.resolver import Resolver
from regtrack.model.build import Build, Candidate
from regtrack.model.devices import Device
from regtrack.model.measurements import metric_named
from regtrack.model.options import TrialOptions
from regtrack.model.repro import Repro
from regtrack.model.request import Request
from regtrack.model.results.bisection import Bisection, Bisections
from regtrack.model.results.metrics import MetricHistories, MetricHistory
from regtrack.search.line import Policy
from regtrack.store.store import Store
from regtrack.support.budget import Budget
from regtrack.support.errors import InputError, UnusableBuildError
from regtrack.support.progress import Progress
from regtrack.support.settings import Settings
from regtrack.trials.finder import Finder
from regtrack.trials.learning import Learner, awaits_signature
from regtrack.trials.requests import Requests, flags_of, given_signature
from regtrack.trials.trials import Trials
from regtrack.workflows.repros import Repros, Selection

_TRIED_FOR_GPU = 4  # builds that are asked whether they can use this machine's GPU
_METRIC_SECONDS = 3600  # noise could keep a search for a metric going for ever


@dataclass(frozen=True, kw_only=True)
class SearchFlags:
    """The flags that only `bisect` has. `regtrack bisect --help` says what each does."""

    start: str | None = None
    end: str | None = None
    package: str | None = None
    torch: str | None = None
    threshold: float | str = 0.1
    budget: float | None = None
    confidence: float = 0.95
    repeat: int = 1
    max_repeat: int = 100
    scan: bool = False

    @property
    def policy(self) -> Policy:
        confidence = self.confidence / 100 if self.confidence >= 50 else self.confidence
        if not 0.5 < confidence < 1:
            tip = "Give more than 0.5 and less than 1."
            raise InputError(f"--confidence cannot be {confidence:g}.", tip)
        return Policy(confidence, self.repeat, self.max_repeat, scan=self.scan)

    @property
    def threshold_share(self) -> float:
        """10%, 10 and 0.1 are all a tenth."""
        text = str(self.threshold).strip()
        with suppress(ValueError):
            number = float(text.removesuffix("%"))
            if 0 < number < 1e4:
                return number / 100 if text.endswith("%") or number >= 1 else number
        tip = "Give a share such as 10% or 0.1."
        raise InputError(f"--threshold cannot be {self.threshold!r}.", tip)


@dataclass(frozen=True)
class _Scope:
    """The axis that a search begins with, and the flags that name it."""

    axis: Axis
    timeline: Timeline | None  # None when the axis is a package's
    flags: list[str]
    package: str | None = None


def _argument_of(candidate: Candidate) -> str:
    """How to name a build on the command line."""
    if isinstance(candidate, Build):
        return candidate.overlay_label or candidate.interpreter
    return candidate.version if candidate.index else candidate.url


@dataclass(frozen=True)
class Bisector:
    """Runs bisections for signatures and for metrics, and stores the former."""

    settings: Settings
    setting_flags: Mapping[str, object]  # those given as flags, for the command that repeats it
    repros: Repros
    requests: Requests
    finder: Finder
    resolver: Resolver
    provider: Provider
    trials: Trials
    learner: Learner
    commits: Commits | None
    store: Store
    progress: Progress

    def bisect(
        self,
        selection: Selection,
        metric: str | None,
        flags: SearchFlags,
        options: TrialOptions,
        each: Callable[[Bisection | MetricHistory], object],
    ) -> Bisection | Bisections | MetricHistory | MetricHistories:
        """`each` gets every answer as it comes, also one that Ctrl-C has cut short."""
        repros = self.repros.choose(selection)
        self.requests.admit(repros, options, [flags.start, flags.end, flags.torch])
        bisections = []
        histories = []
        for repro in repros:
            if metric:
                histories.append(self.history(repro, metric, flags, options))
                each(histories[-1])
            else:
                bisections.append(self._search(repro, flags, options, shared=len(repros) > 1))
                each(bisections[-1])
                if bisections[-1].ended == "interrupted":
                    raise KeyboardInterrupt
        if len(repros) == 1 and not (selection.everything or selection.tags):
            return histories[0] if metric else bisections[0]
        return MetricHistories(histories) if metric else Bisections(bisections)

    def transitions(self, repro: Repro, flags: SearchFlags, options: TrialOptions) -> Bisection:
        """Where one repro's bug came or went."""
        found = self._search(repro, flags, options, shared=False)
        if found.ended == "interrupted":
            raise KeyboardInterrupt
        return found

    def _search(
        self, repro: Repro, flags: SearchFlags, options: TrialOptions, *, shared: bool
    ) -> Bisection:
        budget = Budget(flags.budget)
        policy = flags.policy
        (request,) = self.requests.of([repro], options, [flags.start, flags.end, flags.torch])
        with self._scope(flags) as scope:
            self.progress.say(f"Bisecting {repro.name}")
            signature = given_signature(options)
            if awaits_signature(repro) and not signature:
                request = replace(request, repro=self.learner.on_reported(request))
            request = self._on_one_device(request, scope.axis)
            finder = TransitionFinder(
                self.trials,
                self.provider,
                self.progress,
                self.settings,
                budget,
                scope.axis,
                scope.timeline,
                self.commits,
                policy,
                shared,
            )
            found, searched = finder.find(request, signature or request.repro.signature)
        own = []
        if found.signature and found.signature != str(request.repro.signature):
            own = ["--signature", found.signature]
        found.command = self._command(searched, scope, policy, own)
        found.machine = str(self.trials.machine)
        if scope.timeline:
            found.notes[:0] = scope.timeline.notes
        else:
            found.package = scope.package
            found.torch = scope.axis.first.build.label
        if scope.timeline and found.ended == "done":
            self.store.add_bisection(request.repro, request.variant.key, msgspec.to_builtins(found))
        return found

    def history(
        self, repro: Repro, metric: str, flags: SearchFlags, options: TrialOptions
    ) -> MetricHistory:
        """Where one of a repro's numbers changed."""
        budget = Budget(flags.budget or _METRIC_SECONDS)
        policy = flags.policy
        metric = metric_named(metric)
        threshold = flags.threshold_share
        (request,) = self.requests.of([repro], options, [flags.start, flags.end, flags.torch])
        with self._scope(flags) as scope:
            self.progress.say(f"Bisecting {repro.name}")
            request = self._on_one_device(request, scope.axis)
            parts = self.trials, self.provider, self.progress, budget
            gauge = Gauge(*parts, request, metric, threshold, policy.confidence)
            search = MetricSearch(gauge, budget, scan=policy.scan)
            commits = self.commits if scope.timeline else None
            found = search.history(scope.axis, scope.timeline, commits)
        own = [] if gauge.exact else ["--threshold", f"{threshold * 100:g}%"]
        scope = replace(scope, flags=["--metric", metric, *scope.flags])
        found.command = self._command(request, scope, policy, own)
        found.package = scope.package
        if scope.timeline:
            found.notes[:0] = scope.timeline.notes
        return found

    @contextmanager
    def _scope(self, flags: SearchFlags) -> Iterator[_Scope]:
        if flags.package:
            from regtrack.bisection.packages import package_axis, package_named

            name = package_named(flags.package)
            torch = self.finder.one(flags.torch)
            with self.provider.use(torch) as build:
                axis = package_axis(build, name, flags.start, flags.end)
                held = ["--package", name, "--torch", _argument_of(torch)]
                bounds = ["--start", axis.first.label, "--end", axis.last.label]
                yield _Scope(axis, None, [*held, *bounds], name)
            return
        if flags.torch:
            cause = "--torch holds torch still, so it goes with --package."
            raise InputError(cause, "Give --start and --end.")
        timeline = Timeline(self.resolver, *map(self.finder.bound, (flags.start, flags.end)))
        first, last = (_argument_of(end.build) for end in (timeline.main.first, timeline.main.last))
        yield _Scope(timeline.main, timeline, ["--start", first, "--end", last])

    def _on_one_device(self, request: Request, axis: Axis) -> Request:
        """Outcomes on two devices are not one history. The newest build that works decides."""
        if request.device in (Device.CPU, Device.CUDA_SIM):
            return request
        if request.device == Device.CUDA or self.trials.has_gpu:
            newest = list(reversed(axis.points[1:]))[: _TRIED_FOR_GPU - 1]
            for point in (*newest, axis.first):
                with suppress(UnusableBuildError), point.open(self.provider) as build:
                    if self.trials.gpus(build):
                        return replace(request, device=self.trials.device_for(build, request))
        return replace(request, device="cpu") if request.device == Device.AUTO else request

    def _command(self, request: Request, scope: _Scope, policy: Policy, own: list[str]) -> str:
        """The one that repeats the search."""
        values = {name: value for name, value in self.setting_flags.items() if value}
        for name in ("confidence", "repeat", "max_repeat"):
            if getattr(policy, name) != getattr(Policy(), name):
                values[name] = getattr(policy, name)
        words = ["regtrack", "bisect", request.repro.argument, *scope.flags]
        words += ["--device", request.device]
        for name, value in values.items():
            words += [f"--{name.replace('_', '-')}", str(value)]
        if policy.scan:
            words.append("--scan")
        return shlex.join([*words, *own, *flags_of(request)])
