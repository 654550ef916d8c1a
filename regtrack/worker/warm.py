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

from .shadows import preloaded

# Only what torch.compile and torch.export would import anyway.
_MODULES = (
    "torch._inductor",
    "torch._dynamo",
    "torch._dynamo.backends.debugging",
    "torch._functorch.aot_autograd",
    "torch._inductor.compile_fx",
    "torch._inductor.scheduler",
    "torch._inductor.codegen.cpp",
    "torch._inductor.codegen.cpp_wrapper_cpu_array_ref",
    "torch._inductor.codegen.cpp_wrapper_gpu",
    "torch._inductor.codegen.cuda_combined_scheduling",
    "torch._inductor.codegen.halide",
    "torch._inductor.codegen.mps",
    "torch._inductor.codegen.pallas",
    "torch._inductor.codegen.wrapper_fxir",
    "torch.export._trace",
    "torch.utils.cpp_extension",
    "sympy.combinatorics",
    "sympy.physics.units",
    "sympy.tensor.tensor",
)
_FORK_SAFE = {"PYTORCH_NVML_BASED_CUDA_CHECK": "1", "TORCH_WARM_POOL": "0"}


def _driver_started() -> bool:
    """Counting GPUs starts the driver where NVML cannot answer, though torch does not say so."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
        return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0)
    except (OSError, AttributeError):
        return False


def _preload() -> None:
    gc.disable()
    os.environ.update(_FORK_SAFE)
    import torch

    bare = set(sys.modules)
    for name in _MODULES:
        with contextlib.suppress(ModuleNotFoundError):
            importlib.import_module(name)
        for module in sys.modules.keys() - bare:
            if module.startswith("torch."):
                preloaded.setdefault(module, name)
    if "torch.distributed.tensor" in sys.modules:  # then Dynamo's first trace imports this too
        importlib.import_module("torch.distributed.tensor.experimental")
    # Hashes of torch's source and Triton's binaries, which every compile would work out again.
    for name, function in (("codecache", "torch_key"), ("runtime.triton_compat", "triton_key")):
        with contextlib.suppress(Exception):
            getattr(sys.modules["torch._inductor." + name], function)()
    for variable in _FORK_SAFE:
        del os.environ[variable]
    initialised = getattr(getattr(torch, "cuda", None), "is_initialized", lambda: False)
    if initialised() or _driver_started() or threading.active_count() > 1:
        sys.exit("importing torch initialised CUDA or started a thread, so forking is not safe")
    gc.freeze()
    gc.enable()


def serve(requests: socket.socket) -> socket.socket:
    """Returns a trial's line in each forked keeper. Exits when the tool hangs up."""
    _preload()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests.sendall(b"!")
    while True:
        data, attached, _, _ = requests.recvmsg(1, socket.CMSG_LEN(8))
        if not data:
            os._exit(0)
        line, log = array.array("i", attached[0][2])
        if os.fork() == 0:
            requests.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            os.setsid()
            os.dup2(log, 1)
            os.dup2(log, 2)
            os.close(log)
            return socket.socket(fileno=line)
        os.close(line)
        os.close(log)
        requests.sendall(b"!")
