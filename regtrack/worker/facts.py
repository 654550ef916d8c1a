"""What a build really is. As a program, prints that as one line of JSON."""

from __future__ import annotations

import gc
import importlib.util
import json
import os
import platform
import runpy
import sys
from types import SimpleNamespace
from typing import Any

MARKER = "regtrack-facts:"
_TRITONS = ("triton", "pytorch-triton", "triton-rocm", "pytorch-triton-rocm", "triton-xpu")


def loaded(torch: Any) -> dict[str, Any]:
    return {"version": str(torch.__version__), "file": os.path.abspath(torch.__file__)}


def _triton() -> str | None:
    from importlib import metadata

    for name in _TRITONS:
        try:
            return metadata.version(name)
        except metadata.PackageNotFoundError:
            continue
    return None


def _unloaded() -> Any:
    """As much of torch as its version.py tells, if it has one."""
    spec: Any = importlib.util.find_spec("torch")
    try:
        file = spec.origin
        version = SimpleNamespace(
            **runpy.run_path(os.path.join(os.path.dirname(file), "version.py"))
        )
        return SimpleNamespace(__version__=version.__version__, __file__=file, version=version)
    except Exception:
        return None


def _imported() -> Any:
    import torch

    return torch


def main() -> None:
    gc.disable()  # with the teardown, it is a third of the time
    torch = ("--unloaded" in sys.argv and _unloaded()) or _imported()
    version = getattr(torch, "version", None)
    facts = dict(
        loaded(torch),
        git=getattr(version, "git_version", None),
        cuda=getattr(version, "cuda", None) or getattr(version, "hip", None),
        triton=_triton(),
        python=platform.python_version(),
        sites=[path for path in sys.path if path.endswith("-packages")],
    )
    if "--gpus" in sys.argv:
        usable = hasattr(torch, "cuda") and torch.cuda.is_available()
        facts["gpus"] = torch.cuda.device_count() if usable else 0
        facts["architectures"] = getattr(torch.cuda, "get_arch_list", list)() if usable else []
    if "--hooks" in sys.argv:
        from .hooking import survey

        facts["hooks"] = survey()
    print("\n" + MARKER + json.dumps(facts), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
