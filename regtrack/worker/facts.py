"""What a build really is. As a program, prints that as one line of JSON."""

from __future__ import annotations

import gc
import json
import os
import platform
import sys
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


def main() -> None:
    gc.disable()  # with the teardown, it is a third of the time
    import torch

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
