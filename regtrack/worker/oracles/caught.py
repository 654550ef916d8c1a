"""The `caught` oracle: an error that the script catches, and then goes on as if all were well.

It follows the script's own frames with Python's trace function, so the script's code is unchanged.
That makes all Python code about three times slower. So it is switched off while torch imports or
compiles, unless torch might then call a function of the script's that swallows errors.
"""

from __future__ import annotations

import ast
import collections
import linecache
import sys
from typing import Any, Callable, NamedTuple, Sequence

from .. import torch_hooks
from ..hooking import unseen, untraced, wrap
from ..importing import around_awaited_imports
from ..observe import chain, tracing
from .callbacks import callback_lines
from .protocol import Setting

_LEAVES = ("exit", "_exit", "quit")
_MAX_ERRORS = 500


class _Swallowing(NamedTuple):
    """The lines of one file at which an error is swallowed."""

    handlers: set[int]  # within `except` blocks that do not expect the error
    suppressed: set[int]  # within `with suppress(...)`
    callbacks: set[int]  # the lines of all functions that torch might call


def _called(node: ast.AST) -> str:
    function = getattr(node, "func", None)
    return getattr(function, "attr", "") or getattr(function, "id", "")


def _lines(statements: Sequence[ast.stmt]) -> range:
    return range(statements[0].lineno, (statements[-1].end_lineno or 0) + 1)


def _fails(statements: Sequence[ast.stmt]) -> bool:
    """Whether the last of them fails for certain."""
    if not statements:
        return False
    last = statements[-1]
    value = getattr(last, "value", last)
    if isinstance(last, ast.Assert):
        return isinstance(last.test, ast.Constant) and not last.test.value
    if _called(value) in _LEAVES:
        return any(getattr(word, "value", 1) for word in getattr(value, "args", ()))
    return isinstance(last, ast.Raise) or _called(value) == "fail"


def _expects(node: ast.Try, handler: ast.ExceptHandler, asserted: set[str]) -> bool:
    """Whether the script would object if no error came."""
    flags = {
        target.id
        for statement in handler.body
        if isinstance(statement, ast.Assign) and getattr(statement.value, "value", None) is True
        for target in statement.targets
        if isinstance(target, ast.Name)
    }
    return (
        (len(node.body) > 1 and _fails(node.body)) or _fails(node.orelse) or bool(flags & asserted)
    )


def _swallowing(file: str, *, is_main: bool) -> _Swallowing | None:
    """None if the file swallows no error."""
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError, RecursionError):
        return None
    found = _Swallowing(set(), set(), callback_lines(tree, is_main=is_main))
    nodes = list(ast.walk(tree))
    checks = [node for node in nodes if isinstance(node, ast.Assert) or "assert" in _called(node)]
    asserted = {
        name.id for check in checks for name in ast.walk(check) if isinstance(name, ast.Name)
    }
    for node in nodes:
        if isinstance(node, ast.Try):
            for handler in node.handlers:
                if not _expects(node, handler, asserted):
                    found.handlers.update(_lines(handler.body))
        if isinstance(node, ast.With):
            called = [_called(item.context_expr) for item in node.items]
            if "suppress" in called:
                found.suppressed.update(_lines(node.body))
    return found if found.handlers or found.suppressed else None


class CaughtOracle:
    """Reports each error that reaches one of the script's own handlers."""

    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self._files: dict[str, _Swallowing | None] = {}
        self._caught: collections.deque[BaseException] = collections.deque(maxlen=_MAX_ERRORS)
        self._may_pause = True

    def _read(self, file: str) -> None:
        is_main = file == self._setting.job["path"]
        found = _swallowing(file, is_main=is_main) if self._setting.is_users(file) else None
        self._files[file] = found
        if found and found.callbacks & (found.handlers | found.suppressed):
            self._may_pause = False

    def _note(self, error: BaseException | None) -> None:
        if isinstance(error, Exception) and not (self._caught and self._caught[-1] is error):
            self._caught.append(error)

    def start(self) -> None:
        files = self._files
        read = untraced(self._read)
        note = untraced(self._note)

        @unseen
        def follow(frame: Any, event: str, argument: Any) -> Any:
            lines: Any = files[frame.f_code.co_filename]
            if event == "exception":
                frame.f_trace_lines = True  # until now, no line could be in a handler
                if frame.f_lineno in lines.suppressed:
                    note(argument[1])
            elif event == "line" and frame.f_lineno in lines.handlers:
                note(sys.exc_info()[1])
            return follow

        def on_call(frame: Any, event: str, argument: Any) -> Any:
            file = frame.f_code.co_filename
            if file not in files:
                read(file)
            if files[file] is None:
                return None
            frame.f_trace_lines = False
            return follow

        @unseen
        def pausing(work: Callable[[], Any]) -> Any:
            if not self._may_pause or sys.gettrace() is not on_call:  # another instrument needs it
                return work()
            sys.settrace(None)
            try:
                return work()
            finally:
                sys.settrace(on_call)

        tracing.add(on_call)
        if self._setting.job["speedups"]:
            around_awaited_imports(pausing)
            for hook in torch_hooks.UNTRACED_WORK:
                wrap(hook, lambda call: pausing(call.proceed))

    def finish(self, ending: BaseException | None) -> None:
        for error in self._caught:
            if error is not ending:
                self._setting.asides.add("caught", chain.describe(error))
