"""Small edits that let reported code run anywhere. All else stays as the author wrote it."""

import ast
import re
from collections.abc import Iterator
from itertools import accumulate

from regtrack.tools.importing.blocks import parse, tree_of
from regtrack.tools.importing.choice import USUAL_IMPORTS
from regtrack.tools.scripts.syntax import undefined_names
from regtrack.tracker.catalog.template import DEVICE_VALUE
from regtrack.tracker.model.script import called

Edit = tuple[tuple[int, int], tuple[int, int], str]  # from and to as (line, byte), and the text


def _span(node: ast.expr | ast.stmt) -> tuple[tuple[int, int], tuple[int, int]]:
    return (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)


def _is_cuda(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and node.value in ("cuda", "cuda:0")


def _cuda_call(node: ast.AST) -> str:
    """NAME, for a call of torch.cuda.NAME."""
    owner = getattr(getattr(node, "func", None), "value", None)
    return called(node) if getattr(owner, "attr", "") == "cuda" else ""


def _asks(test: ast.AST) -> list[ast.Call]:
    return [
        n for n in ast.walk(test) if isinstance(n, ast.Call) and _cuda_call(n) == "is_available"
    ]


def _left_alone(tree: ast.Module) -> Iterator[ast.AST]:
    """Mentions of CUDA that ask about a device, name a kind of them, or are text."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare):
            for side in (node.left, *node.comparators):
                yield from (side, *getattr(side, "elts", ()))
        elif isinstance(node, ast.JoinedStr):
            yield from node.values
        elif isinstance(node, ast.keyword) and node.arg == "device_types":
            yield from ast.walk(node)
        elif called(node) in ("register_kernel", "impl", "startswith"):
            yield from getattr(node, "args", ())


def _optional(tree: ast.Module) -> Iterator[ast.AST]:
    """What the author already does only where there is a GPU, and otherwise on the CPU."""
    for node in ast.walk(tree):
        if isinstance(node, ast.If | ast.IfExp) and _asks(node.test) and not _guards(node):
            yield from ast.walk(node)


def _guards(node: ast.AST) -> list[ast.Call]:
    """The questions by which the script refuses to run without a GPU."""
    if isinstance(node, ast.Assert) or called(node).lower().startswith("skip"):
        return _asks(node)
    if isinstance(node, ast.If):
        without, other = (
            (node.body, node.orelse)
            if isinstance(node.test, ast.UnaryOp)
            else (node.orelse, node.body)
        )
        leaves = any(
            isinstance(n, ast.Return | ast.Raise) or "exit" in called(n)
            for s in without
            for n in ast.walk(s)
        )
        idle = all(called(getattr(s, "value", s)) == "print" for s in without)
        works = any(
            re.search("compile|main|run|test|repro", called(n)) for s in other for n in ast.walk(s)
        )
        return _asks(node.test) if leaves or (idle and works) else []
    return []


def _cuda_edits(tree: ast.Module, name: str) -> Iterator[tuple[Edit, bool]]:
    """Each edit, and whether it shows that the report was made on CUDA."""
    kept = {*map(id, _left_alone(tree))}
    optional = {*map(id, _optional(tree))}
    for node in ast.walk(tree):
        sure = id(node) not in optional
        yield from (((*_span(question), "True"), True) for question in _guards(node))
        if id(node) in kept and isinstance(node, ast.Constant):
            continue
        if isinstance(node, ast.Constant) and _is_cuda(node):
            yield (*_span(node), name), sure
        elif isinstance(node, ast.Constant) and node.value == "nccl":
            yield (*_span(node), f'("nccl" if {name} == "cuda" else "gloo")'), sure
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            line, end = _span(node.func)[1]
            first = [getattr(word, "value", None) for word in node.args] in ([], [0])
            if (
                node.func.attr == "cuda"
                and first
                and all(k.arg == "non_blocking" for k in node.keywords)
            ):
                yield ((line, end - len("cuda")), _span(node)[1], f"to({name})"), sure
            elif _cuda_call(node) in ("current_device", "get_device_name") and first:
                yield (*_span(node), name), sure and _cuda_call(node) == "current_device"
        elif isinstance(node, ast.Expr) and _cuda_call(node.value) in ("synchronize", "set_device"):
            start = _span(node)[0]
            yield (start, start, f'{name} == "cuda" and '), False


def _apply(code: str, edits: list[Edit]) -> str:
    data = code.encode()
    parts = []
    position = 0
    starts = [0, *accumulate(len(line) + 1 for line in data.split(b"\n"))]
    for (line_a, a), (line_b, b), text in sorted(set(edits)):
        if starts[line_a - 1] + a >= position:
            parts += [data[position : starts[line_a - 1] + a], text.encode()]
            position = starts[line_b - 1] + b
    return b"".join([*parts, data[position:]]).decode(errors="replace")


def _insert(code: str, line: int, text: str) -> str:
    lines = code.split("\n")
    return "\n".join([*lines[:line], text, *lines[line:]])


def _preamble_end(tree: ast.Module) -> int:
    """The line after the docstring and any __future__ imports."""
    end = 0
    for number, statement in enumerate(tree.body):
        if getattr(statement, "module", "") != "__future__" and (
            number or not ast.get_docstring(tree)
        ):
            break
        end = statement.end_lineno or end
    return end


def after_preamble(code: str, text: str) -> str:
    """The code, with this text as early in it as Python allows."""
    return _insert(code, _preamble_end(tree_of(code)), text)


def make_device_selectable(code: str) -> tuple[str, bool]:
    """The code, and whether it had CUDA hard-coded."""
    tree = parse(code)
    name = next(
        n
        for n in ("device", "DEVICE", "REPRO_DEVICE", "REPRO_DEVICE_")
        if not re.search(rf"\b{n}\b(?!=[^=]|\()", code) or n.endswith("_")
    )
    found = (
        list(_cuda_edits(tree, name))
        if tree and "cuda" in code and "REGTRACK_DEVICE" not in code
        else []
    )
    edits = [edit for edit, _ in found]
    on_cuda = any(sure for _, sure in found)
    if not tree or not edits:
        return code, False
    first_use = min(edits)[0][0]
    imports = [
        s for s in tree.body if isinstance(s, ast.Import | ast.ImportFrom) and s.lineno < first_use
    ]
    line = max([_preamble_end(tree), *(s.end_lineno or 0 for s in imports)])
    have = {
        alias.name.partition(".")[0]
        for s in imports
        if isinstance(s, ast.Import)
        for alias in s.names
        if not alias.asname
    }
    late = [
        f"import {module}"
        for module in ("os", "torch")
        if module not in have | undefined_names(tree) and re.search(rf"\b{module}\b", code)
    ]
    changed = _insert(_apply(code, edits), line, "\n".join([*late, "", f"{name} = {DEVICE_VALUE}"]))
    del tree, imports
    return changed if parse(changed) else code, on_cuda


def add_imports(code: str) -> tuple[str, list[str]]:
    """The code, and the import lines that it lacked."""
    tree = tree_of(code)
    lacking = undefined_names(tree)
    lines = [line for name, line in USUAL_IMPORTS.items() if name in lacking]
    gap = [] if code.startswith(("import ", "from ", "\n")) else [""]
    return (_insert(code, _preamble_end(tree), "\n".join(lines + gap)) if lines else code), lines


def without_headers(code: str) -> str:
    """Disarm PEP 723 fences and encoding lines, so that our header is the only one."""
    code = re.sub(r"^([^\S\n]*)#[^\S\n]*///", r"\1# (was ///)", code, flags=re.M)
    return re.sub(r"\A(#!.*\n)?(#.*coding[:=].*\n)?", "", code)
