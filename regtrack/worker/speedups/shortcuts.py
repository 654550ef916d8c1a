"""What may be kept per build because it cannot change a verdict: probes, hashes, headers, kernels.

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
from typing import Any

from .. import torch_hooks
from ..hooking import AbsentHookError, Intercepted, attach, is_present, lookup, place_of, wrap
from .lazy_isa import probe_lazily

_MAX_KERNELS = 5000


def _name(*question: object) -> str:
    return hashlib.sha256(repr(question).encode()).hexdigest()


def _processor() -> str:
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as file:
        return next((line for line in file if line.startswith(("flags", "Features"))), "")
    return platform.processor()


def _compiler() -> str:
    return str(lookup(torch_hooks.COMPILER_VERSION)(lookup(torch_hooks.COMPILER)()))


def _torch_folder() -> str:
    return os.path.dirname(sys.modules["torch"].__file__ or "")


def _as_in_build(text: str) -> str:
    """An overlay has the headers and libraries of its build, by links, so they compile alike."""
    here = _torch_folder()
    return text.replace(here, os.path.dirname(os.path.realpath(os.path.join(here, "include"))))


def _quick_import() -> str:
    """Code that loads all of torch that a probe needs, or an empty string."""
    library = os.path.join(_torch_folder(), "lib", "libtorch_cpu.so")
    return f"import ctypes\nctypes.CDLL({library!r})\n" if os.path.exists(library) else ""


def _check_quickly(call: Intercepted) -> bool:
    """Torch's own check, but loading its result beside libtorch instead of importing all of torch.

    What loads with less also loads with more, so only False leaves the slow way to try.
    """
    slow = lookup(torch_hooks.ISA_LOADER) if is_present(torch_hooks.ISA_LOADER) else ""
    if "import torch\n" in slow and _quick_import():
        owner, name = place_of(torch_hooks.ISA_LOADER)
        setattr(owner, name, slow.replace("import torch\n", _quick_import()))
        try:
            return bool(call.proceed())
        finally:
            setattr(owner, name, slow)
    return False


def _find(folders: list[str], name: str) -> str | None:
    return next(filter(os.path.exists, (os.path.join(folder, name) for folder in folders)), None)


def _copy_whole(source: str, target: str) -> None:
    """No other trial sees half of the copy."""
    partial = f"{target}.{os.urandom(4).hex()}"
    shutil.copy(source, partial)
    os.rename(partial, target)


def _hash_once(package: str, folders: list[str], call: Intercepted) -> Any:
    """Inductor names its caches by hashes of torch's and Triton's files, which take two seconds."""
    file = getattr(sys.modules.get(package), "__file__", None)
    if file is None:
        return call.proceed()
    name = _name(file, os.stat(file).st_mtime_ns)
    with contextlib.suppress(OSError, SyntaxError, ValueError), open(
        _find(folders, name) or ""
    ) as kept:
        return ast.literal_eval(kept.read())
    answer = call.proceed()
    with contextlib.suppress(OSError), open(os.path.join(folders[-1], name), "w") as kept:
        kept.write(repr(answer))
    return answer


def _check_isa_once(folders: list[str], call: Intercepted) -> bool:
    isa, *more = call.args
    flags = lookup(torch_hooks.ISA_KEY)(isa.build_arch_flags())
    name = _name(flags, isa.build_macro(), *more, *call.kwargs.values(), _processor())
    if _find(folders, name):
        return True
    if not os.access(folders[-1], os.W_OK):
        return _check_quickly(call) or bool(call.proceed())
    marker = os.path.join(folders[-1], name)
    with open(marker + ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # Only success is kept: a failure may have been a full disk or a killed compiler.
        if os.path.exists(marker) or _check_quickly(call) or call.proceed():
            open(marker, "w").close()
            return True
    return False


def _keep_headers_in(folder: str, owner: Any, name: str) -> None:
    setattr(*place_of(torch_hooks.HEADER_LOCKS), os.path.join(folder, "locks"))
    setattr(owner, name, folder)


def _precompile_header_once(folders: list[str], call: Intercepted) -> Any:
    """Torch preprocesses the header each time to see if it changed. In one build it cannot."""
    if not is_present(torch_hooks.HEADER_FOLDER):  # the header would end with this trial
        return call.proceed()
    words = [_as_in_build(str(word)) for word in call.args]
    options = {key: str(value) for key, value in call.kwargs.items()}  # a repr may hold an address
    name = _name(*words, options, _compiler(), _processor())
    if link := _find(folders, name):
        return os.readlink(link)
    path = call.proceed()
    with contextlib.suppress(FileExistsError):
        os.symlink(path, os.path.join(folders[-1], name))
    return path


def _kernel_name(builder: Any) -> str | None:
    """By the whole source, the command, the compiler and the processor. Headers are the build's."""
    cache = os.environ.get("TORCHINDUCTOR_CACHE_DIR") or "\0"
    command = builder.get_command_line()
    ours = [word for word in command.split() if word.startswith(cache + "/")]
    sources = [word for word in ours if word != builder.get_target_file_path()]
    plain = all(word.endswith(".cpp") and os.path.isfile(word) for word in sources)
    if not sources or not plain or len(ours) == len(sources):
        return None
    texts = []
    for source in sources:
        with open(source) as file:
            texts.append(file.read())
    if any(re.search(r'#\s*include\s*"/', text) for text in texts):
        return None
    return _name(texts, _as_in_build(command.replace(cache, "")), _compiler(), _processor())


def _build_kernel_once(folders: list[str], call: Intercepted) -> Any:
    builder = call.args[0]
    name = _kernel_name(builder)
    target = builder.get_target_file_path()
    with contextlib.suppress(OSError):
        if name and (kept := _find(folders, name)):
            shutil.copy(kept, target)
            return None
    result = call.proceed()
    with contextlib.suppress(OSError):
        if name and len(os.listdir(folders[-1])) < _MAX_KERNELS:
            _copy_whole(target, os.path.join(folders[-1], name))
    return result


def install(shared: list[str], *, kernels: bool) -> None:
    """Without `kernels`, as in every confirming run, each one is compiled afresh."""

    def folders_for(part: str) -> list[str]:
        folders = [os.path.join(folder, part) for folder in shared]
        with contextlib.suppress(OSError):
            os.makedirs(folders[-1], exist_ok=True)
        return folders

    def shortcut(hook: torch_hooks.Hook, around: Any, folders: list[str]) -> None:
        def where_it_fits(call: Intercepted) -> Any:
            with contextlib.suppress(AbsentHookError):
                return around(folders, call)
            return call.proceed()

        wrap(hook, where_it_fits)

    attach(torch_hooks.ISA_LIST, probe_lazily)
    shortcut(torch_hooks.ISA_CHECK, _check_isa_once, folders_for("isa"))
    for package, hook in torch_hooks.CACHE_KEYS.items():
        shortcut(hook, functools.partial(_hash_once, package), folders_for("hashes"))
    headers = folders_for("headers")
    if os.access(headers[-1], os.W_OK):
        attach(torch_hooks.HEADER_FOLDER, functools.partial(_keep_headers_in, headers[-1]))
        shortcut(torch_hooks.HEADER, _precompile_header_once, headers)
    if kernels:
        shortcut(torch_hooks.BUILD_KERNEL, _build_kernel_once, folders_for("kernels"))
