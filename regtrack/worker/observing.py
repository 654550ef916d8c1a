"""For `explain`: run a script with a transplant, and note what torch's compiler did."""

from __future__ import annotations

import cProfile
import json
import os
import sys
from typing import Any, Callable

from . import chain, grafting
from .hooks import when_imported


def _calls(profile: cProfile.Profile, root: str) -> list[Any]:
    """[file, first line, name, calls, names of the callees] of each function of torch that ran."""

    def ours(code: Any) -> bool:
        return getattr(code, "co_filename", "").startswith(root + "/torch/")

    entries: list[Any] = [entry for entry in profile.getstats() if ours(entry.code)]
    return [
        [
            entry.code.co_filename[len(root) + 1 :],
            entry.code.co_firstlineno,
            entry.code.co_name,
            entry.callcount,
            sorted({call.code.co_name for call in entry.calls or () if ours(call.code)}),
        ]
        for entry in entries
    ]


def _prepare(torch: Any, request: dict[str, Any]) -> None:
    if request["grafts"]:
        grafting.apply(request["grafts"])
    # On a GPU, backward runs in a thread of its own, where the profiler would not see it.
    threads = getattr(getattr(torch, "autograd", None), "set_multithreading_enabled", None)
    if request["profile"] and threads:
        threads(False)


def observe(job: dict[str, Any], rank: int, run: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Returns the script's ending, and writes observed.json."""
    request, profile = job["observe"], cProfile.Profile(builtins=False)
    try:
        when_imported("torch", lambda torch: _prepare(torch, request))
    except Exception as error:
        return {"chain": chain.describe(error)}
    ending = profile.runcall(run) if request["profile"] else run()
    torch = sys.modules.get("torch")
    if rank == 0 and torch and torch.__file__:
        counters = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {})
        observed = {
            "calls": _calls(profile, os.path.dirname(os.path.dirname(torch.__file__))),
            "counters": {
                group: {str(key): int(count) for key, count in counters[group].items()}
                for group in ("frames", "stats", "graph_break", "unimplemented", "aot_autograd")
                if group in counters
            },
        }
        with open(os.path.join(job["folder"], "observed.json"), "w") as file:
            json.dump(observed, file)
    return ending
