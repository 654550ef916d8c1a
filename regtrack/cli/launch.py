"""Signals, streams, and the one place where errors become messages and exit codes."""

import gc
import io
import os
import signal
import sys
from typing import NoReturn

from regtrack.support.errors import GitVerdict

_GIT_ABORT = 128
_INTERRUPTED = 130
_BROKEN_PIPE = 141
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_interrupts: list[int] = []


def _interrupt(number: int, frame: object) -> None:
    _interrupts.append(number)
    raise KeyboardInterrupt


def _unraisable(about: "sys.UnraisableHookArgs") -> None:
    """Ctrl-C may land in a finaliser, which cannot raise it."""
    if isinstance(about.exc_value, KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, 0.01)


def _prepare() -> None:
    gc.set_threshold(50_000)  # imports and wheels' listings make many objects and no garbage
    for number in _STOPS:
        if signal.getsignal(number) != signal.SIG_IGN:  # nohup's choice stands
            signal.signal(number, _interrupt)
    signal.signal(signal.SIGALRM, _interrupt)
    sys.unraisablehook = _unraisable
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed, so the next file opened would take its place
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _for_git() -> bool:
    """Also when the flag itself is mistyped."""
    import difflib

    words = sys.argv[1 : [*sys.argv, "--"].index("--")]
    flags = [word.partition("=")[0].lower() for word in words if word.startswith("-")]
    return bool(difflib.get_close_matches("--git-bisect", flags, cutoff=0.75))


def _explain(error: BaseException) -> int:
    if _interrupts:  # whatever it was turned into on its way, and whatever it left half imported
        print("Interrupted.", file=sys.stderr)
        return _INTERRUPTED
    from regtrack.cli.console import complain
    from regtrack.support.errors import RegtrackError, ToolError, from_os

    if isinstance(error, BrokenPipeError):
        return _BROKEN_PIPE
    if isinstance(error, OSError):
        error = from_os(error)
    if isinstance(error, MemoryError):
        error = ToolError("regtrack ran out of memory.", "Free some, or give it a smaller input.")
    if not isinstance(error, RegtrackError):
        if os.environ.get("REGTRACK_DEBUG"):
            raise error
        tip = "This is a fault in regtrack. Please report it; REGTRACK_DEBUG=1 shows where."
        error = ToolError(f"{type(error).__name__}: {error}", tip)
    complain(error)
    return error.exit_code


def _run() -> int:
    try:
        _prepare()
        from regtrack.cli.app import app

        try:
            app(prog_name="regtrack")
        finally:
            sys.stdout.flush()
    except GitVerdict as verdict:
        return int(verdict.args[0])
    except SystemExit as leaving:
        code = _INTERRUPTED if _interrupts and leaving.code else int(leaving.code or 0)
    except BaseException as error:
        for number in _STOPS:
            signal.signal(number, signal.SIG_IGN)
        code = _explain(error)
    return max(code, _GIT_ABORT) if _for_git() else code


def launch() -> NoReturn:
    try:
        code = _run()
        for number in _STOPS:
            signal.signal(number, signal.SIG_DFL)
    except KeyboardInterrupt:
        code = _INTERRUPTED
    except OSError:  # there is nowhere left to say it
        code = _BROKEN_PIPE
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # what could not be written is not tried again
    sys.exit(code)
