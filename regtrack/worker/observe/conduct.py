"""What the script did, apart from failing: what it compiled, and what it asked about GPUs."""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
import types
from typing import Any, Callable

from .. import torch_hooks
from ..hooking import AbsentHookError, Intercepted, attach, untraced, wrap
from ..report import Report

_MAX_EVENTS = 100
# These ask on their caller's behalf. The last three exist to hold flags such as HAS_GPU.
_RELAYS = (
    "_regtrack_worker",
    "importlib",
    "_frozen_importlib",
    "torch.cuda",
    "torch.accelerator",
    "torch.backends",
    "torch.xpu",
    "torch.utils._triton",
    "torch._dynamo.device_interface",
    "torch.testing._internal.inductor_utils",
    "torch.testing._internal.triton_utils",
    "torch.testing._internal.common_cuda",
)


def _replace_body(function: Any, listener: Callable[[Callable[[], Any]], Any]) -> None:
    """Have a function without parameters call `listener` with its old self.

    It stays the same object, since Dynamo knows it by identity and folds it to a constant.
    """
    while hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    old = getattr(function, "__code__", None)
    if old is None or old.co_freevars or old.co_argcount or old.co_kwonlyargcount:
        raise AbsentHookError
    stock = types.FunctionType(old, function.__globals__)
    name = f"_regtrack_{id(function)}"
    relay: Any = untraced(lambda: listener(stock))
    relay._dynamo_marked_constant = True  # should Dynamo ever look inside
    function.__globals__[name] = relay
    body = compile(f"lambda: {name}()", old.co_filename, "eval").co_consts[0]
    function.__code__ = body.replace(co_name=old.co_name, co_firstlineno=old.co_firstlineno)


class Conduct:
    """Reports each event as it happens, so that a crash loses none."""

    def __init__(self, report: Report, is_users: Callable[[str], bool]) -> None:
        self._report = report
        self._is_users = is_users
        self._compiled = 0
        self.before_first_work: Callable[[], object] = lambda: None
        self._answering = threading.local()
        self.places: list[tuple[str, int]] = []  # of the questions

    def _on_work(self, kind: str, call: Intercepted) -> Any:
        if not self._compiled:
            self.before_first_work()
        if self._compiled < _MAX_EVENTS:
            self._compiled += 1
            self._report.share(work=[kind])
        return call.proceed()

    def _asker(self) -> tuple[str, int] | None:
        """The script's line that is asking, or None if a library asks for itself."""
        frame: Any = sys._getframe(1)
        while frame and not self._is_users(frame.f_code.co_filename):
            if not str(frame.f_globals.get("__name__")).startswith(_RELAYS):
                return None
            frame = frame.f_back
        return (frame.f_code.co_filename, frame.f_lineno) if frame else None

    def _on_question(self, name: str, stock: Callable[[], Any]) -> Any:
        if getattr(self._answering, "now", False):  # one question may ask another
            return stock()
        self._answering.now = True
        try:
            answer = stock()
        finally:
            self._answering.now = False
        place = self._asker()
        if place and place not in self.places and len(self.places) < _MAX_EVENTS:
            self.places.append(place)
            question = {"call": name, "answer": int(answer), "line": place[1]}
            self._report.share(questions=[{**question, "compiled": self._compiled}])
        return answer

    def _listen(self, question: str, owner: Any, name: str) -> None:
        _replace_body(getattr(owner, name), functools.partial(self._on_question, question))

    def watch(self, device: str) -> None:
        for hook in torch_hooks.WORK:
            wrap(hook, untraced(lambda call, kind=hook.name: self._on_work(kind, call)))
        for hook in torch_hooks.GPU_QUESTIONS:
            attach(hook, functools.partial(self._listen, hook.attribute))
        if device == "cuda":
            attach(torch_hooks.WHEN_CUDA_STARTS, self._tell_when_cuda_starts)

    def _tell_when_cuda_starts(self, owner: Any, name: str) -> None:
        getattr(owner, name)(lambda: self._report.share(cuda_started=True))


def wait_for_gpus() -> None:
    """Kernels run behind the script's back, so a fault in the last one is raised only here."""
    cuda: Any = getattr(sys.modules.get("torch"), "cuda", None)
    for index in used_gpus(cuda):
        getattr(cuda, "synchronize", bool)(index)


def used_gpus(cuda: Any) -> list[int]:
    """Those on which memory was ever taken, since Dynamo initialises CUDA even for CPU work."""
    used = []
    with contextlib.suppress(Exception):  # a broken context must not hide the ending
        count = cuda.device_count() if cuda.is_initialized() else 0
        for index in range(count):
            stats = cuda.memory_stats(index)
            if stats.get("allocation.all.allocated") or stats.get("allocated_bytes.all.peak"):
                used.append(index)
    return used


def tell_gpu(report: Report) -> None:
    cuda: Any = getattr(sys.modules.get("torch"), "cuda", None)
    for index in used_gpus(cuda):
        name = "a GPU"
        with contextlib.suppress(Exception):
            name = str(cuda.get_device_name(index))
        report.share(gpu=name)
