"""What may be kept per build because it cannot change a verdict: the ISA probe and headers."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import platform
from typing import Any

from .hooks import when_imported


def _processor() -> str:
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as file:
        return next((line for line in file if line.startswith(("flags", "Features"))), "")
    return platform.processor()


def _remember_isa_checks(module: Any, folder: str) -> None:
    check = getattr(getattr(module, "VecISA", None), "check_build", None)
    fingerprint = getattr(module, "_get_isa_dry_compile_fingerprint", None)
    if check is None or fingerprint is None:
        return

    def check_build(self: Any, code: str) -> bool:
        question = (fingerprint(self.build_arch_flags()), self.build_macro(), code, _processor())
        marker = os.path.join(folder, hashlib.sha256(repr(question).encode()).hexdigest())
        if os.path.exists(marker):
            return True
        if not os.access(folder, os.W_OK):
            return bool(check(self, code))
        with open(marker + ".lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            # Only success is kept: a failure may have been a full disk or a killed compiler.
            if os.path.exists(marker) or check(self, code):
                open(marker, "w").close()
                return True
        return False

    module.VecISA.check_build = check_build


def _share_headers(module: Any, folder: str) -> None:
    if hasattr(module, "_HEADER_DIR") and os.access(folder, os.W_OK):
        module._HEADER_DIR = folder
        module._HEADER_LOCK_DIR = os.path.join(folder, "locks")


def install(shared: str) -> None:
    isa, headers = os.path.join(shared, "isa"), os.path.join(shared, "headers")
    when_imported("torch._inductor.cpu_vec_isa", lambda module: _remember_isa_checks(module, isa))
    when_imported("torch._inductor.codecache", lambda module: _share_headers(module, headers))
