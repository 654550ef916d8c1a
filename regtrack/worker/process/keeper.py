"""The parent of one trial. It outlives the script, and ends every process the script started.

The tool holds the other end of `line`. When that closes, for whatever reason, the trial ends.
The keeper also hands over the reports, so that the tool never opens a path that the script owns.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import select
import shutil
import signal
import socket
import stat
import sys
import time
from typing import Any

from ..protocol import Job
from . import copying, plain, view
from .opens import Opens

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_GRACE = 1.0  # seconds for the other ranks to end after one has failed


_MAX_REPORTS = 24 * 2**20
_free: list[int] = []  # bytes left on the trial's disk, looked at as it runs


def _look_at_disk(folder: str) -> None:
    with contextlib.suppress(OSError):
        disk = os.statvfs(folder)
        left = disk.f_bavail * disk.f_frsize if disk.f_favail or not disk.f_files else 0
        _free[:] = [min([*_free, left])]


def _read_report(path: str, limit: int) -> str:
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with contextlib.suppress(OSError), open(os.open(path, flags), "rb") as file:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            return file.read(limit).decode(errors="replace")
    return "not a file\n" if os.path.lexists(path) else ""


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def _children() -> list[int]:
    found = []
    if sys.platform != "linux":
        return found
    for entry in os.listdir("/proc"):
        if entry.isdigit():
            with contextlib.suppress(OSError, IndexError), open(
                f"/proc/{entry}/stat", "rb"
            ) as file:
                if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    found.append(int(entry))
    return found


def _end_tree(groups: list[int]) -> None:
    for group in groups:
        with contextlib.suppress(OSError):
            os.killpg(group, signal.SIGKILL)
    # Processes that left their group become our children as their parents die.
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for pid in _children():
                    with contextlib.suppress(OSError):
                        os.kill(pid, signal.SIGKILL)
                time.sleep(0.002)


def _wait(
    ranks: dict[int, int], line: socket.socket, folder: str, opens: Opens
) -> list[tuple[int, int]]:
    """(rank, exit code or minus the signal) of the ranks that ended by themselves, in order."""
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    exits: list[tuple[int, int]] = []
    deadline = float("inf")
    while len(exits) < len(ranks) and time.monotonic() < deadline:
        _look_at_disk(folder)
        opens.collect()
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid in ranks:
            code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
            exits.append((ranks[pid], code))
            if code:
                deadline = min(deadline, time.monotonic() + _GRACE)
        elif pid == 0:
            ready = select.select([line.fileno(), woken], [], [], 0.2)[0]
            if line.fileno() in ready:
                break
            if ready:
                os.read(woken, 4096)
    return exits


def _tell(line: socket.socket, **message: Any) -> None:
    with contextlib.suppress(OSError):
        line.sendall(json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n")


def _enter_view(job: Job, line: socket.socket) -> Opens:
    """Note in the job where the user's files now are, and start to watch which are opened."""
    plan = job["view"]
    replaced = plain.stops(job) if job["plain"] and job["watch"] else {}
    # A stored revision, or a candidate of `reduce`, is also what child processes then run.
    if not view.holds(job["path"], job["source"]):
        replaced[job["path"]] = job["source"]
    try:
        job["prefix"] = view.enter(plan, replaced)
        if plan["way"] == "copy" and plan["guard"] != "sandbox":  # that has a home of its own
            job["env"].update(copying.own_home(plan, {**os.environ, **job["env"]}))
    except OSError as error:
        _tell(line, exits=[], refused=str(error))
        os._exit(0)
    inside = [(job["prefix"], folder.rstrip("/") + "/") for folder in plan["watched"]]
    return Opens([*inside, *(("", start) for start in plan["watched_outside"])])


def keep(job: Job, line: socket.socket) -> int:
    """Fork the trial. Returns its rank in each child, and never returns in the keeper."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    _tell(line)
    os.makedirs(os.path.join(job["folder"], "tmp"), exist_ok=True)
    opens = _enter_view(job, line)
    ranks = {}
    for rank in range(job["ranks"] or 1):
        pid = os.fork()
        if pid == 0:
            line.close()
            opens.close()
            os.setpgid(0, 0)
            _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            return rank
        with contextlib.suppress(OSError):
            os.setpgid(pid, pid)
        ranks[pid] = rank
    try:
        exits = _wait(ranks, line, job["folder"], opens)
    finally:
        _end_tree(list(ranks))
    paths = [os.path.join(job["folder"], f"report-{rank}.jsonl") for rank in ranks.values()]
    reports = [_read_report(path, _MAX_REPORTS // len(paths)) for path in paths]
    opens.collect()
    if job["tidy"]:
        shutil.rmtree(job["folder"], ignore_errors=True)
    opened = sorted(opens.files) if opens.complete else None
    _tell(line, exits=exits, reports=reports, free=_free[0] if _free else None, opened=opened)
    os._exit(0)
