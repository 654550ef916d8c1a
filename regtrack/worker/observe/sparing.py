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


def spare_kernels(torch: Any) -> None:
    spared: list[bool] = []  # for each graph that is being compiled: whether a kernel was left out

    def kernel(call: Intercepted) -> Any:
        if marks.state.reached or not spared:
            return call.proceed()
        spared[-1] = True
        return None

    def graph(call: Intercepted) -> Any:
        spared.append(False)
        try:
            module = call.proceed()
        finally:
            lacks_kernels = spared.pop()
        if lacks_kernels:
            module.call = _interpreted(torch, call.args[0].orig_gm)
        return module

    wrap(torch_hooks.SPARED_KERNEL, kernel)
    wrap(torch_hooks.SPARED_GRAPH, graph)
