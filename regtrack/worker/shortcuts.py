"""What may be kept per build because it cannot change a verdict: the ISA probe, headers, kernels.

Each is looked for in every shared folder, and written to the last, if that can be written to.
"""

from __future__ import annotations

import ast
import contextlib
import fcntl
import functools
import hashlib
import os
import platform
import re
import shutil
import sys
from typing import Any, Callable

from .hooks import when_imported
from .lazy_isa import probe_lazily

_MAX_KERNELS = 5000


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


def _find(folders: list[str], name: str) -> str | None:
    return next(filter(os.path.exists, (os.path.join(folder, name) for folder in folders)), None)


def remembered(shared: list[str], question: object, work_out: Callable[[], Any]) -> Any:
    name = "answer-" + _name(question)
    with contextlib.suppress(OSError, SyntaxError, ValueError), open(
        _find(shared, name) or ""
    ) as file:
        return ast.literal_eval(file.read())
    answer = work_out()
    with contextlib.suppress(OSError), open(os.path.join(shared[-1], name), "w") as file:
        file.write(repr(answer))
    return answer


def _remember_isa_checks(module: Any, folders: list[str]) -> None:
    folder = folders[-1]
    check = getattr(getattr(module, "VecISA", None), "check_build", None)
    fingerprint = getattr(module, "_get_isa_dry_compile_fingerprint", None)
    if check is None or fingerprint is None:
        return

    def check_build(self: Any, code: str) -> bool:
        question = (fingerprint(self.build_arch_flags()), self.build_macro(), code, _processor())
        marker = os.path.join(folder, _name(*question))
        if _find(folders, _name(*question)):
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


def _share_headers(module: Any, folders: list[str]) -> None:
    folder = folders[-1]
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
        said = {key: str(value) for key, value in options.items()}  # a repr may hold an address
        # An overlay has the headers of its build, by a link.
        here = os.path.dirname(module.torch.__file__)
        build = os.path.dirname(os.path.realpath(os.path.join(here, "include")))
        name = _name(header, command_line.replace(here, build), said, compiler, _processor())
        if link := _find(folders, name):
            return os.readlink(link)
        path = precompile(header, command_line, **options)
        with contextlib.suppress(FileExistsError):
            os.symlink(path, os.path.join(folder, name))
        return str(path)

    if hasattr(builder, "get_compiler_version_info") and hasattr(builder, "get_cpp_compiler"):
        vars(precompile_header)["cache_clear"] = getattr(precompile, "cache_clear", None)
        module._precompile_header = precompile_header


def _share_kernels(module: Any, folders: list[str]) -> None:
    """By the whole source, the command, the compiler and the processor. Headers are the build's."""
    build = getattr(getattr(module, "CppBuilder", None), "build", None)
    if build is None or not hasattr(module, "get_compiler_version_info"):
        return

    def key(builder: Any, cache: str) -> str | None:
        command = builder.get_command_line()
        ours = [word for word in command.split() if word.startswith(cache + "/")]
        sources = [word for word in ours if word != builder.get_target_file_path()]
        if (
            not sources
            or not all(word.endswith(".cpp") for word in sources)
            or len(ours) == len(sources)
        ):
            return None
        texts = []
        for source in sources:
            with open(source) as file:
                texts.append(file.read())
        if any(re.search(r'#\s*include\s*"/', text) for text in texts):
            return None
        compiler = module.get_compiler_version_info(module.get_cpp_compiler())
        return _name(texts, command.replace(cache, ""), compiler, _processor())

    @functools.wraps(build)
    def build_once(builder: Any) -> Any:
        name, target = None, builder.get_target_file_path()
        with contextlib.suppress(Exception):
            name = key(builder, os.environ["TORCHINDUCTOR_CACHE_DIR"])
            if name and (kept := _find(folders, name)):
                shutil.copy(kept, target)
                return None
        result = build(builder)
        with contextlib.suppress(OSError):
            if name and len(os.listdir(folders[-1])) < _MAX_KERNELS:
                partial = os.path.join(folders[-1], f"{name}.{os.urandom(4).hex()}")
                shutil.copy(target, partial)
                os.rename(partial, os.path.join(folders[-1], name))
        return result

    module.CppBuilder.build = build_once


def install(shared: list[str], *, kernels: bool) -> None:
    """Without `kernels`, as in every confirming run, each one is compiled afresh."""

    def on(module: str, use: Any, part: str) -> None:
        folders = [os.path.join(folder, part) for folder in shared]
        with contextlib.suppress(OSError):
            os.makedirs(folders[-1], exist_ok=True)
        when_imported("torch._inductor." + module, lambda loaded: use(loaded, folders))

    when_imported("torch._inductor.cpu_vec_isa", probe_lazily)
    on("cpu_vec_isa", _remember_isa_checks, "isa")
    on("codecache", _share_headers, "headers")
    if kernels:
        on("cpp_builder", _share_kernels, "kernels")
