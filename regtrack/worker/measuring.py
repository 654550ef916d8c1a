"""The numbers of a trial: counts that cost nothing, and times and sizes on request."""

from __future__ import annotations

import contextlib
import cProfile
import functools
import importlib
import io
import re
import resource
import statistics
import sys
import time
from typing import Any, Callable

from .compiling import Call, being
from .hooks import unseen, when_imported

# Where compiling begins. The last one compiles a backward pass on its first use.
_ENTRIES = (
    ("_dynamo.convert_frame", "_compile"),
    ("export._trace", "_export"),
    ("export._trace", "_export_for_training"),
    ("_inductor.compile_fx", "compile_fx"),
    ("_inductor.compile_fx", "compile_fx_inner"),
)
_REASONS = ("get_and_maybe_log_recompilation_reasons", "get_and_maybe_log_recompilation_reason")
_MAX_REASONS, _TIMED_SECONDS = 30, 0.3


def _first_line(text: object) -> str:
    return re.sub(r"0x\w+|\b\d{9,}\b", "N", str(text).strip().partition("\n")[0])[:300]


def _peak_memory() -> int:
    """Less mapped files: how much of torch's libraries is resident follows the page cache."""
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with open("/proc/self/status", errors="replace") as status:
        sizes = dict(re.findall(r"^(\w+):\s+(\d+) kB", status.read(), re.MULTILINE))
    return (int(sizes.get("VmHWM") or sizes["VmRSS"]) - int(sizes.get("RssFile", 0))) * 1024


class Meter:
    def __init__(self, wanted: list[str]) -> None:
        self._wanted = wanted
        self._guards: list[str] | None = None
        self._depth, self._seconds, self._entered = 0, 0.0, False
        self._calls: dict[int, Call] = {}
        self._timed: dict[str, Any] = {}
        self.profile = cProfile.Profile(builtins=False) if "compile-calls" in wanted else None
        when_imported("torch._dynamo.convert_frame", self._count_recompiles)

    def _count_recompiles(self, module: Any) -> None:
        for name in [name for name in _REASONS if hasattr(module, name)][:1]:
            stock = getattr(module, name)
            guards = self._guards = []

            def reasons(*args: Any, stock: Any = stock, guards: Any = guards, **kwargs: Any) -> Any:
                found = stock(*args, **kwargs)
                guards.append(_first_line(found[-1]) if found else "unknown")
                return found

            setattr(module, name, reasons)

    def warm_up(self, source: str) -> None:
        """What any first compile costs, such as imports, is no part of the script's."""
        if not {"compile-calls", "compile-time"} & set(self._wanted):
            return
        torch: Any = importlib.import_module("torch")
        if not hasattr(torch, "_dynamo"):
            return
        backends = set(re.findall(r"""backend\s*=\s*["'](\w+)""", source))
        backend = "aot_eager" if backends and "inductor" not in backends else "inductor"
        with contextlib.suppress(Exception), torch.random.fork_rng([]):
            torch.compile(lambda x: x.sin() + 1, backend=backend)(torch.ones(3, requires_grad=True))
        torch._dynamo.reset()
        torch._dynamo.utils.counters.clear()
        getattr(sys.modules.get("torch._inductor.metrics"), "reset", bool)()
        for module, name in _ENTRIES:
            when_imported("torch." + module, functools.partial(self._time_entry, name))

    def _time_entry(self, name: str, module: Any) -> None:
        stock = getattr(module, name, None)
        if stock is None:
            return
        self._entered = True

        @functools.wraps(stock)
        @unseen
        def entry(*args: Any, **kwargs: Any) -> Any:
            self._depth += 1
            start = time.perf_counter()
            if self._depth == 1 and self.profile:
                self.profile.enable()
            try:
                return stock(*args, **kwargs)
            finally:
                self._depth -= 1
                if self._depth == 0:
                    if self.profile:
                        self.profile.disable()
                    self._seconds += time.perf_counter() - start

        setattr(module, name, entry)

    def remember(self, call: Call) -> None:
        self._calls[id(call.original)] = call

    def time_again(self, script: Callable[[], object]) -> None:
        """Repeat the last call of each compiled function, or else the whole script."""
        cuda = getattr(sys.modules.get("torch"), "cuda", None)
        wait = cuda.synchronize if cuda and cuda.is_initialized() else bool

        def median(work: Callable[[], object], least: int) -> float:
            times: list[float] = []
            while len(times) < least or (sum(times) < _TIMED_SECONDS and len(times) < 2000):
                wait()
                start = time.perf_counter()
                work()
                wait()
                times.append(time.perf_counter() - start)
            return statistics.median(times)

        self._timed = self.read()  # what follows must not count
        works = [functools.partial(c.compiled, *c.args, **c.kwargs) for c in self._calls.values()]
        with contextlib.suppress(Exception), contextlib.redirect_stdout(io.StringIO()), being(
            "inside"
        ):
            self._timed["time"] = (
                sum(median(work, 5) for work in works) if works else median(script, 1)
            )

    def _counts(self) -> dict[str, Any]:
        counters = getattr(sys.modules.get("torch._dynamo.utils"), "counters", None)
        if counters is None:
            idle = (
                hasattr(sys.modules.get("torch"), "compile") and "torch._dynamo" not in sys.modules
            )
            return (
                dict.fromkeys(("graphs", "graph_breaks", "recompiles", "kernels"), 0)
                if idle
                else {}
            )
        breaks: dict[str, int] = {}
        for reason, count in counters.get("graph_break", {}).items():
            breaks[_first_line(reason)] = breaks.get(_first_line(reason), 0) + count
        metrics = sys.modules.get("torch._inductor.metrics")
        return {
            "graphs": counters.get("stats", {}).get("unique_graphs", 0),
            "graph_breaks": sum(breaks.values()),
            "break_reasons": dict([*breaks.items()][:_MAX_REASONS]),
            "recompiles": None if self._guards is None else len(self._guards),
            "failed_guards": (self._guards or [])[:_MAX_REASONS],
            "kernels": getattr(metrics, "generated_kernel_count", None) if metrics else 0,
        }

    def read(self) -> dict[str, Any]:
        if self._timed:
            return self._timed
        found = self._counts()
        if self._entered and self.profile:
            found["compile_calls"] = sum(entry.callcount for entry in self.profile.getstats())
        if self._entered and "compile-time" in self._wanted:
            found["compile_time"] = self._seconds
        if "memory" in self._wanted:
            found["memory"] = _peak_memory()
        cuda = getattr(sys.modules.get("torch"), "cuda", None)
        if "gpu-memory" in self._wanted and cuda and cuda.is_initialized():
            found["gpu_memory"] = sum(map(cuda.max_memory_allocated, range(cuda.device_count())))
        return found
