"""The tool's side of a warm parent."""

import os
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path

from regtrack.builds.cache import Cache
from regtrack.builds.runtime import runtime_folder
from regtrack.model.build import Build

_START_SECONDS = 600
_MAX_STARTS = 3  # in a row without serving a trial


def shared_folder(build: Build) -> Path:
    folder = Path(build.folder) / "shared"
    for name in ("isa", "headers"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    return folder


def worker_command(home: Path, build: Build, mode: str, line: socket.socket) -> list[str]:
    launcher = runtime_folder(home) / "launch.py"
    return [build.interpreter, str(launcher), mode, str(line.fileno()), str(shared_folder(build))]


class WarmParent:
    """Started on first use, and replaced when it dies."""

    def __init__(self, home: Path, build: Build, env: dict[str, str]) -> None:
        self._home, self._build, self._env = home, build, env
        self._lock = threading.Lock()
        self._resources = ExitStack()
        self._requests: socket.socket | None = None
        self._starts = 0

    def _start(self, stop: threading.Event) -> socket.socket:
        resources = self._resources
        resources.enter_context(Cache(self._home).hold(Path(self._build.folder)))
        folder = tempfile.mkdtemp(dir=self._home / "work", prefix=f"{os.getpid()}-")
        resources.callback(shutil.rmtree, folder, ignore_errors=True)
        ours, theirs = socket.socketpair()
        resources.enter_context(ours)
        with theirs:
            process = subprocess.Popen(
                worker_command(self._home, self._build, "warm", theirs),
                env=self._env | {"TMPDIR": folder, "TORCHINDUCTOR_CACHE_DIR": folder},
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        resources.callback(process.wait)
        resources.callback(process.kill)
        self._await(ours, stop)
        return ours

    @staticmethod
    def _await(requests: socket.socket, stop: threading.Event) -> None:
        requests.settimeout(0.1)
        for _ in range(_START_SECONDS * 10):
            try:
                if stop.is_set() or not requests.recv(1):
                    break
                return
            except TimeoutError:
                continue
        raise ConnectionError("the warm parent did not answer")

    def fork(self, job: Path, line: socket.socket, output: int, stop: threading.Event) -> None:
        """Start a trial. When no parent can be had, no keeper ever speaks on `line`."""
        with self._lock:
            while self._starts < _MAX_STARTS and not stop.is_set():
                try:
                    if self._requests is None:
                        self._starts += 1
                        self._requests = self._start(stop)
                    socket.send_fds(self._requests, [os.fsencode(job)], [line.fileno(), output])
                except OSError:
                    self._stop()
                    continue
                try:
                    self._await(self._requests, stop)
                    self._starts = 0
                except OSError:
                    self._stop()  # it may have forked first; the trial's own line tells
                return

    def _stop(self) -> None:
        self._requests = None
        self._resources.close()

    def close(self) -> None:
        with self._lock:
            self._stop()
