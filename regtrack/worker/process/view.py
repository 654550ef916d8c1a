"""A trial's view: the user's files as the script sees them, with every change kept in the trial.

With overlays the view is the whole file system, and the script's root. With copies it mirrors
absolute paths: `/home/ann/train.py` runs as `ROOT/home/ann/train.py`, and the rest is read-only.
Either way the kernel keeps the changes in, whichever library or child process makes them.

As a program, this builds the view that standard input describes, to learn whether it can be built.
"""

from __future__ import annotations

import contextlib
import json
import os
import sys
import tokenize

from ..protocol import ViewPlan
from . import copying, linux

NO_NAMESPACE = 3  # the program's exit status when no overlay can work on this machine
_DEVICES = ("/dev", "/proc")  # writing to these changes no file of the user's
_SHARED_MEMORY = "/dev/shm"
_SYSTEM = "bin boot dev etc lib lib32 lib64 libx32 nix proc run sbin snap sys usr var"


def is_within(path: str, folder: str) -> bool:
    return (path + "/").startswith(folder.rstrip("/") + "/")


def _tree_around(path: str, mounts: list[str]) -> str | None:
    """The largest folder around a path that one overlay can cover: it holds no other mount."""
    tree = ""
    for name in path.strip("/").split("/"):
        tree += "/" + name
        if not any(mount != tree and is_within(mount, tree) for mount in mounts):
            return tree if os.path.isdir(tree) else None
    return None


def _usual_places() -> list[str]:
    """Where any script may expect to write by an absolute path."""
    tops = [f"/{name}" for name in os.listdir("/") if name not in _SYSTEM.split()]
    return [os.path.realpath(place) for place in (*tops, "/var/tmp")]


class _Overlays:
    """Makes parts of a read-only view writable, with one overlay for each tree."""

    def __init__(self, plan: ViewPlan) -> None:
        self.in_user_namespace = linux.own_mounts()
        self._root = plan["root"]
        self._changes = plan["changes"]
        self._mounts = linux.mount_points()
        self._covered: set[str] = set()

    def _mount(self, tree: str, changes: str, scratch: str) -> None:
        for folder in (changes, scratch):
            os.makedirs(folder, exist_ok=True)
        linux.overlay(self._root + tree, changes, scratch, in_user_namespace=self.in_user_namespace)
        for name in ("work", "work/incompat", "work/incompat/volatile"):
            os.chmod(f"{scratch}/{name}", 0o700)  # the kernel leaves them closed to their owner

    def cover(self, path: str) -> None:
        tree = _tree_around(path, self._mounts)
        if tree is None:
            raise OSError(f"another file system is mounted inside {path}")
        if tree not in self._covered:
            self._mount(tree, f"{self._changes}/files{tree}", f"{self._changes}/scratch{tree}")
            self._covered.add(tree)

    def cover_shared_memory(self) -> None:
        """Its changes stay in memory, since data loaders and NCCL pass their tensors through it."""
        memory = f"{self._changes}/memory"
        os.makedirs(memory)
        linux.in_memory(memory)
        self._mount(_SHARED_MEMORY, f"{memory}/files", f"{memory}/scratch")


def _put(path: str, text: str) -> None:
    """Replace a file of the view. It may be a link, which must not be followed."""
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
    with open(path, "w", encoding="utf-8") as file:
        file.write(text)


def _is_granted(plan: ViewPlan, path: str) -> bool:
    return any(is_within(path, folder) for folder in plan["granted"])


def _enter_overlay(plan: ViewPlan, replaced: dict[str, str]) -> str:
    overlays = _Overlays(plan)
    root = plan["root"]
    linux.bind("/", root)
    linux.make_read_only(root)
    # A folder of another owner cannot be copied up from a user namespace, so these are made here.
    for folder in filter(os.path.isdir, [plan["folder"], *plan["places"]]):
        os.makedirs(f"{plan['changes']}/files{folder}", exist_ok=True)
    overlays.cover(plan["folder"])
    for path in (*plan["places"], *_usual_places()):
        with contextlib.suppress(OSError):  # it stays read-only
            overlays.cover(path)
    for folder in _DEVICES:
        linux.bind(folder, root + folder)
    if os.path.realpath(_SHARED_MEMORY) == _SHARED_MEMORY and os.path.isdir(_SHARED_MEMORY):
        overlays.cover_shared_memory()
    for folder in (*plan["granted"], *plan["writable"]):
        linux.bind(folder, root + folder)
    for number, (path, text) in enumerate(replaced.items()):
        if _is_granted(plan, path):  # that is the user's real file, so it is only covered
            _put(f"{plan['changes']}/replaced-{number}", text)
            linux.bind(f"{plan['changes']}/replaced-{number}", root + path)
        else:
            _put(root + path, text)
    os.chroot(root)
    if overlays.in_user_namespace:
        linux.drop_capabilities()
    return ""


def _enter_copy(plan: ViewPlan, replaced: dict[str, str]) -> str:
    prefix = ""
    if replaced or not _is_granted(plan, plan["folder"]):
        prefix = plan["root"]
        copying.copy_into(plan)
    for path, text in replaced.items():
        _put(prefix + path, text)
    if plan["guard"] == "landlock":
        linux.write_only_in([*_DEVICES, *plan["granted"], *plan["writable"]])
    return prefix


def enter(plan: ViewPlan, replaced: dict[str, str]) -> str:
    """Give this process and its children the view. Returns what precedes a user's path in it.

    `replaced` holds, by path, the files of the script's folder that are to have another text.
    """
    os.makedirs(plan["root"], exist_ok=True)
    if plan["way"] == "overlay":
        return _enter_overlay(plan, replaced)
    return _enter_copy(plan, replaced)


def holds(path: str, source: str) -> bool:
    """Whether Python would read this source from the file."""
    with contextlib.suppress(OSError, SyntaxError, UnicodeError), tokenize.open(path) as file:
        return file.read() == source
    return False


def _rehearse() -> None:
    plan: ViewPlan = json.load(sys.stdin)
    try:
        enter(plan, {})
    except OSError as error:
        print(error)
        sys.exit(NO_NAMESPACE if "unshare" in str(error) or "needs Linux" in str(error) else 1)


if __name__ == "__main__":
    _rehearse()
