"""The tool's side of a warm parent."""

import socket
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path

from regtrack.support.files import digest
from regtrack.support.scratch import scratch
from regtrack.tracker.builds.cache import Cache
from regtrack.tracker.execution.local.spawning import declared_variables, start_worker
from regtrack.tracker.model.request import TrialSpec
from regtrack.worker.speedups.warm import WITH_PATTERNS

_START_SECONDS = 600
_MAX_STARTS = 3  # in a row without serving a trial


class WarmParent:
    """Started on first use, and replaced when it dies."""

    def __init__(self, home: Path, spec: TrialSpec, env: dict[str, str]) -> None:
        self._home = home
        self._spec = spec
        self._env = env
        self._lasting = ExitStack()
        self._lasting.enter_context(Cache(home).hold(Path(spec.build.folder)))
        self.folder = self._lasting.enter_context(scratch(home))
        self._lock = threading.Lock()
        self._resources = ExitStack()
        self._requests: socket.socket | None = None
        self._starts = 0

    def _start(self, stop: threading.Event) -> socket.socket:
        resources = self._resources
        ours, theirs = socket.socketpair()
        resources.enter_context(ours)
        with theirs:
            own = self._env | dict.fromkeys(("TMPDIR", "TORCHINDUCTOR_CACHE_DIR"), str(self.folder))
            process = start_worker(
                self._home, self._spec, "warm", self.folder, own, theirs, subprocess.DEVNULL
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

    def fork(
        self, line: socket.socket, output: int, stop: threading.Event, *, patterns: bool
    ) -> None:
        """Start a trial. When no parent can be had, no keeper ever speaks on `line`."""
        with self._lock:
            while self._starts < _MAX_STARTS and not stop.is_set():
                try:
                    if self._requests is None:
                        self._starts += 1
                        self._requests = self._start(stop)
                    word = WITH_PATTERNS if patterns else b"!"
                    socket.send_fds(self._requests, [word], [line.fileno(), output])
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
            self._lasting.close()


class Parents:
    """One for each build and setting. In the sandbox no two scripts share one."""

    def __init__(self, home: Path, most: int) -> None:
        self._home = home
        self._most = most
        self._parents: dict[str, WarmParent] = {}
        self._lock = threading.Lock()

    def get(self, spec: TrialSpec, hidden: dict[str, str]) -> WarmParent:
        env = hidden | declared_variables(spec)
        contained = spec.containment == "sandbox" and (str(spec.request.repro.path), spec.readable)
        key = digest(spec.build.key, spec.device, spec.layer, env, contained, spec.read_only)
        with self._lock:
            parent = self._parents.pop(key, None) or WarmParent(self._home, spec, env)
            for old in [*self._parents][: -self._most]:
                self._parents.pop(old).close()
            self._parents[key] = parent
            return parent

    def close(self) -> None:
        with self._lock:
            while self._parents:
                self._parents.popitem()[1].close()
