"""Small edits that let reported code run anywhere. All else stays as the author wrote it."""

import ast
import re
from collections.abc import Iterator

from regtrack.catalog.template import DEVICE_VALUE
from regtrack.importing.blocks import parse
from regtrack.importing.choice import USUAL_IMPORTS, undefined

Edit = tuple[tuple[int, int], tuple[int, int], str]  # from and to as (line, byte), and the text


def _span(node: ast.expr | ast.stmt) -> tuple[tuple[int, int], tuple[int, int]]:
    return (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)


def _is_cuda(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and node.value in ("cuda", "cuda:0")


def _cuda_edits(tree: ast.Module, name: str) -> Iterator[Edit]:
    # A comparison with "cuda" asks about a device, and a custom op's list names kinds of them.
    questions = [
        n
        for n in ast.walk(tree)
        if isinstance(n, ast.Compare | ast.JoinedStr)
        or (isinstance(n, ast.keyword) and n.arg == "device_types")
    ]
    kept = {id(inner) for node in questions for inner in ast.walk(node)}
    for node in ast.walk(tree):
        if id(node) in kept:
            continue
        if isinstance(node, ast.Constant) and _is_cuda(node):
            yield *_span(node), name
        elif isinstance(node, ast.Constant) and node.value == "nccl":
            yield *_span(node), f'("nccl" if {name} == "cuda" else "gloo")'
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            line, end = _span(node.func)[1]
            if (
                node.func.attr == "cuda"
                and not node.keywords
                and ast.unparse(node).endswith(("cuda()", "cuda(0)"))
            ):
                yield (line, end - len("cuda")), _span(node)[1], f"to({name})"
        elif isinstance(node, ast.Expr) and re.match(
            r"torch\.cuda\.(synchronize|set_device)\(", ast.unparse(node)
        ):
            start = _span(node)[0]
            yield start, start, f'{name} == "cuda" and '


def _apply(code: str, edits: list[Edit]) -> str:
    data = code.encode()
    starts = [0]
    for line in data.split(b"\n"):
        starts.append(starts[-1] + len(line) + 1)
    for (line_a, a), (line_b, b), text in sorted(edits, reverse=True):
        data = data[: starts[line_a - 1] + a] + text.encode() + data[starts[line_b - 1] + b :]
    return data.decode()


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


def make_device_selectable(code: str) -> tuple[str, bool]:
    """The code, and whether it had CUDA hard-coded."""
    tree = parse(code)
    name = next(
        n
        for n in ("device", "DEVICE", "REPRO_DEVICE", "REPRO_DEVICE_")
        if not re.search(rf"\b{n}\b(?!=[^=]|\()", code) or n.endswith("_")
    )
    edits = list(_cuda_edits(tree, name)) if tree and "REGTRACK_DEVICE" not in code else []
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
        if module not in have | undefined(tree) and re.search(rf"\b{module}\b", code)
    ]
    changed = _insert(_apply(code, edits), line, "\n".join([*late, "", f"{name} = {DEVICE_VALUE}"]))
    return (changed, True) if parse(changed) else (code, True)


def add_imports(code: str) -> tuple[str, list[str]]:
    """The code, and the import lines that it lacked."""
    tree = parse(code) or ast.Module([], [])
    lines = [line for name, line in USUAL_IMPORTS.items() if name in undefined(tree)]
    gap = [] if code.startswith(("import ", "from ", "\n")) else [""]
    return (_insert(code, _preamble_end(tree), "\n".join(lines + gap)) if lines else code), lines


def without_headers(code: str) -> str:
    """Disarm PEP 723 fences and encoding lines, so that our header is the only one."""
    code = re.sub(r"^#\s*///", "# (was ///)", code, flags=re.M)
    return re.sub(r"\A(#!.*\n)?(#.*coding[:=].*\n)?", "", code)
