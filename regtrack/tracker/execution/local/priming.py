"""The sandbox cannot write to a build, so a script of our own fills its caches beforehand."""

import re
from dataclasses import replace
from pathlib import Path

from regtrack.tracker.execution.local.spawning import shared_folder
from regtrack.tracker.model.header import Header
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.model.request import Request, TrialSpec
from regtrack.tracker.model.script import may_use_inductor

_SCRIPT = """import torch, torch._dynamo, torch.export
torch.compile(lambda x: x.sin() + 1, backend={!r})(torch.ones(16, requires_grad=True))
"""


def primer(spec: TrialSpec) -> tuple[TrialSpec, Path] | None:
    """The trial that does it and the file that says it is done, unless there is no need."""
    source = spec.request.repro.source
    is_sandboxed_stock = spec.containment == "sandbox" and not spec.build.overlay
    if not is_sandboxed_stock or spec.request.plain or not re.search("compile|export", source):
        return None
    backend = "inductor" if may_use_inductor(source) else "aot_eager"
    done = shared_folder(spec.build) / f"primed-{backend}"
    script = _SCRIPT.format(backend)
    repro = Repro("primer", done.parent / "primer" / "primer.py", script, Header(), ())
    ours = replace(
        spec, request=Request(repro), device="cpu", layer="", containment="trust", timeout=600
    )
    return ours, done
