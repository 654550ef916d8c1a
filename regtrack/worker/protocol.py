"""What the tool hands to the worker. The worker has no library, so these are plain JSON objects."""

from __future__ import annotations

from typing import Any, Literal, TypedDict

# Raise this whenever what a trial observes changes. An older worker's trials confirm nothing.
VERSION = 3
# The eager oracle reports a MISMATCH whose message begins with what differs, such as these.
MISMATCH = "EagerMismatch"
THE_CALL = "the call"  # it raises in eager alone
GRADIENT = "gradient of"
DIFFERS = "differs from eager"
# What the tool calls in a script that it has marked for `observe/rivalry.py`.
COMPARE = "_regtrack_compare"
NOTE = "_regtrack_note"
TELL = "_regtrack_tell"  # with which a program of ours hands data to the tool, in any experiment
# Why the eager oracle asks for another attempt: Inductor is to draw or to round as eager does.
Retry = Literal["same draws", "same casts"]
# What makes everything outside a view of copies read-only.
Guard = Literal["landlock", "bubblewrap", "sandbox", "none"]


class ViewPlan(TypedDict):
    """How to show a trial the user's files. All paths are absolute, and lead through no link."""

    way: Literal["overlay", "copy"]
    folder: str  # the script's
    root: str  # where the view is built
    changes: str  # where overlays keep what the trial changes
    named: list[str]  # outside the folder: what the script names by a relative path
    places: list[str]  # other folders in which it may expect to write
    ours: list[str]  # regtrack's own folders, which are never copied
    writable: list[str]  # the trial's own folders, and its build's
    granted: list[str]  # the folders of --allow-write
    guard: Guard
    watched: list[str]  # the folders of the view in which opened files are noted
    watched_outside: list[str]  # absolute paths that the script spells out, whole or their start


class Job(TypedDict):
    """One attempt at a trial."""

    folder: str  # the trial's own, for its reports and caches
    view: ViewPlan
    granted: list[str]  # the folders of --allow-write
    prefix: str  # what precedes a user's path in the view; the keeper fills it in
    tidy: bool  # the keeper deletes the folder, since the tool must not enter it
    path: str
    source: str
    test: str  # a pytest node inside the file
    args: list[str]
    ranks: int | None
    env: dict[str, str]
    device: str  # cpu or cuda, as the script is to see it
    gpus: list[str]  # those leased to it, as CUDA_VISIBLE_DEVICES names them
    plain: bool  # run `python FILE`, and observe nothing
    experiment: bool  # it will not be stored
    speedups: bool
    seed: int
    started: float
    timeout: float
    installed: list[str]  # folders whose files are not the user's
    watch: bool  # stop before a file that is marked unreviewed
    fixes: dict[str, str | None]  # by name: a user's file, or None for a bundled fix
    strict_fixes: bool
    oracles: list[str]
    retry: Retry | None
    checks: bool  # the script has checks of its own
    needles: list[str]  # text from the signature, around which a long message is never cut
    measure: list[str]
    instruments: dict[str, Any] | None
