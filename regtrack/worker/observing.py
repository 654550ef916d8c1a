"""For `explain`: run a script with a transplant, and note what torch's compiler did."""

from __future__ import annotations

import contextlib
import cProfile
import functools
import json
import os
import sys
from typing import Any, Callable

from fixes._caches import cache_patches
from fixes._patch import Incompatible, install

from . import chain, grafting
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


def _share_kernels(folder: str, trial: str) -> None:
    """Compiled kernels are keyed by their source, so grafts can share them. Graphs must not be."""
    if os.access(folder, os.W_OK):
        with contextlib.suppress(Incompatible):
            install(cache_patches(lambda: trial))
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = folder


def _calls(profile: cProfile.Profile, root: str) -> list[Any]:
    """[file, first line, name, names of the callees] of each function of torch that ran."""

    def ours(code: Any) -> bool:
        return getattr(code, "co_filename", "").startswith(root + "/torch/")

    entries: list[Any] = [entry for entry in profile.getstats() if ours(entry.code)]
    return [
        [
            entry.code.co_filename[len(root) + 1 :],
            entry.code.co_firstlineno,
            entry.code.co_name,
            sorted({call.code.co_name for call in entry.calls or () if ours(call.code)}),
        ]
        for entry in entries
    ]


def _prepare(torch: Any, job: dict[str, Any], stages: dict[str, int]) -> None:
    request = job["observe"]
    if request["grafts"]:
        grafting.apply(request["grafts"])
        _share_kernels(request["kernels"], job["folder"])
    for stage, (module, _, _) in _STAGES.items():
        when_imported("torch." + module, functools.partial(_count, stages, stage))
    # On a GPU, backward runs in a thread of its own, where the profiler would not see it.
    threads = getattr(getattr(torch, "autograd", None), "set_multithreading_enabled", None)
    if request["profile"] and threads:
        threads(False)


def observe(job: dict[str, Any], rank: int, run: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Returns the script's ending, and writes observed.json."""
    request, profile = job["observe"], cProfile.Profile(builtins=False)
    stages = dict.fromkeys(_STAGES, 0)
    try:
        when_imported("torch", lambda torch: _prepare(torch, job, stages))
    except Exception as error:
        return {"chain": chain.describe(error)}
    ending = profile.runcall(run) if request["profile"] else run()
    torch = sys.modules.get("torch")
    if rank == 0 and torch and torch.__file__:
        counters = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {})
        observed = {
            "calls": _calls(profile, os.path.dirname(os.path.dirname(torch.__file__))),
            "stages": stages,
            "counters": {
                group: {str(key): int(count) for key, count in counters[group].items()}
                for group in ("frames", "graph_break", "unimplemented", "aot_autograd")
                if group in counters
            },
        }
        with open(os.path.join(job["folder"], "observed.json"), "w") as file:
            json.dump(observed, file)
    return ending
