"""What can be told of a script by reading it."""

import ast
import hashlib
import re
import warnings
from collections.abc import Iterator

from regtrack.support.errors import ToolError
from regtrack.support.syntax import parse_module

_TREE_BYTES = 1000  # at most, for each character of code
_NO_MEANING = ("ctx", "kind", "type_comment", "type_ignores")
_FAILS = re.compile(r"assert|^(_?exit|fail|raises|gradcheck|opcheck|check_\w+)$")


def parse(code: str) -> ast.Module | None:
    """None when it is not Python, which a lack of memory must never be taken for."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return parse_module(code)
    except (SyntaxError, ValueError, RecursionError):
        return None
    except MemoryError:
        # The parser also raises this for text that nests too deeply, such as a ruler of hyphens.
        try:
            bytes(len(code) * _TREE_BYTES)
        except MemoryError:
            cause = f"There is not enough memory to read {len(code):,} characters of code."
            raise ToolError(cause, "Free some memory, or cut the text down.") from None
        return None


def tree_of(code: str) -> ast.Module:
    """An empty module when it is not Python."""
    return parse(code) or ast.Module([], [])


def fingerprint(code: str) -> str:
    """The same for two texts that differ only in comments and spacing, on any Python."""
    hasher = hashlib.sha256()
    tree = parse(code)
    pending: list[object] = [tree]
    if tree is None:  # perhaps syntax that only the build's Python knows
        lines = (line.rstrip() for line in code.split("\n"))
        pending = [line for line in lines if line and not line.lstrip().startswith("#")]
    while pending:
        item = pending.pop()
        if isinstance(item, ast.AST):
            fields = [
                (name, value)
                for name, value in ast.iter_fields(item)
                if name not in _NO_MEANING and value is not None and value != []
            ]
            pending += [value for _, value in fields]
            item = type(item).__name__, *(name for name, _ in fields)
        elif isinstance(item, list):
            pending += item
            item = "list", len(item)
        hasher.update((hex(item) if type(item) is int else ascii(item)).encode() + b"\0")
    return hasher.hexdigest()


def imported(tree: ast.AST) -> set[str]:
    """The top-level names of the modules."""
    names: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.add(node.module)
    return {name.partition(".")[0] for name in names}


def strings(tree: ast.AST) -> set[str]:
    nodes = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return {value for value in nodes if isinstance(value, str)}


def called(node: ast.AST | None) -> str:
    """The last part of the name that a call calls, or an empty string."""
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "attr", "") or getattr(function, "id", "")


def can_fail(tree: ast.AST) -> bool:
    """Whether it has any check of its own."""
    nodes = [*ast.walk(tree)]
    # Its own functions are judged by what they do, whatever they are called.
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    own |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return any(
        isinstance(node, ast.Assert | ast.Raise)
        or (_FAILS.search(called(node)) and called(node) not in own)
        for node in nodes
    )


def _swallowing(node: ast.Try) -> Iterator[ast.ExceptHandler]:
    expects = any(map(can_fail, node.orelse)) or isinstance(node.body[-1], ast.Raise)
    if expects:
        return
    for handler in node.handlers:
        kinds = {n.id for n in ast.walk(handler.type or ast.Pass()) if isinstance(n, ast.Name)}
        optional = kinds and kinds <= {"ImportError", "ModuleNotFoundError", "KeyboardInterrupt"}
        if not optional and not can_fail(handler):
            yield handler


def swallows(tree: ast.AST) -> bool:
    """Whether it catches an error and goes on."""
    return any(
        called(node) == "suppress" or (isinstance(node, ast.Try) and any(_swallowing(node)))
        for node in ast.walk(tree)
    )


def may_use_inductor(source: str) -> bool:
    compiles, without = (
        len(re.findall(pattern, source))
        for pattern in (r"\bcompile\b", r"""backend=["']\w*eager""")
    )
    return compiles != without or "inductor" in source
