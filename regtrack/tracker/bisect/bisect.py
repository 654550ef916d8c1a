"""`regtrack bisect`: check what was asked, choose the axis, and search it for each repro."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import msgspec

from regtrack.support.budget import Budget
from regtrack.support.errors import InputError, UnusableBuildError
from regtrack.tracker.bench.bench import Bench
from regtrack.tracker.bench.repros import Selection
from regtrack.tracker.bench.requests import flags_of, given_signature
from regtrack.tracker.bisect.axis import Axis
from regtrack.tracker.bisect.commits import commits_of
from regtrack.tracker.bisect.gauge import Gauge
from regtrack.tracker.bisect.line import Policy
from regtrack.tracker.bisect.metric_result import MetricHistories, MetricHistory
from regtrack.tracker.bisect.metrics import MetricSearch
from regtrack.tracker.bisect.options import BisectOptions, SearchOptions
from regtrack.tracker.bisect.timeline import Timeline
from regtrack.tracker.bisect.transitions import TransitionFinder
from regtrack.tracker.evidence.learning import awaits_signature
from regtrack.tracker.model.bisection import Bisection, Bisections
from regtrack.tracker.model.build import Build, Candidate
from regtrack.tracker.model.devices import Device
from regtrack.tracker.model.measurements import metric_named
from regtrack.tracker.model.options import word, words
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.model.request import Request

_REPEATED_SETTINGS = ("timeout", "memory", "channel", "python")
_TRIED_FOR_GPU = 4  # builds that are asked whether they can use this machine's GPU
_METRIC_SECONDS = 3600  # noise could keep a search for a metric going for ever


def _policy(options: SearchOptions) -> Policy:
    confidence = options["confidence"]
    if confidence >= 50:
        confidence /= 100
    if not 0.5 < confidence < 1:
        tip = "Give more than 0.5 and less than 1."
        raise InputError(f"--confidence cannot be {confidence:g}.", tip)
    return Policy(confidence, options["repeat"], options["max_repeat"], scan=options["scan"])


def _threshold(given: float | str) -> float:
    """10%, 10 and 0.1 are all a tenth."""
    text = str(given).strip()
    with suppress(ValueError):
        number = float(text.removesuffix("%"))
        if 0 < number < 1e4:
            return number / 100 if text.endswith("%") or number >= 1 else number
    raise InputError(f"--threshold cannot be {given!r}.", "Give a share such as 10% or 0.1.")


def _builds_named(options: SearchOptions) -> list[str | None]:
    return [word(options["start"]), word(options["end"]), word(options["torch"])]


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


def bisect(
    bench: Bench,
    names: Sequence[str],
    options: BisectOptions,
    each: Callable[[Bisection | MetricHistory], object],
) -> Bisection | Bisections | MetricHistory | MetricHistories:
    """`each` gets every answer as it comes, also one that Ctrl-C has cut short."""
    selection = Selection(names, words(options["tags"]), options["all"])
    repros = bench.repros.choose(selection)
    bench.requests.admit(repros, options, _builds_named(options))
    metric = options["metric"]
    bisections = []
    histories = []
    for repro in repros:
        if metric:
            histories.append(history(bench, repro, metric, options))
            each(histories[-1])
        else:
            bisections.append(_search(bench, repro, options, shared=len(repros) > 1))
            each(bisections[-1])
            if bisections[-1].ended == "interrupted":
                raise KeyboardInterrupt
    if len(repros) == 1 and not (selection.everything or selection.tags):
        return histories[0] if metric else bisections[0]
    return MetricHistories(histories) if metric else Bisections(bisections)


def transitions(bench: Bench, repro: Repro, options: SearchOptions) -> Bisection:
    """For another command: where one repro's bug came or went."""
    found = _search(bench, repro, options, shared=False)
    if found.ended == "interrupted":
        raise KeyboardInterrupt
    return found


def _search(bench: Bench, repro: Repro, options: SearchOptions, *, shared: bool) -> Bisection:
    budget = Budget(options["budget"])
    policy = _policy(options)
    (request,) = bench.requests.of([repro], options, _builds_named(options))
    with _scope(bench, options) as scope:
        bench.progress.say(f"Bisecting {repro.name}")
        signature = given_signature(options)
        if awaits_signature(repro) and not signature:
            request = replace(request, repro=bench.learner.on_reported(request))
        request = _on_one_device(bench, request, scope.axis)
        finder = TransitionFinder(bench, budget, scope.axis, scope.timeline, policy, shared)
        found, searched = finder.find(request, signature or request.repro.signature)
    own = []
    if found.signature and found.signature != str(request.repro.signature):
        own = ["--signature", found.signature]
    found.command = _command(bench, searched, scope, policy, own)
    found.machine = str(bench.trials.machine)
    if scope.timeline:
        found.notes[:0] = scope.timeline.notes
    else:
        found.package = scope.package
        found.torch = scope.axis.first.build.label
    if scope.timeline and found.ended == "done":
        lasting = msgspec.structs.replace(found, trials=[])
        bench.store.add_bisection(request.repro, request.variant.key, msgspec.to_builtins(lasting))
    return found


def history(bench: Bench, repro: Repro, metric: str, options: SearchOptions) -> MetricHistory:
    """Where one of a repro's numbers changed."""
    budget = Budget(options["budget"] or _METRIC_SECONDS)
    policy = _policy(options)
    metric = metric_named(metric)
    threshold = _threshold(options["threshold"])
    (request,) = bench.requests.of([repro], options, _builds_named(options))
    with _scope(bench, options) as scope:
        bench.progress.say(f"Bisecting {repro.name}")
        request = _on_one_device(bench, request, scope.axis)
        parts = bench.trials, bench.provider, bench.progress, budget
        gauge = Gauge(*parts, request, metric, threshold, policy.confidence)
        search = MetricSearch(gauge, budget, scan=policy.scan)
        commits = commits_of(bench) if scope.timeline else None
        found = search.history(scope.axis, scope.timeline, commits)
    own = [] if gauge.exact else ["--threshold", f"{threshold * 100:g}%"]
    scope = replace(scope, flags=["--metric", metric, *scope.flags])
    found.command = _command(bench, request, scope, policy, own)
    found.package = scope.package
    if scope.timeline:
        found.notes[:0] = scope.timeline.notes
    return found


@contextmanager
def _scope(bench: Bench, options: SearchOptions) -> Iterator[_Scope]:
    start, end, held_still = _builds_named(options)
    if options["package"]:
        from regtrack.tracker.bisect.packages import package_axis, package_named

        name = package_named(options["package"])
        torch = bench.finder.one(held_still)
        with bench.provider.use(torch) as build:
            axis = package_axis(build, name, start, end)
            held = ["--package", name, "--torch", _argument_of(torch)]
            bounds = ["--start", axis.first.label, "--end", axis.last.label]
            yield _Scope(axis, None, [*held, *bounds], name)
        return
    if held_still:
        cause = "--torch holds torch still, so it goes with --package."
        raise InputError(cause, "Give --start and --end.")
    timeline = Timeline(bench.resolver, *map(bench.finder.bound, (start, end)))
    first, last = (_argument_of(end.build) for end in (timeline.main.first, timeline.main.last))
    yield _Scope(timeline.main, timeline, ["--start", first, "--end", last])


def _on_one_device(bench: Bench, request: Request, axis: Axis) -> Request:
    """Outcomes on two devices are not one history. The newest build that works decides."""
    if request.device in (Device.CPU, Device.CUDA_SIM):
        return request
    if request.device == Device.CUDA or bench.trials.has_gpu:
        newest = list(reversed(axis.points[1:]))[: _TRIED_FOR_GPU - 1]
        for point in (*newest, axis.first):
            with suppress(UnusableBuildError), point.open(bench.provider) as build:
                if bench.trials.gpus(build):
                    return replace(request, device=bench.trials.device_for(build, request))
    return replace(request, device="cpu") if request.device == Device.AUTO else request


def _command(bench: Bench, request: Request, scope: _Scope, policy: Policy, own: list[str]) -> str:
    """The one that repeats the search."""
    given = {name: bench.flags.get(name) for name in _REPEATED_SETTINGS} | {"repo": bench.repo}
    values = {name: value for name, value in given.items() if value}
    for name in ("confidence", "repeat", "max_repeat"):
        if getattr(policy, name) != getattr(Policy(), name):
            values[name] = getattr(policy, name)
    command = ["regtrack", "bisect", request.repro.argument, *scope.flags]
    command += ["--device", request.device]
    for name, value in values.items():
        command += [f"--{name.replace('_', '-')}", str(value)]
    if policy.scan:
        command.append("--scan")
    return shlex.join([*command, *own, *flags_of(request)])
