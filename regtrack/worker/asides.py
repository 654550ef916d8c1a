"""Errors that do not end the script: elsewhere in the trial, caught by it, or only logged."""

from __future__ import annotations

import contextlib
import logging
import re
import signal
import sys
import threading
from typing import Any, Iterable

from . import chain
from .hooks import untraced, when_imported
from .report import Report

_MAX = 40
_COMPILER = r"/torch/(_dynamo|_inductor|_functorch|_export|export|fx)/|torchinductor|/inductor/"
_CRASHES = ("SIGSEGV", "SIGABRT", "SIGFPE", "SIGBUS", "SIGILL")
_GIVEN_UP = {
    "CompileFailure": r"WON'T CONVERT|Backend compiler (failed|exception)",
    "RecompileLimit": r"hit config\.\w*(recompile|cache_size)_limit",
    "EagerFallback": r"(?i)fall(ing|s)? ?back to eager",
}
_LOGGERS = ("convert_frame", "output_graph", "exc", "symbolic_convert", "eval_frame")


class Asides:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._told: set[object] = set()
        self._unread: dict[int, BaseException] = {}
        self.natural: list[BaseException] = []  # raised by calls that fail in eager too

    def add(self, source: str, links: list[dict[str, Any]], grave: bool) -> None:
        key = (source, links[0]["type"], hash(links[0]["message"]))
        if key not in self._told and len(self._told) < _MAX * (1 + grave):
            self._told.add(key)
            self._report.share(asides=[{"source": source, "chain": links, "grave": grave}])

    def uncaught(self, source: str, error: BaseException | None) -> None:
        if isinstance(error, Exception):
            grave = isinstance(error, AssertionError) or chain.passes_through(error, "/torch/")
            self.add(source, chain.describe(error), grave)

    def caught(self, errors: Iterable[BaseException], ending: BaseException | None) -> None:
        """Where eager raised too, an error is only the right answer to bad input."""
        natural = {(type(error), str(error)) for error in self.natural}
        left = [
            error
            for error in errors
            if isinstance(error, Exception)
            and error is not ending
            and (type(error), str(error)) not in natural
        ]
        for error in left:
            grave = isinstance(error, AssertionError) or chain.passes_through(error, _COMPILER)
            self.add("caught", chain.describe(error), grave)

    def _child_ended(self, code: object) -> None:
        with contextlib.suppress(ValueError, TypeError):
            if (name := signal.Signals(-code).name) in _CRASHES:  # type: ignore[operator]
                self.add("child", [{"type": name, "message": "a child process crashed"}], False)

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
        future = module.Future
        fail, result = future.set_exception, future.result

        def set_exception(own: Any, error: Any) -> None:
            self._unread[id(own)] = error
            fail(own, error)

        def read(own: Any, timeout: Any = None) -> Any:
            try:
                return result(own, timeout)
            finally:
                self._unread.pop(id(own), None)

        future.set_exception, future.result = set_exception, read

    def finish(self) -> None:
        for error in list(self._unread.values()):
            self.uncaught("thread", error)

    def watch_elsewhere(self, source: str) -> None:
        """Threads, exit handlers and child processes."""
        in_thread, unraisable, uncaught = threading.excepthook, sys.unraisablehook, sys.excepthook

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

        threading.excepthook, sys.unraisablehook = on_thread, untraced(on_unraisable)
        if source == "child":
            sys.excepthook = on_uncaught
        when_imported("multiprocessing.process", self._watch_processes)
        when_imported("multiprocessing.popen_fork", lambda m: self._watch_exits(m.Popen, "poll"))
        when_imported("subprocess", lambda m: self._watch_exits(m.Popen, "wait"))
        if re.search(r"Executor\b", source):
            when_imported("concurrent.futures._base", self._watch_futures)

    def watch_logs(self) -> None:
        make = logging.getLogRecordFactory()

        @untraced
        def record(*args: Any, **kwargs: Any) -> logging.LogRecord:
            made = make(*args, **kwargs)
            if made.levelno >= logging.WARNING and str(made.name).startswith("torch"):
                with contextlib.suppress(Exception):
                    self._logged(made)
            return made

        logging.setLogRecordFactory(record)
        for name in _LOGGERS:  # a script that silences them has still fallen back
            logger: Any = logging.getLogger(f"torch._dynamo.{name}")
            logger.isEnabledFor = lambda level, stock=logger.isEnabledFor: (
                level >= logging.WARNING or stock(level)
            )

    def _logged(self, record: logging.LogRecord) -> None:
        message = record.getMessage()[:20_000]
        kind = next((kind for kind, words in _GIVEN_UP.items() if re.search(words, message)), "")
        error = record.exc_info[1] if record.exc_info else sys.exc_info()[1] if kind else None
        if kind == "RecompileLimit" or not error:
            return self.add("logged", [{"type": kind or "Warning", "message": message}], bool(kind))
        self.add("logged", chain.describe(error), bool(kind))
