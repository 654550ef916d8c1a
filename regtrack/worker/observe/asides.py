"""Errors that do not end the script: those of threads, child processes and exit handlers."""

from __future__ import annotations

import collections
import contextlib
import signal
import sys
import threading
import weakref
from typing import Any, Callable

from ..hooking import unseen, untraced
from ..importing import when_imported
from ..report import Report
from . import chain

_MAX_OF_A_TYPE = 20  # so that a flood of one error cannot crowd out another
_SUBMITTING = ("concurrent.", "_regtrack_worker")
_CRASHES = ("SIGSEGV", "SIGABRT", "SIGFPE", "SIGBUS", "SIGILL")


class Asides:
    """Reports each such error once. The oracles report what they see through it too."""

    def __init__(self, report: Report, is_users: Callable[[str], bool]) -> None:
        self._report = report
        self._is_users = is_users
        self._told: dict[object, set[int]] = collections.defaultdict(set)
        self._unread: dict[int, BaseException] = {}
        self.natural: set[tuple[str, str]] = set()  # of calls that fail in eager too: type, text

    def is_natural(self, links: list[dict[str, Any]]) -> bool:
        return (links[0]["type"], links[0]["message"]) in self.natural

    def add(self, source: str, links: list[dict[str, Any]], *, grave: bool = False) -> None:
        told = self._told[self._report.test, source, links[0]["type"], grave]
        message = hash(links[0]["message"])
        if message not in told and len(told) < _MAX_OF_A_TYPE:
            told.add(message)
            natural = self.is_natural(links)
            aside = {"source": source, "chain": links, "grave": grave, "natural": natural}
            self._report.share(asides=[aside])

    def uncaught(self, source: str, error: BaseException | None) -> None:
        if isinstance(error, Exception):
            self.add(source, chain.describe(error))

    def _child_ended(self, code: object) -> None:
        with contextlib.suppress(ValueError, TypeError):
            if (name := signal.Signals(-code).name) in _CRASHES:  # type: ignore[operator]
                self.add("child", [{"type": name, "message": "a child process crashed"}])

    def _watch_processes(self, module: Any) -> None:
        bootstrap = module.BaseProcess._bootstrap

        def watched(process: Any, *args: Any, **kwargs: Any) -> Any:
            run = process.run

            def run_and_tell() -> None:
                try:
                    run()
                except Exception as error:
                    self.uncaught("child", error)
                    raise

            process.run = run_and_tell
            return bootstrap(process, *args, **kwargs)

        module.BaseProcess._bootstrap = watched

    def _watch_exits(self, owner: Any, name: str) -> None:
        stock = getattr(owner, name)

        def watched(process: Any, *args: Any, **kwargs: Any) -> Any:
            code = stock(process, *args, **kwargs)
            self._child_ended(code)
            return code

        setattr(owner, name, untraced(watched))

    def _watch_futures(self, module: Any) -> None:
        """The error of a future that the script made, and never asked for its result."""
        future = module.Future
        own: weakref.WeakSet[Any] = weakref.WeakSet()
        create = future.__init__
        fail = future.set_exception

        def created(made: Any) -> None:
            create(made)
            frame: Any = sys._getframe(1)
            while frame.f_back and frame.f_globals.get("__name__", "").startswith(_SUBMITTING):
                frame = frame.f_back
            if self._is_users(frame.f_code.co_filename):
                own.add(made)

        def set_exception(made: Any, error: Any) -> None:
            if made in own:
                self._unread[id(made)] = error
            fail(made, error)

        def reading(stock: Any) -> Any:
            def read(made: Any, timeout: Any = None) -> Any:
                try:
                    return stock(made, timeout)
                finally:
                    if made.done():
                        self._unread.pop(id(made), None)

            return unseen(read)

        future.__init__ = untraced(created)
        future.set_exception = set_exception
        future.result = reading(future.result)
        future.exception = reading(future.exception)

    def finish(self) -> None:
        for error in list(self._unread.values()):
            self.uncaught("thread", error)

    def watch(self, *, in_child: bool) -> None:
        """Threads, exit handlers and child processes."""
        in_thread = threading.excepthook
        unraisable = sys.unraisablehook
        uncaught = sys.excepthook

        def on_thread(about: Any) -> None:
            self.uncaught("thread", about.exc_value)
            in_thread(about)

        def on_unraisable(about: Any) -> None:
            if "atexit" in (about.err_msg or ""):
                self.uncaught("exit", about.exc_value)
            unraisable(about)

        def on_uncaught(kind: Any, error: Any, traceback: Any) -> None:
            self.uncaught("child", error)
            uncaught(kind, error, traceback)

        threading.excepthook = on_thread
        sys.unraisablehook = untraced(on_unraisable)
        if in_child:
            sys.excepthook = on_uncaught
        when_imported("multiprocessing.process", self._watch_processes)
        when_imported("multiprocessing.popen_fork", lambda m: self._watch_exits(m.Popen, "poll"))
        when_imported("subprocess", lambda m: self._watch_exits(m.Popen, "wait"))
        when_imported("concurrent.futures._base", self._watch_futures)
