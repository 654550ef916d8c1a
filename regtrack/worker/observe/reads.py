"""Which of the user's files a trial imports or opens, seen through Python's audit events."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import stat
import sys
import threading
from importlib.machinery import SourceFileLoader
from types import CodeType, FrameType
from typing import Any, Callable

from ..hooking import unseen, untraced
from ..protocol import Job
from ..report import Report

TOO_MANY = "too many files to record"
_MAX_FILES = 2000
_MAX_HASHED = 64 * 2**20
_SYSTEM = ("/proc", "/sys", "/etc", "/run", "/usr/lib", "/usr/share", "/usr/bin", "/lib")
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
_UNREVIEWED = re.compile(
    rb"""(?:^|\r)(?:\xef\xbb\xbf)?[ \t]*#.*\breviewed['"]?\W*=\W*false""", re.I | re.M
)


def stamp(path: str) -> str:
    """A hash of a file or of a folder's names. Empty when it is absent."""
    try:
        about = os.stat(path)
        if stat.S_ISDIR(about.st_mode):
            data = ascii(sorted(set(os.listdir(path)) - {"__pycache__"})).encode()
        elif not stat.S_ISREG(about.st_mode) or about.st_size > _MAX_HASHED:
            data = f"{about.st_size} {about.st_mtime_ns}".encode()
        else:
            with open(path, "rb") as file:
                data = file.read(about.st_size)
    except (OSError, ValueError):
        return ""
    return hashlib.sha256(data).hexdigest()[:16]


def is_device(path: str) -> bool:
    """People keep data in /dev/shm, as in any other folder."""
    return _under(path, ("/dev/",)) and not _under(path, ("/dev/shm/",))


def is_unreviewed(path: str) -> bool:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return bool(_UNREVIEWED.search(file.read(2 * 2**20)))
    return False


def _under(path: str, folders: tuple[str, ...]) -> bool:
    return (path + "/").startswith(folders)


def _torch_is_loading() -> bool:
    """While it loads, torch looks for its libraries in every folder on the path."""
    return getattr(getattr(sys.modules.get("torch"), "__spec__", None), "_initializing", False)


def installed_folders(job: Job) -> tuple[str, ...]:
    """Those whose files are not the user's. Each ends in a slash."""
    home = os.path.dirname(job["path"][len(job["prefix"]) :])
    tools = [sys.prefix + "/lib", sys.base_prefix + "/lib", job["folder"], *job["installed"]]
    folders = {form(path) for path in (*_SYSTEM, *tools) for form in (str, os.path.realpath)}
    # A script may lie anywhere, also inside one of these.
    return tuple(folder + "/" for folder in folders if not _under(home, (folder + "/",)))


class Reads:
    """Notes the trial's inputs. The keeper adds those that only native code opened."""

    def __init__(self, job: Job, report: Report) -> None:
        self._job = job
        self._report = report
        self._home = os.path.dirname(self._original(job["path"]))
        self._theirs = installed_folders(job)
        self._seen = {self._original(job["path"]), *filter(None, job["fixes"].values())}
        self._busy = threading.local()
        # Told of each variable that is set, with the frame that did, and of the user's modules.
        self.on_variable: Callable[[str, FrameType], None] = lambda name, frame: None
        self.on_code: Callable[[CodeType], None] = lambda code: None

    def _original(self, path: str) -> str:
        """The user's file that a path in the trial's view stands for; others as they are."""
        prefix = self._job["prefix"]
        return path[len(prefix) :] if path.startswith(prefix + "/") else path

    def is_users(self, path: str) -> bool:
        path = self._original(path)
        return os.path.isabs(path) and not (_under(path, self._theirs) or is_device(path))

    def _name(self, path: str) -> str:
        return os.path.relpath(path, self._home) if _under(path, (self._home + "/",)) else path

    def note(self, seen_as: str) -> None:
        """Record a file as it is now, unless the trial made it."""
        seen_as = os.path.abspath(seen_as)
        path = self._original(seen_as)
        if path in self._seen or not self.is_users(path) or "/__pycache__/" in path:
            return
        self._seen.add(path)
        if len(self._seen) > _MAX_FILES:
            return self._report.share(inputs={"*": TOO_MANY})
        code = path.lower().endswith(".py")
        if code and self._job["watch"] and is_unreviewed(seen_as):
            self._report.share(unreviewed=path)
            os.kill(os.getpid(), 9)
        if not os.path.exists(path):
            if _under(path, (self._home + "/",)) and not _torch_is_loading():
                self._report.share(inputs={self._name(path): ""})
        elif code or os.path.isdir(path) or os.stat(path).st_ctime <= self._job["started"]:
            self._report.share(inputs={self._name(path): stamp(path)})

    def _write(self, path: str, *, afresh: bool = True) -> None:
        """What a trial writes afresh is no input. Nor is what it may change for good."""
        path = os.path.abspath(path)
        original = self._original(path)
        lasts = _under(original, tuple(folder + "/" for folder in self._job["granted"]))
        if self.is_users(path) and (lasts or (afresh and original not in self._seen)):
            self._seen.add(original)
            self._report.share(written=[self._name(original)])

    def _opened(self, path: Any, mode: Any, flags: int) -> None:
        if not isinstance(path, int) and (path := os.fsdecode(path)) != self._report.path:
            if flags & _WRITING:
                self._write(path, afresh=flags & os.O_ACCMODE == os.O_WRONLY)
            elif not os.path.isdir(path):
                self.note(path)

    def _listed(self, path: Any) -> None:
        # The importer lists every folder on the path; torch lists its own.
        caller = sys._getframe(4).f_code.co_filename
        if not isinstance(path, int) and "importlib" not in caller:
            self.note(os.fsdecode(path or "."))

    def _started(self, program: Any, words: Any, cwd: Any, env: Any) -> None:
        if not isinstance(words, (list, tuple)):
            words = [words]
        for word in words:
            for part in os.fsdecode(word).split()[:200]:
                if (os.path.isfile(part) and not os.access(part, os.X_OK)) or part.endswith(".sh"):
                    self.note(part)

    def _renamed(self, old: Any, new: Any, *rest: Any) -> None:
        self.note(os.fsdecode(old))
        self._write(os.fsdecode(new))

    def _always_from_source(self) -> None:
        """A user's module never comes from bytecode, which may be stale and hides the file."""
        stock = SourceFileLoader.get_code

        def get_code(loader: Any, name: str) -> Any:
            if not self.is_users(loader.path):
                return stock(loader, name)
            code = loader.source_to_code(loader.get_data(loader.path), loader.path)
            self.on_code(code)
            return code

        SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]

    @untraced
    def _handle(self, method: Callable[..., None], arguments: tuple[Any, ...]) -> None:
        if getattr(self._busy, "on", False):  # noting a file opens it
            return
        self._busy.on = True
        try:
            method(*arguments)
        except (OSError, ValueError, TypeError):
            pass
        finally:
            self._busy.on = False

    def install(self) -> None:
        self._always_from_source()
        methods: dict[str, Callable[..., None]] = {
            "open": self._opened,
            "ctypes.dlopen": lambda name: self.note(name) if "/" in str(name) else None,
            "os.listdir": self._listed,
            "os.scandir": self._listed,
            "subprocess.Popen": self._started,
            "os.system": lambda command: self._started(None, command, None, None),
            "os.rename": self._renamed,
            "os.putenv": lambda name, value: self.on_variable(os.fsdecode(name), sys._getframe()),
            "os.unsetenv": lambda name: self.on_variable(os.fsdecode(name), sys._getframe()),
        }

        @unseen
        def on_event(name: str, arguments: tuple[Any, ...]) -> None:
            if name in methods:
                self._handle(methods[name], arguments)

        sys.addaudithook(on_event)
