"""What `ablate` found."""

from typing import Literal

import msgspec

from regtrack.tracker.model.observation import Location

Layer = Literal["eager", "dynamo", "export", "aot_autograd", "inductor"]


class Rung(msgspec.Struct):
    """One way of running the script in an ablation, and its outcome."""

    name: str
    outcome: str  # or "not applicable", or "not run"
    detail: str = ""


class Ablation(msgspec.Struct, kw_only=True):
    """The lowest layer of the compiler at which a bug shows."""

    schema: int = 1
    repro: str
    torch: str
    device: str
    signature: str | None
    layer: Layer | None
    backend: str | None = None  # the lowest of torch.compile that shows it
    flaky: bool = False
    passes: int = 0  # that a rung took to count as passing
    passing_rungs: list[str] = []  # the lower layers
    on_other_device: str | None = None  # the outcome there, where it could be tried
    seed: int | None = None  # with which it showed the bug
    location: Location | None = None  # of a wrong value
    rungs: list[Rung]
    subsystem: str | None = None  # of Inductor or the decompositions
    step: str | None = None  # the pass or lowering within it
    workarounds: list[str] = []
    notes: list[str] = []
