"""For experiments: change how a script is compiled, and note what torch's compiler did."""

from __future__ import annotations

import builtins
import contextlib
import cProfile
import os
import sys
from collections import Counter
from typing import Any, Callable

from fixes._grafts import graft_patches
from fixes._patch import install

from .. import torch_hooks
from ..hooking import AbsentHookError, Intercepted, attach, is_present, lookup, place_of, wrap
from ..importing import when_imported
from ..protocol import TELL
from ..report import Report
from ..speedups import warm
from . import covering, graphs, recording, resolving, rivalry

_MAX_TEXT = 200_000


def _calls(profile: cProfile.Profile, root: str) -> list[Any]:
    """[file, first line, name, names of the callees, calls] of each function of torch that ran."""

    def ours(code: Any) -> bool:
        return getattr(code, "co_filename", "").startswith(root + "/torch/")

    entries: list[Any] = [entry for entry in profile.getstats() if ours(entry.code)]
    return [
        [
            entry.code.co_filename[len(root) + 1 :],
            entry.code.co_firstlineno,
            entry.code.co_name,
            sorted({call.code.co_name for call in entry.calls or () if ours(call.code)}),
            entry.callcount,
        ]
        for entry in entries
    ]


class Observer:
    """The instruments of one experiment."""

    def __init__(self, instruments: dict[str, Any], report: Report) -> None:
        self._report = report
        self._asked = instruments
        self._profile = cProfile.Profile(builtins=False)
        self._lines: dict[str, set[int]] = {}
        self._stages = dict.fromkeys(torch_hooks.STAGES, 0)
        self._seen: dict[str, Any] = {
            "graphs": [],
            "graph_inputs": [],
            "assumptions": [],
            "code": [],
            "values": {},
            "told": [],
        }
        self._operators = 0
        self._traced: Counter[tuple[str, int]] = Counter()

    def _count_graphs(self, stage: str) -> None:
        def count(call: Intercepted) -> Any:
            result = call.proceed()
            self._stages[stage] += 1
            return result

        wrap(torch_hooks.STAGES[stage], count)

    def _cut_short(self, backend: str, subsystem: str, kept: int) -> None:
        """Torch's bisector reads its variables once. Answering for it needs no new process."""
        uses: list[str] = []

        def disable(asking: str, name: str, about: Any = None, *_: Any, **__: Any) -> bool:
            if (asking, name) != (backend, subsystem):
                return False
            uses.append(str(about() if about else name)[:200])
            return len(uses) > kept

        with contextlib.suppress(AbsentHookError):
            bisector, name = place_of(torch_hooks.BISECTOR)
            setattr(bisector, name, staticmethod(disable))
            bisector.bisection_enabled = True
            self._seen["subsystem"] = uses

    def _capture(self, torch: Any) -> None:
        def graph(call: Intercepted) -> Any:
            """With its subgraphs, such as the branches of a cond."""
            modules = call.args[1].modules()
            parts = (part.code for part in modules if isinstance(part, torch.fx.GraphModule))
            self._seen["graphs"].append("".join(parts)[:_MAX_TEXT])
            examples = call.args[0].example_inputs() if self._asked.get("record") else ()
            self._seen["graph_inputs"].append(graphs.inputs_of(call.args[1], examples))
            self._seen["assumptions"].append(graphs.assumptions(call.args[0], call.args[1]))
            nodes = list(graphs.operators(torch, call.args[1]))
            for node in nodes:
                self._traced.update({frame[:2] for frame in graphs.frames_of(torch, node)})
            compiled = call.proceed()
            self._operators += len(nodes)
            return compiled

        def program(call: Intercepted) -> Any:
            exported = call.proceed()
            self._seen["graphs"].append(str(exported.graph_module.code)[:_MAX_TEXT])
            self._seen["graph_inputs"].append({})
            return exported

        def code(text: str, *_: Any, **__: Any) -> None:
            self._seen["code"].append(text[:_MAX_TEXT])

        wrap(torch_hooks.CAPTURE_GRAPH, graph)
        wrap(torch_hooks.EXPORT, program)
        attach(
            torch_hooks.CAPTURE_CODE, lambda owner, name: setattr(owner, name, staticmethod(code))
        )

    def _locate(self, torch: Any) -> None:
        from .wrong_values import Locator

        locator = Locator(
            torch, self._seen["code"], lambda found: self._report.share(location=found)
        )
        wrap(
            torch_hooks.CAPTURE_GRAPH,
            lambda call: locator.watch(call.args[0], call.args[1], call.proceed),
        )

    def _prepare(self, torch: Any) -> None:
        asked = self._asked
        override = asked.get("override") or {}
        if asked.get("grafts"):
            install(graft_patches(asked["grafts"], warm.functions, lenient=True))
        for stage in torch_hooks.STAGES:
            self._count_graphs(stage)
        if override.get("subsystem"):
            self._cut_short(*override["subsystem"])
        if asked.get("capture") or asked.get("locate"):
            self._capture(torch)
        if asked.get("locate"):
            self._locate(torch)
        if asked.get("resolve"):
            self._seen["unresolved"] = resolving.unresolved(asked["resolve"])
        # On a GPU, backward runs in a thread of its own, where the profiler would not see it.
        threads = getattr(getattr(torch, "autograd", None), "set_multithreading_enabled", None)
        if (asked.get("profile") or asked.get("cover")) and threads:
            threads(False)
        if asked.get("cover"):
            self._lines = covering.follow(torch, asked["cover"])

    def run(self, script: Callable[[], None]) -> None:
        if self._asked.get("record"):
            recording.install(self._seen["values"])
        vars(builtins)[TELL] = self._seen["told"].append
        if self._asked.get("sources"):
            rivalry.read_instead(self._asked["sources"])
        if self._asked.get("rivals") is not None:
            rivals = rivalry.Rivalry(self._asked["rivals"])
            rivals.install()
            self._seen["comparison"] = rivals.seen
        when_imported("torch", self._prepare)
        if self._asked.get("profile"):
            self._profile.runcall(script)
        else:
            script()

    def read(self, profile: cProfile.Profile | None) -> dict[str, Any] | None:
        torch = sys.modules.get("torch")
        if torch is None or not torch.__file__:
            return None
        counters: dict[str, Any] = {}
        stages = dict(self._stages)
        if "torch._dynamo" in sys.modules:  # a torch without a compiler has nothing to count
            with contextlib.suppress(AbsentHookError):
                counters = lookup(torch_hooks.COUNTERS)
            for stage, hook in torch_hooks.STAGES.items():
                if not is_present(hook):
                    stages[stage] = -1
            counted = (
                torch_hooks.COUNTERS,
                torch_hooks.FRAMES,
                torch_hooks.NOT_COMPILED,
                torch_hooks.GRAPH_BREAKS,
            )
            if not all(map(is_present, counted)):  # a fall back to eager would go unnoticed
                stages["Dynamo"] = -1
        return {
            **self._seen,
            "calls": _calls(
                profile or self._profile, os.path.dirname(os.path.dirname(torch.__file__))
            ),
            "lines": {file: sorted(lines) for file, lines in self._lines.items()},
            "stages": stages,
            "operators": self._operators,
            "traced": [(*place, count) for place, count in self._traced.items()],
            "counters": {
                group: {str(key): int(count) for key, count in counters[group].items()}
                for group in ("frames", "graph_break", "unimplemented", "aot_autograd")
                if group in counters
            },
        }
