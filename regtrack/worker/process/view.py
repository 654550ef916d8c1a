"""A trial's view: the user's files as the script sees them, with every change kept in the trial.

The view mirrors absolute paths: `/home/ann/train.py` runs as `ROOT/home/ann/train.py`, from that
folder. So whatever a script reaches from its working folder or from `__file__` lies in the view.
The file system keeps the changes there, whichever library or child process makes them.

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
_SYSTEM = "bin boot dev etc lib lib32 lib64 libx32 nix proc run sbin snap sys usr var"


class UnsafeError(Exception):
    """The script could change the user's files, so it must not start."""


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


def _other_places() -> list[str]:
    """Where a script may expect to write by an absolute path."""
    tops = [f"/{name}" for name in os.listdir("/") if name not in _SYSTEM.split()]
    places = [*tops, "/var/tmp", os.path.expanduser("~")]
    return [os.path.realpath(place) for place in places]


class _Overlays:
    """Makes parts of a read-only view writable, with one overlay for each tree."""

    def __init__(self, plan: ViewPlan) -> None:
        self.in_user_namespace = linux.own_mounts()
        self._root = plan["root"]
        self._changes = plan["changes"]
        self._mounts = linux.mount_points()
        self._covered: set[str] = set()

    def cover(self, path: str) -> None:
        tree = _tree_around(path, self._mounts)
        if tree is None:
            raise OSError(f"another file system is mounted inside {path}")
        if tree not in self._covered:
            changes = f"{self._changes}/files{tree}"
            scratch = f"{self._changes}/scratch{tree}"
            for folder in (changes, scratch):
                os.makedirs(folder, exist_ok=True)
            linux.overlay(
                self._root + tree, changes, scratch, in_user_namespace=self.in_user_namespace
            )
            for name in ("work", "work/incompat", "work/incompat/volatile"):
                os.chmod(f"{scratch}/{name}", 0o700)  # the kernel leaves them closed to their owner
            self._covered.add(tree)


def _enter_overlay(plan: ViewPlan) -> str:
    overlays = _Overlays(plan)
    root = plan["root"]
    linux.bind("/", root)
    linux.make_read_only(root)
    # A folder of another owner cannot be copied up from a user namespace, so these are made here.
    needed = [plan["folder"], *map(os.path.dirname, plan["links"])]
    for folder in needed:
        os.makedirs(f"{plan['changes']}/files{folder}", exist_ok=True)
    for folder in needed:
        overlays.cover(folder)
    wanted = [*plan["links"].values(), *plan["named"]]
    if plan["confined"]:
        wanted += _other_places()
    for path in wanted:
        with contextlib.suppress(OSError):  # it stays read-only
            overlays.cover(path)
    for link, target in plan["links"].items():
        if os.path.islink(root + link):
            os.unlink(root + link)
            os.symlink(root + target, root + link)
    if plan["confined"]:
        for folder in (*_DEVICES, *plan["writable"]):
            linux.bind(folder, root + folder)
        os.chroot(root)
    if overlays.in_user_namespace:
        linux.drop_capabilities()
    return "" if plan["confined"] else root


def _enter_copy(plan: ViewPlan) -> str:
    linked = copying.copy_into(plan)
    if plan["sandboxed"]:  # there, all that is not the trial's own is read-only
        return plan["root"]
    if (linked or plan["confined"]) and linux.has_landlock():
        linux.write_only_in([*_DEVICES, *plan["writable"]])
    elif linked:
        raise UnsafeError(f"{linked[0]} is too large to copy")
    return plan["root"]


def enter(plan: ViewPlan) -> str:
    """Give this process and its children the view. Returns what precedes a user's path in it."""
    os.makedirs(plan["root"], exist_ok=True)
    return _enter_overlay(plan) if plan["way"] == "overlay" else _enter_copy(plan)


def put(path: str, text: str) -> None:
    """Replace a file of the view. It may be a link, which must not be followed."""
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
    with open(path, "w", encoding="utf-8") as file:
        file.write(text)


def put_script(path: str, source: str) -> None:
    """A stored revision, or a candidate of `reduce`, is also what child processes then run."""
    with contextlib.suppress(OSError, SyntaxError, UnicodeError), tokenize.open(path) as file:
        if file.read() == source:
            return
    put(path, source)


def _rehearse() -> None:
    plan: ViewPlan = json.load(sys.stdin)
    try:
        enter(plan)
    except OSError as error:
        print(error)
        sys.exit(NO_NAMESPACE if "unshare" in str(error) or "needs Linux" in str(error) else 1)


if __name__ == "__main__":
    _rehearse()
