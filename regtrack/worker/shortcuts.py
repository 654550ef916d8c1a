"""What may be kept per build because it cannot change a verdict: the ISA probe and headers."""

from __future__ import annotations

import contextlib
import fcntl
import functools
import hashlib
import os
import platform
import sys
from typing import Any

from .hooks import when_imported
from .lazy_isa import probe_lazily


def _name(*question: object) -> str:
    return hashlib.sha256(repr(question).encode()).hexdigest()


def _processor() -> str:
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as file:
        return next((line for line in file if line.startswith(("flags", "Features"))), "")
    return platform.processor()


def _check_quickly(module: Any, check: Any, isa: Any, code: str) -> bool:
    """Torch's own check, but loading its result beside libtorch instead of importing all of torch.

    What loads with less also loads with more, so only a failure needs the slow way.
    """
    slow = getattr(module.VecISA, "_avx_py_load", "")
    library = os.path.join(os.path.dirname(module.torch.__file__), "lib", "libtorch_cpu.so")
    if "import torch\n" in slow and os.path.exists(library):
        quick = slow.replace("import torch\n", f"import ctypes\nctypes.CDLL({library!r})\n")
        module.VecISA._avx_py_load = quick
        try:
            if check(isa, code):
                return True
        finally:
            module.VecISA._avx_py_load = slow
    return bool(check(isa, code))


def _remember_isa_checks(module: Any, folder: str) -> None:
    probe_lazily(module)
    check = getattr(getattr(module, "VecISA", None), "check_build", None)
    fingerprint = getattr(module, "_get_isa_dry_compile_fingerprint", None)
    if check is None or fingerprint is None:
        return

    def check_build(self: Any, code: str) -> bool:
        question = (fingerprint(self.build_arch_flags()), self.build_macro(), code, _processor())
        marker = os.path.join(folder, _name(*question))
        if os.path.exists(marker):
            return True
        if not os.access(folder, os.W_OK):
            return _check_quickly(module, check, self, code)
        with open(marker + ".lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            # Only success is kept: a failure may have been a full disk or a killed compiler.
            if os.path.exists(marker) or _check_quickly(module, check, self, code):
                open(marker, "w").close()
                return True
        return False

    module.VecISA.check_build = check_build


def _share_headers(module: Any, folder: str) -> None:
    if not hasattr(module, "_HEADER_DIR") or not os.access(folder, os.W_OK):
        return
    module._HEADER_DIR = folder
    module._HEADER_LOCK_DIR = os.path.join(folder, "locks")
    precompile = module._precompile_header
    builder: Any = sys.modules.get("torch._inductor.cpp_builder")

    @functools.wraps(precompile)
    def precompile_header(header: str, command_line: str, **options: Any) -> str:
        # Torch preprocesses the header each time to see if it changed. In one build it cannot.
        compiler = builder.get_compiler_version_info(builder.get_cpp_compiler())
        link = os.path.join(folder, _name(header, command_line, options, compiler, _processor()))
        if not os.path.exists(link):
            path = precompile(header, command_line, **options)
            with contextlib.suppress(FileExistsError):
                os.symlink(path, link)
            return str(path)
        return os.readlink(link)

    if hasattr(builder, "get_compiler_version_info") and hasattr(builder, "get_cpp_compiler"):
        vars(precompile_header)["cache_clear"] = getattr(precompile, "cache_clear", None)
        module._precompile_header = precompile_header


def install(shared: str) -> None:
    isa, headers = os.path.join(shared, "isa"), os.path.join(shared, "headers")
    when_imported("torch._inductor.cpu_vec_isa", lambda module: _remember_isa_checks(module, isa))
    when_imported("torch._inductor.codecache", lambda module: _share_headers(module, headers))
