"""Whether the names in a patch resolve, also those in branches that no run takes."""

from __future__ import annotations

import builtins
import importlib
import types


def unresolved(names: list[tuple[str, str]]) -> list[str]:
    """Those of the dotted names that do not resolve in their module, or as absolute ones."""
    missing = []
    for module, dotted in names:
        first, *rest = dotted.split(".")
        try:
            scope = vars(importlib.import_module(module)) if module else {}
            if first in scope:
                value = scope[first]
            else:
                value = getattr(builtins, first) if module else importlib.import_module(first)
            for part in rest:
                # What an instance or a class will have by then cannot be told from here.
                if not isinstance(value, types.ModuleType):
                    break
                value = (
                    getattr(value, part)
                    if hasattr(value, part)
                    else importlib.import_module(f"{value.__name__}.{part}")
                )
        except (ImportError, AttributeError):
            missing.append(f"{dotted} in {module}" if module else dotted)
    return missing
