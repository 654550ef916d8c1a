"""The warm parent: imports torch once, then forks a keeper for each trial.

It must never initialise CUDA, run an op or start a compile pool: none of those survive a fork.
"""

from __future__ import annotations

import array
import contextlib
import ctypes
import gc
import importlib
import os
import signal
import socket
import sys
import threading
import weakref
from typing import Any, Callable

from fixes._grafts import functions_by_file

from .. import torch_hooks
from ..hooking import is_present, lookup, place_of
from . import patterns
from .shadows import preloaded

WITH_PATTERNS = b"P"
# What a fork inherits.
functions: dict[str, list[Any]] = {}
finalizers: list[Any] = []

_FORK_SAFE = {"PYTORCH_NVML_BASED_CUDA_CHECK": "1", "TORCH_WARM_POOL": "0"}


def _driver_started() -> bool:
    """Counting GPUs starts the driver where NVML cannot answer, though torch does not say so."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
        return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0)
    except (OSError, AttributeError):
        return False


def _preload() -> None:
    importlib.import_module("torch")
    bare = set(sys.modules)
    for name in torch_hooks.PRELOADED:
        with contextlib.suppress(ModuleNotFoundError):
            importlib.import_module(name)
        for module in sys.modules.keys() - bare:
            if module.startswith("torch."):
                preloaded.setdefault(module, name)
    if "torch.distributed.tensor" in sys.modules:  # then Dynamo's first trace imports this too
        importlib.import_module("torch.distributed.tensor.experimental")


def forget_folders() -> None:
    """In a fork: the parent worked these out from its own folder and variables."""
    debug = torch_hooks.DEBUG_FOLDER
    cache = torch_hooks.CACHE_FOLDER
    if debug.module in sys.modules and is_present(debug):
        setattr(*place_of(debug), os.path.abspath("torch_compile_debug"))
    if cache.module in sys.modules and is_present(cache):
        getattr(lookup(cache), "cache_clear", bool)()


def _prepare(work: Callable[[], None]) -> None:
    gc.disable()
    os.environ.update(_FORK_SAFE)
    work()
    for variable in _FORK_SAFE:
        del os.environ[variable]
    cuda = getattr(sys.modules["torch"], "cuda", None)
    initialised = getattr(cuda, "is_initialized", lambda: False)
    if initialised() or _driver_started() or threading.active_count() > 1:
        sys.exit("importing torch initialised CUDA or started a thread, so forking is not safe")
    for file, new in functions_by_file().items():
        functions.setdefault(file, []).extend(new)
    finalizers[:] = getattr(weakref.finalize, "_registry", ())
    gc.freeze()
    gc.enable()


def _forward(deputy: socket.socket, attached: list[Any]) -> bool:
    with contextlib.suppress(OSError):
        deputy.sendmsg([b"!"], attached)
        return bool(deputy.recv(1))
    return False


def _fork_on(requests: socket.socket) -> socket.socket:
    """A request for patterns goes to a deputy: a fork that has set them up, if it could."""
    deputy = None
    while True:
        data, attached, _, _ = requests.recvmsg(1, socket.CMSG_LEN(8))
        if not data:
            os._exit(0)
        line, log = array.array("i", attached[0][2])
        if data == WITH_PATTERNS and deputy is None:
            deputy, theirs = socket.socketpair()
            if os.fork() == 0:
                for each in (requests.detach(), deputy.detach(), line, log):
                    os.close(each)
                try:
                    _prepare(patterns.set_up)
                except BaseException:
                    os._exit(0)
                return _fork_on(theirs)
            theirs.close()
        forwarded = deputy and data == WITH_PATTERNS and _forward(deputy, attached)
        if not forwarded and os.fork() == 0:
            for held in filter(None, (requests, deputy)):
                held.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            os.setsid()
            os.dup2(log, 1)
            os.dup2(log, 2)
            os.close(log)
            return socket.socket(fileno=line)
        os.close(line)
        os.close(log)
        requests.sendall(b"!")


def serve(requests: socket.socket) -> socket.socket:
    """Returns a trial's line in each forked keeper. Exits when the tool hangs up."""
    _prepare(_preload)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests.sendall(b"!")
    return _fork_on(requests)
