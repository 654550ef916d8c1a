"""The Linux system calls that Python's standard library lacks. Each raises OSError."""

from __future__ import annotations

import ctypes
import os
import re
import struct
import sys
from typing import Iterable

_CLONE_NEWNS = 0x20000
_CLONE_NEWUSER = 0x10000000
_MS_BIND = 0x1000
_MS_REC = 0x4000
_MS_PRIVATE = 0x40000
_MS_SLAVE = 0x80000
_AT_FDCWD = -100
_AT_RECURSIVE = 0x8000
_MOUNT_ATTR_RDONLY = 1
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION = 0x20080522
# These numbers are the same on every architecture that torch has wheels for.
_MOUNT_SETATTR = 442
_LANDLOCK_CREATE = 444
_LANDLOCK_ADD = 445
_LANDLOCK_RESTRICT = 446
# Landlock's rights to write, remove, make, move and truncate. Reading and executing stay free.
_LANDLOCK_WRITES = 0b111_1111_1111_0010
_LANDLOCK_WITH_TRUNCATE = 3  # the first version that can forbid truncating a file


def call(name: str, *arguments: int | bytes | None) -> int:
    """Call a function of the C library."""
    if sys.platform != "linux":
        raise OSError(f"{name} needs Linux")
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result: int = getattr(ctypes.CDLL(None, use_errno=True), name)(*words)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")
    return result


def own_mounts() -> bool:
    """Make later mounts private to this process tree. Returns whether it took a user namespace."""
    user = os.geteuid()
    group = os.getegid()
    try:
        call("unshare", _CLONE_NEWNS)
        borrowed = False
    except PermissionError:
        call("unshare", _CLONE_NEWNS | _CLONE_NEWUSER)
        borrowed = True
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    call("mount", None, b"/", None, _MS_REC | _MS_SLAVE, None)
    return borrowed


def drop_capabilities() -> None:
    """Give up the rights that came with a user namespace."""
    call("capset", struct.pack("Ii", _CAPABILITY_VERSION, 0), bytes(24))


def mount_points() -> list[str]:
    with open("/proc/self/mountinfo", "rb") as file:
        escaped = [line.split()[4] for line in file]
    points = (re.sub(rb"\\(\d{3})", lambda m: bytes([int(m[1], 8)]), each) for each in escaped)
    return [os.fsdecode(point) for point in points]


def bind(source: str, target: str) -> None:
    """Show a tree, with all that is mounted in it, at a second place."""
    call("mount", os.fsencode(source), os.fsencode(target), None, _MS_BIND | _MS_REC, None)


def in_memory(folder: str) -> None:
    """Cover a folder with an empty file system that lives in memory."""
    call("mount", b"tmpfs", os.fsencode(folder), b"tmpfs", 0, None)


def make_read_only(tree: str) -> None:
    attributes = struct.pack("4Q", _MOUNT_ATTR_RDONLY, 0, _MS_PRIVATE, 0)
    path = os.fsencode(tree)
    call("syscall", _MOUNT_SETATTR, _AT_FDCWD, path, _AT_RECURSIVE, attributes, len(attributes))


def overlay(tree: str, changes: str, scratch: str, *, in_user_namespace: bool) -> None:
    """Cover a tree with itself, so that whatever is changed in it lands in `changes`."""
    descriptors = [os.open(path, os.O_PATH) for path in (tree, changes, scratch)]
    # Descriptors stand for the paths, which may hold the commas and colons that separate options.
    lower, upper, work = (f"/proc/self/fd/{number}" for number in descriptors)
    options = f"lowerdir={lower},upperdir={upper},workdir={work},volatile"
    options += ",userxattr" if in_user_namespace else ",redirect_dir=on"
    try:
        call("mount", b"overlay", os.fsencode(tree), b"overlay", 0, options.encode())
    finally:
        for number in descriptors:
            os.close(number)


def has_landlock() -> bool:
    try:
        return call("syscall", _LANDLOCK_CREATE, None, 0, 1) >= _LANDLOCK_WITH_TRUNCATE
    except OSError:
        return False


def write_only_in(folders: Iterable[str]) -> None:
    """Have Landlock forbid this process tree to write anywhere else."""
    rights = struct.pack("Q", _LANDLOCK_WRITES)
    rules = call("syscall", _LANDLOCK_CREATE, rights, len(rights), 0)
    for folder in filter(os.path.isdir, folders):
        descriptor = os.open(folder, os.O_PATH)
        beneath = struct.pack("=Qi", _LANDLOCK_WRITES, descriptor)
        call("syscall", _LANDLOCK_ADD, rules, 1, beneath, 0)
        os.close(descriptor)
    call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    call("syscall", _LANDLOCK_RESTRICT, rules, 0)
    os.close(rules)
