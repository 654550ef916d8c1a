"""The numbers that a trial recorded. One that it could not take is None, never zero."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress

import msgspec

from regtrack.support.errors import InputError
from regtrack.support.text import size
from regtrack.tracker.model.failures import Aside, Failure, Link
from regtrack.tracker.model.judging import judge

COUNTS = ("graphs", "graph-breaks", "recompiles", "kernels")  # every trial has these
ON_REQUEST = ("compile-calls", "compile-time", "time", "memory", "gpu-memory")
OF_COMPILING = (*COUNTS, "compile-calls", "compile-time")
OWN_NAME = r"[A-Za-z][\w.-]{0,59}"


class Measurements(msgspec.Struct, frozen=True, omit_defaults=True):
    """The metrics of one trial. docs/metrics.md defines each."""

    graphs: int | None = None
    graph_breaks: int | None = None
    recompiles: int | None = None
    kernels: int | None = None
    compile_calls: int | None = None
    compile_time: float | None = None  # seconds
    time: float | None = None
    memory: int | None = None  # bytes
    gpu_memory: int | None = None
    own: dict[str, float] = {}  # what the script printed
    break_reasons: dict[str, int] = {}
    failed_guards: tuple[str, ...] = ()

    def get(self, metric: str) -> float | None:
        if metric not in (*COUNTS, *ON_REQUEST):
            return self.own.get(metric)
        value: float | None = getattr(self, metric.replace("-", "_"))
        return value

    def numbers(self) -> dict[str, float]:
        values = {name: self.get(name) for name in (*COUNTS, *ON_REQUEST, *self.own)}
        return {name: value for name, value in values.items() if value is not None}


def metric_named(text: str) -> str:
    """A built-in metric in any spelling, or else the name of a script's own."""
    if (plain := text.strip().lower().replace("_", "-")) in (*COUNTS, *ON_REQUEST):
        return plain
    if not re.fullmatch(OWN_NAME, text, re.A):
        tip = f"Give {', '.join((*COUNTS, *ON_REQUEST))}, or a name that the script reports."
        raise InputError(f"{text!r} cannot be the name of a metric.", tip)
    return text


def reported_in(log: str) -> dict[str, float]:
    """A script reports a number of its own by printing `regtrack-metric NAME VALUE`."""
    found = re.findall(
        rf"^regtrack-metric:? +({OWN_NAME})[ =:]+([-+.e0-9]{{1,40}})\s*$", log, re.M | re.A
    )
    numbers = {}
    for name, text in found[-200:]:
        with suppress(ValueError):
            numbers[name] = float(text)
    return {name: value for name, value in numbers.items() if math.isfinite(value)}


def with_limits(
    failure: Failure | None, limits: Mapping[str, float], taken: Measurements
) -> Failure | None:
    """Going over a limit is the bug. Staying under it by compiling nothing is no pass."""
    if not limits or (failure and failure.kind != "aside") or judge(failure, None) == "skip":
        return failure
    for name, limit in limits.items():
        if (value := taken.get(name)) is None:
            return Failure("unmet", f"this build gives no measurement of {name}")
        if value > limit:
            over = Link("OverLimit", f"{name} is over its limit: {value:g}, against {limit:g}")
            return Failure("aside", asides=(Aside("limit", (over,), True),))
        if name in OF_COMPILING and taken.graphs == 0:
            return Failure("idle", f"it compiles no graph, so its {name} say nothing")
    return failure


def in_words(metric: str, value: float | None) -> str:
    if value is None:
        return "missing"
    if metric in ("memory", "gpu-memory"):
        return size(value)
    text = f"{value:,.0f}" if value == int(value) or abs(value) >= 1000 else f"{value:.4g}"
    return f"{text} s" if metric in ("time", "compile-time") else text
