"""Connect the parts of the simulation to torch and Triton, once the card is plugged in."""

from __future__ import annotations

import functools
import traceback
from typing import Any

from .. import torch_hooks
from ..hooking import Intercepted, attach, lookup, wrap
from ..importing import when_imported
from . import operators
from .card import Card
from .launching import Launcher, Utilities
from .tally import Tally

_TUNING = (
    "max_autotune",
    "max_autotune_gemm",
    "max_autotune_pointwise",
    "coordinate_descent_tuning",
)
_BY_TIMING = "autotuning may choose another kernel on a card"
_kept: list[Any] = []


def _replace(hook: torch_hooks.Hook, value: Any) -> None:
    attach(hook, lambda owner, name: setattr(owner, name, value))


def _without_cuda_graphs(tally: Tally, call: Intercepted) -> Any:
    tally.stood_in("CUDA graphs are not simulated")
    return call.args[0]


def _run_candidate(call: Intercepted) -> None:
    """A card runs all that it times. A fault in that is the script's, and not this hook's."""
    call.raised = True
    next(each for each in (*call.args, *call.kwargs.values()) if callable(each))()
    call.raised = False


def _is_for_padding() -> bool:
    return any(
        each.f_globals.get("__name__", "").endswith(".pad_mm")
        for each, _ in traceback.walk_stack(None)
    )


def _time_for_inductor(tally: Tally, call: Intercepted) -> float:
    """Every candidate takes as long, so the first is chosen."""
    config = lookup(torch_hooks.INDUCTOR_CONFIG)
    if _is_for_padding():
        tally.may_differ("a card may find it quicker to pad a matrix product")
        return 1.0
    if any(getattr(config, name, False) for name in _TUNING):
        tally.may_differ(_BY_TIMING)
    _run_candidate(call)
    return 1.0


def _time_for_triton(tally: Tally, call: Intercepted) -> float | list[float]:
    tally.may_differ(_BY_TIMING)
    _run_candidate(call)
    quantiles = call.kwargs.get("quantiles")
    return [1.0] * len(quantiles) if quantiles else 1.0


def start(card: Card, tally: Tally) -> None:
    when_imported("torch", lambda torch: _kept.append(operators.install(torch, tally)))
    _replace(torch_hooks.TRITON_UTILITIES, functools.partial(Utilities, card))
    _replace(torch_hooks.TRITON_LAUNCHER, functools.partial(Launcher, tally))
    _replace(torch_hooks.STATIC_LAUNCHER, False)
    wrap(torch_hooks.CUDA_GRAPHS, lambda call: _without_cuda_graphs(tally, call))
    wrap(torch_hooks.INDUCTOR_TIMER, lambda call: _time_for_inductor(tally, call))
    wrap(torch_hooks.TRITON_TIMER, lambda call: _time_for_triton(tally, call))
