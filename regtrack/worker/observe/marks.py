"""`__marks__`, through which functions of torch that `explain` has marked say that they ran."""

from __future__ import annotations

import builtins
import types
from typing import Any

from ..importing import when_imported

state: Any = types.ModuleType("regtrack_marks")
state.tracing = bool  # says whether Dynamo is tracing the caller
state.reached = set()


def install() -> None:
    def on_compiler(module: Any) -> None:
        state.tracing = getattr(module, "is_dynamo_compiling", bool)

    vars(builtins)["__marks__"] = state
    when_imported("torch.compiler", on_compiler)
