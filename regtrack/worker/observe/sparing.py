"""Spare the C++ compiler while a script has not reached the functions that `explain` has marked.

Until then its kernels are those of the stock build, and say nothing of a patch. Inductor still
generates their code, and then the graph runs operator by operator.
"""

from __future__ import annotations

from typing import Any, Callable

from .. import torch_hooks
from ..hooking import Intercepted, wrap
from . import marks


def _interpreted(torch: Any, graph: Any) -> Callable[[list[Any]], Any]:
    """It is called as Inductor's generated function is, with one list that it empties."""

    def call(arguments: list[Any]) -> Any:
        return torch.fx.Interpreter(graph).boxed_run(arguments)

    return call


def _can_be_interpreted(graph: Any) -> bool:
    """Some of Inductor's passes leave nodes that only its own lowering can run."""
    homes = (getattr(node.target, "__module__", None) or "" for node in graph.graph.nodes)
    return not any(home.startswith("torch._inductor.") for home in homes)


def spare_kernels(torch: Any) -> None:
    compiling: list[Any] = []  # graphs, the innermost last
    lacking_kernels: set[Any] = set()

    def kernel(call: Intercepted) -> Any:
        if marks.state.reached or not (compiling and _can_be_interpreted(compiling[-1])):
            return call.proceed()
        lacking_kernels.add(compiling[-1])
        return None

    def graph(call: Intercepted) -> Any:
        compiling.append(source := call.args[0].orig_gm)
        try:
            module = call.proceed()
        finally:
            compiling.pop()
        if source in lacking_kernels:
            module.call = _interpreted(torch, source)
        return module

    wrap(torch_hooks.SPARED_KERNEL, kernel)
    wrap(torch_hooks.SPARED_GRAPH, graph)
