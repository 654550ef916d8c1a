"""Whether an error is for want of a device, found out by trying the device."""

from __future__ import annotations

import ast
import re
import sys
from typing import Any

_NAME = re.compile(r"[a-z]{2,14}")
_KNOWN_HERE = ("cpu", "meta", "cuda")  # the tool itself knows whether there is a GPU


def _named_in(tree: ast.AST) -> set[str]:
    """Words that may be devices: short strings, and attributes as in `x.xpu()`."""
    words = (
        getattr(node, "value" if isinstance(node, ast.Constant) else "attr", "")
        for node in ast.walk(tree)
    )
    names = {word.partition(":")[0] for word in words if isinstance(word, str)}
    return {name for name in names if _NAME.fullmatch(name) and name not in _KNOWN_HERE}


def lacking(tree: ast.AST, message: str) -> str:
    """A device that both the script and its error name, and on which no tensor can be made."""
    torch: Any = sys.modules.get("torch")
    if not hasattr(torch, "device"):
        return ""
    first_line = message.strip().partition("\n")[0]
    for name in sorted(_named_in(tree) & set(re.findall(r"[a-z]+", first_line.lower()))):
        try:
            device = torch.device(name)
        except RuntimeError as error:  # an extension would register it, or it is any other word
            if str(error).strip().partition("\n")[0] == first_line:
                return name
            continue
        try:
            torch.ones(1, device=device)
        except Exception:
            return name
    return ""
