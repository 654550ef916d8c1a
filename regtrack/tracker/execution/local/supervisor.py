"""Watch one running trial: bound its log, time and memory, and see that it ends."""

import os
import selectors
import socket
import struct
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec
import psutil

_HEAD = 64 * 2**10
_TAIL = 192 * 2**10
_TICK = 0.2
_RESCAN = 1.5  # seconds between searches for new processes, which read all of /proc
_KEEPER_GRACE = 10
_MAX_SAID = 64 * 2**20


class BoundedLog:
    """Keeps the start and the end of any amount of output."""

    def __init__(self) -> None:
        self._data = bytearray()
        self._dropped = 0

    def add(self, chunk: bytes) -> None:
        self._data += chunk
        if (excess := len(self._data) - _HEAD - _TAIL) > 0:
            del self._data[_HEAD : _HEAD + excess]
            self._dropped += excess

    def drop(self, text: str) -> None:
        self._data = self._data.replace(os.fsencode(text), b"")

    def text(self) -> str:
        gap = f"\n[regtrack: {self._dropped} bytes left out]\n".encode() if self._dropped else b""
        return (self._data[:_HEAD] + gap + self._data[_HEAD:]).decode(errors="replace")


@dataclass
class Watched:
    """What the tool saw of a trial's processes from outside."""

    exits: list[tuple[int, int]] | None = None  # None when the keeper never said
    stopped: str = ""  # timeout, memory or interrupt
    spoke: bool = False  # there was a keeper
    reports: list[str] = field(default_factory=list)
    free: int | None = None  # the fewest bytes that were left on its disk
    opened: list[str] | None = None  # the user's files; None when they could not all be noted
    refused: str = ""  # why the keeper could not protect the user's files, and so ran nothing
    seconds: float = 0
    log: BoundedLog = field(default_factory=BoundedLog)


class _Message(msgspec.Struct):
    """One line from the keeper, which is the process that starts and reaps a trial."""

    exits: list[tuple[int, int]] | None = None
    reports: list[str] = []
    free: int | None = None
    opened: list[str] | None = None
    refused: str = ""


def ask_who_speaks(line: socket.socket) -> None:
    """The kernel then gives the keeper's process id, as it is outside any sandbox."""
    if sys.platform == "linux":
        line.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)


def _receive(line: socket.socket) -> tuple[bytes, int | None]:
    try:
        chunk, attached, _, _ = line.recvmsg(2**20, socket.CMSG_SPACE(12))
    except OSError:
        return b"", None
    senders = [
        data for _, kind, data in attached if kind == getattr(socket, "SCM_CREDENTIALS", None)
    ]
    return chunk, struct.unpack("iII", senders[0])[0] if senders else None


def _hear(watched: Watched, said: bytearray, chunk: bytes) -> None:
    watched.spoke = True
    if len(said) < _MAX_SAID:
        said += chunk
    if b"\n" in chunk:
        *lines, said[:] = said.split(b"\n")
        for text in lines:
            with suppress(msgspec.MsgspecError, UnicodeError):
                message = msgspec.json.decode(text, type=_Message)
                for name in _Message.__struct_fields__:
                    setattr(watched, name, getattr(message, name))


def _tree(pid: int | None) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return psutil.Process(pid).children(recursive=True) if pid else []
    return []


def _resident(processes: list[psutil.Process], *, exact: bool) -> int:
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            info = process.memory_full_info() if exact else process.memory_info()
            total += getattr(info, "pss", info.rss)
    return total


def _exceeds(processes: list[psutil.Process], cap: int) -> bool:
    # Forked processes share pages, so the cheap sum overstates; the exact one is slow.
    return _resident(processes, exact=False) > cap and _resident(processes, exact=True) > cap


def watch(
    line: socket.socket,
    output: int,
    pid: int | None,
    timeout: float,
    cap: int,
    stop: threading.Event,
) -> Watched:
    """`pid` is the root of the tree, or None to take it from the keeper."""
    watched = Watched()
    said = bytearray()
    seen: set[psutil.Process] = set()
    start = time.monotonic()
    deadline = start + timeout
    next_check = start + _TICK
    next_scan = start
    os.set_blocking(output, False)
    with selectors.DefaultSelector() as selector:
        selector.register(line, selectors.EVENT_READ)
        selector.register(output, selectors.EVENT_READ)
        while watched.exits is None and line in selector.get_map():
            for key, _ in selector.select(_TICK):
                heard = key.fd != output
                chunk, sender = _receive(line) if heard else (os.read(output, 2**16), None)
                if not chunk:
                    selector.unregister(key.fileobj)
                elif heard:
                    pid = pid or sender
                    _hear(watched, said, chunk)
                else:
                    watched.log.add(chunk)
            now = time.monotonic()
            if now < next_check or watched.exits is not None:
                continue
            next_check = now + _TICK
            if now > next_scan or not seen:
                seen = {process for process in seen if process.is_running()} | set(_tree(pid))
                next_scan = now + _RESCAN
            if watched.stopped:
                if now > deadline:
                    break
            elif stop.is_set() or now > deadline or _exceeds(list(seen), cap):
                if stop.is_set():
                    watched.stopped = "interrupt"
                else:
                    watched.stopped = "timeout" if now > deadline else "memory"
                deadline = now + _KEEPER_GRACE
                with suppress(OSError):
                    line.shutdown(socket.SHUT_WR)  # the keeper ends the tree
    watched.seconds = time.monotonic() - start
    if watched.exits is None:  # no keeper is left to do it
        for process in seen | set(_tree(pid)):
            with suppress(psutil.Error):
                process.kill()
    with suppress(BlockingIOError):
        for _ in range(32):
            watched.log.add(os.read(output, 2**16))
    return watched
