"""What `compare` found."""

import msgspec

from regtrack.support.budget import Ending


class Comparison(msgspec.Struct, kw_only=True):
    """One repro on two builds. Each pair has the first build's value first."""

    schema: int = 1
    repro: str
    device: str
    torch: tuple[str, str]
    outcomes: tuple[str, str]
    failures: tuple[str | None, str | None]
    metrics: dict[str, tuple[float | None, float | None]]
    new_graph_breaks: list[str]
    gone_graph_breaks: list[str]
    new_guards: list[str]  # that failed, and so caused a recompile
    gone_guards: list[str]
    packages: dict[str, tuple[str | None, str | None]]
    graph_diff: str
    code_diff: str
    traces: list[str]
    ended: Ending = "done"
