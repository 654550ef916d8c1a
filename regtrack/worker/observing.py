"""For experiments: change how a script is compiled, and note what torch's compiler did."""

from __future__ import annotations

import contextlib
import cProfile
import functools
import importlib
import os
import sys
from typing import Any, Callable

from fixes._grafts import graft_patches
from fixes._patch import install

from . import covering, marking, recording, resolving, warm
from .hooks import when_imported

# A function that returns once for each graph that a stage finishes: its module, class and names.
_STAGES = {
    "Dynamo": ("_dynamo.output_graph", "OutputGraph", "call_user_compiler"),
    "export": ("export._trace", "", "_produce_aten_artifact"),
    "AOTAutograd": (
        "_functorch.aot_autograd",
        "",
        "create_aot_state _create_aot_dispatcher_function",
    ),
    "Inductor": ("_inductor.graph", "GraphLowering", "compile_to_module"),
}


_MAX_TEXT = 200_000


def _count(stages: dict[str, int], stage: str, module: Any) -> None:
    _, holder, names = _STAGES[stage]
    owner = getattr(module, holder, module)
    name = next((name for name in names.split() if hasattr(owner, name)), None)
    if name is None:
        stages[stage] = -1
        return
    original = getattr(owner, name)

    @functools.wraps(original)
    def counting(*args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        stages[stage] += 1
        return result

    setattr(owner, name, counting)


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


def _configure(torch: Any, settings: dict[str, Any]) -> None:
    """Set these, and keep the script from setting them back."""
    for path, value in settings.items():
        module, _, name = path.partition(".config.")
        config = importlib.import_module(f"torch.{module}.config")
        *outer, last = name.split(".")
        setattr(functools.reduce(getattr, outer, config), last, value)
        kind: Any = type(config)

        def put(
            owner: Any,
            key: str,
            new: Any,
            stock: Any = kind.__setattr__,
            held: Any = (config, name),
        ) -> None:
            if (owner, key) != held:
                stock(owner, key, new)

        kind.__setattr__ = put


class Observer:
    def __init__(self, job: dict[str, Any]) -> None:
        self._asked = job["instruments"]
        self._profile = cProfile.Profile(builtins=False, subcalls=not self._asked.get("hasty"))
        self._lines: dict[str, set[int]] = {}
        self._stages = dict.fromkeys(_STAGES, 0)
        self._seen: dict[str, Any] = {"graphs": [], "code": [], "values": {}}

    def _cut_short(self, torch: Any, backend: str, subsystem: str, kept: int) -> None:
        """Torch's bisector reads its variables once. Answering for it needs no new process."""
        with contextlib.suppress(ImportError, AttributeError):
            bisector = importlib.import_module("torch._inductor.compiler_bisector").CompilerBisector
            uses: list[str] = []

            def disable(asking: str, name: str, about: Any = None) -> bool:
                if (asking, name) != (backend, subsystem):
                    return False
                uses.append(str(about() if about else name)[:200])
                return len(uses) > kept

            bisector.disable_subsystem  # noqa: B018
            bisector.disable_subsystem, bisector.bisection_enabled = staticmethod(disable), True
            self._seen["subsystem"] = uses

    def _capture_graphs(self, module: Any) -> None:
        """With their subgraphs, such as the branches of a cond."""
        stock, kind = module.OutputGraph.call_user_compiler, sys.modules["torch"].fx.GraphModule

        def call_user_compiler(output: Any, graph: Any, *args: Any, **kwargs: Any) -> Any:
            parts = (part.code for part in graph.modules() if isinstance(part, kind))
            self._seen["graphs"].append("".join(parts)[:_MAX_TEXT])
            return stock(output, graph, *args, **kwargs)

        module.OutputGraph.call_user_compiler = call_user_compiler

    def _capture_code(self, module: Any) -> None:
        module.GraphLowering.save_output_code = staticmethod(
            lambda code: self._seen["code"].append(code[:_MAX_TEXT])
        )

    def _capture_programs(self, module: Any) -> None:
        stock = module.export

        def export(*args: Any, **kwargs: Any) -> Any:
            program = stock(*args, **kwargs)
            self._seen["graphs"].append(str(program.graph_module.code)[:_MAX_TEXT])
            return program

        module.export = export

    def _prepare(self, torch: Any) -> None:
        asked = self._asked
        override = asked.get("override") or {}
        if asked.get("grafts"):
            install(graft_patches(asked["grafts"], warm.functions, lenient=True))
        for stage, (module, _, _) in _STAGES.items():
            when_imported("torch." + module, functools.partial(_count, self._stages, stage))
        _configure(torch, override.get("config", {}))
        if override.get("subsystem"):
            self._cut_short(torch, *override["subsystem"])
        if asked.get("capture"):
            when_imported("torch._dynamo.output_graph", self._capture_graphs)
            when_imported("torch._inductor.graph", self._capture_code)
            when_imported("torch.export", self._capture_programs)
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
        when_imported("torch", self._prepare)
        self._profile.runcall(script) if self._asked.get("profile") else script()

    def read(self, interceptor: Any, profile: cProfile.Profile | None) -> dict[str, Any] | None:
        torch = sys.modules.get("torch")
        if torch is None or not torch.__file__:
            return None
        counters = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {})
        return {
            **self._seen,
            "calls": _calls(
                profile or self._profile, os.path.dirname(os.path.dirname(torch.__file__))
            ),
            "lines": {file: sorted(lines) for file, lines in self._lines.items()},
            "stages": self._stages,
            "reached": bool(marking.state.reached),
            "uses": interceptor.uses if interceptor else [],
            "counters": {
                group: {str(key): int(count) for key, count in counters[group].items()}
                for group in ("frames", "graph_break", "unimplemented", "aot_autograd")
                if group in counters
            },
        }
