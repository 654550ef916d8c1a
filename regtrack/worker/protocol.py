"""What the tool hands to the worker. The worker has no library, so these are plain JSON objects."""

from __future__ import annotations

from typing import Literal, TypedDict


class ViewPlan(TypedDict):
    """How to show a trial the user's files. All paths are absolute, and lead through no link."""

    way: Literal["overlay", "copy"]
    folder: str  # the script's
    root: str  # where the view is built
    changes: str  # where overlays keep what the trial changes
    links: dict[str, str]  # symbolic links that would lead out of the view, and their targets
    named: list[str]  # outside the folder: what the script names by a relative path
    ours: list[str]  # regtrack's own folders, which are never copied
    writable: list[str]  # the trial's own folders
    confined: bool  # an absolute path must not lead out of the trial either
    sandboxed: bool
    watched: list[str]  # the folders of the view in which opened files are noted
    watched_outside: list[str]  # absolute paths that the script spells out, whole or their start
