"""The `logged` oracle: torch gave up on compiling something, and only said so in its log."""

from __future__ import annotations

import contextlib
import logging
import re
import sys
from typing import Any

from ..hooking import untraced
from ..observe import chain
from .protocol import Setting

_GIVEN_UP = {
    "CompileFailure": r"WON'T CONVERT|Backend compiler (failed|exception)",
    "RecompileLimit": r"hit config\.\w*(recompile|cache_size)_limit",
    "EagerFallback": r"(?i)fall(ing|s)? ?back to eager",
}
_LOGGERS = ("convert_frame", "output_graph", "exc", "symbolic_convert", "eval_frame")


class LoggedOracle:
    """Reports each of torch's warnings, with the error behind it if there is one."""

    def __init__(self, setting: Setting) -> None:
        self._asides = setting.asides

    def start(self) -> None:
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
        error = record.exc_info[1] if record.exc_info else None
        if kind and not error:
            error = sys.exc_info()[1]
        if error and kind != "RecompileLimit":
            links = chain.describe(error)
        else:
            links = [{"type": kind or "Warning", "message": message}]
        self._asides.add("logged", links, grave=bool(kind))

    def finish(self, ending: BaseException | None) -> None:
        """Everything was reported as it was logged."""
