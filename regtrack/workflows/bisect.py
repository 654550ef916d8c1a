"""What `bisect` was asked to search, checked, and which search that is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import msgspec

from regtrack.bisection.bisect import bisect
from regtrack.bisection.prober import Prober
from regtrack.bisection.timeline import Timeline
from regtrack.model.measurements import metric_named
from regtrack.search.line import Policy
from regtrack.store.store import Store
from regtrack.support.errors import InputError
from regtrack.trials.finder import Finder


@dataclass(frozen=True)
class Search:
    start: str | None
    end: str | None
    torch: str | None
    metric: str | None
    threshold: float | str
    budget: float
    package: str | None
    confidence: float
    repeat: int
    max_repeat: int
    scan: bool
    settings: Mapping[str, object]  # those given as flags


def _policy(search: Search) -> Policy:
    confidence = search.confidence / 100 if search.confidence >= 50 else search.confidence
    if not 0.5 < confidence < 1:
        raise InputError(
            f"--confidence cannot be {confidence:g}.", "Give more than 0.5 and less than 1."
        )
    return Policy(confidence, search.repeat, search.max_repeat, scan=search.scan)


def _fraction(given: float | str) -> float:
    """10%, 10 and 0.1 are all a tenth."""
    text = str(given).strip()
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = 0
    if not 0 < number < 1e4:
        raise InputError(f"--threshold cannot be {given!r}.", "Give a share such as 10% or 0.1.")
    return number / 100 if text.endswith("%") or number >= 1 else number


def _flags(search: Search, policy: Policy) -> list[str]:
    """What a command that repeats this one must have too."""
    usual, names = Policy(), ("confidence", "repeat", "max_repeat")
    values = {
        name: getattr(policy, name)
        for name in names
        if getattr(policy, name) != getattr(usual, name)
    }
    pairs = (
        (f"--{n.replace('_', '-')}", str(v)) for n, v in {**search.settings, **values}.items() if v
    )
    return [*(word for pair in pairs for word in pair), *["--scan"] * policy.scan]


def plan_search(search: Search, finder: Finder, store: Store) -> Callable[[Prober], object]:
    """Returns what searches for one repro."""
    policy = _policy(search)
    flags = _flags(search, policy)
    if search.torch and not search.package:
        raise InputError(
            "--torch holds torch still, so it goes with --package.", "Give --start and --end."
        )
    if search.package:
        from regtrack.bisection.packages import bisect_package

        if search.metric:
            raise InputError(
                "--package and --metric exclude each other.", "Set `limits` in the header instead."
            )
        torch, name = finder.one(search.torch), search.package
        return lambda prober: bisect_package(
            prober, finder, torch, name, (search.start, search.end), policy, flags
        )
    timeline = Timeline(finder.resolver, finder.bound(search.start), finder.bound(search.end))
    if search.metric:
        from regtrack.bisection.metrics import Question, bisect_metric

        question = Question(
            metric_named(search.metric), _fraction(search.threshold), search.budget, policy
        )
        return lambda prober: bisect_metric(prober, finder, timeline, question, flags)

    def find(prober: Prober) -> object:
        found, request = bisect(prober, finder, timeline, policy, flags), prober.request
        store.add_bisection(request.repro, request.variant.key, msgspec.to_builtins(found))
        return found

    return find
