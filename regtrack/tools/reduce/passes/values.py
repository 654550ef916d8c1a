"""Edits that put a recorded value in the place of what computed it, and shrink sizes."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from regtrack.tools.reduce.passes.cutting import FIRST
from regtrack.tools.scripts.script import Script, TreeEdit
from regtrack.tools.scripts.syntax import (
    Changes,
    assign,
    expression,
    fresh,
    is_plain,
    last_name,
    nodes_of,
    reads,
)

_MAX_WRITTEN = 80  # characters of a tensor's values


def literal_of(script: Script, node: ast.expr) -> ast.expr | None:
    value = script.values.get(node, {})
    text = value.get("literal")
    if not isinstance(text, str) or value.get("varies") or is_plain(node):
        return None
    is_only_for_effect = text == "None" and isinstance(node, ast.Call)
    if is_only_for_effect or text == ast.unparse(node):
        return None
    try:
        return expression(text)
    except (SyntaxError, ValueError):
        return None


def _is_setting(script: Script, node: ast.expr) -> bool:
    """Attributes of objects, and arithmetic on them. Nothing that is read off a tensor."""
    inner = [*ast.walk(node)]
    if nodes_of(node, ast.Call) or {"Tensor", "Size", "list"} & set(map(script.kind, inner)):
        return False
    return any(isinstance(each, ast.Attribute | ast.Subscript) for each in inner)


def literals(script: Script) -> Iterator[TreeEdit]:
    settings: Changes = {}
    constants: Changes = {}
    by_text: dict[str, Changes] = defaultdict(dict)
    for node in script.expressions:
        if (literal := literal_of(script, node)) is None:
            continue
        by_text[script.key("literal", node)][node] = literal
        if _is_setting(script, node):
            settings[node] = literal
        if isinstance(node, ast.Name) and node.id.isupper():
            constants[node] = literal
    yield TreeEdit("settings", FIRST - 1, settings)
    yield TreeEdit("constants", FIRST - 2, constants)
    for key, changes in by_text.items():
        yield TreeEdit(key, script.saving(next(iter(changes))) + len(changes), changes)


def _rounded(values: Any) -> Any:
    if isinstance(values, list):
        return [_rounded(each) for each in values]
    return round(values, 2) if type(values) is float else values


def tensor_makers(value: dict[str, Any]) -> Iterator[str]:
    """Ways to write a tensor like the recorded one, the most faithful first."""
    shape = tuple(value["shape"])
    dtype = value["dtype"]
    real = "float" in dtype or "complex" in dtype
    options = ""
    if dtype not in ("torch.float32", "torch.int64"):
        options += f", dtype={dtype}"
    if value["device"] != "cpu":
        options += f", device={value['device']!r}"
    if value["requires_grad"]:
        options += ", requires_grad=True"
    sizes = ", ".join(map(str, shape)) or "()"
    room = _MAX_WRITTEN // 3 if real else _MAX_WRITTEN  # random ones serve as well for floats
    if "values" in value and len(written := repr(_rounded(value["values"]))) <= room:
        yield f"torch.tensor({written}{options})"
    if real:
        yield f"torch.{'rand' if value.get('low', -1) >= 0 else 'randn'}({sizes}{options})"
    elif "low" in value and value["low"] != value["high"]:
        yield f"torch.randint({int(value['low'])}, {int(value['high']) + 1}, {shape}{options})"
    else:
        yield f"torch.full({shape}, {value.get('low', 0)}{options})"


def tensors(script: Script) -> Iterator[TreeEdit]:
    """Inside a function the tensor becomes a global, which the compiler takes as an input."""
    for node in script.expressions:
        leaves = [name for name in nodes_of(node, ast.Name) if name.id != "torch"]
        if script.kind(node) != "Tensor" or isinstance(node, ast.Name) or not leaves:
            continue
        statement = script.statement(node)
        top = script.top(node)
        wanted = ""
        freed = 0.0  # the statements before an assignment may have been only for it
        if isinstance(statement, ast.Assign) and statement.value is node:
            wanted = last_name(statement.targets[0])
            freed = sum(map(script.saving, _before(script, statement))) / 3
        wanted = wanted or last_name(getattr(node, "func", node)).strip("_") or "value"
        name = fresh(wanted, script.names)
        try:
            makers = [*map(expression, tensor_makers(script.values[node]))]
        except (SyntaxError, ValueError, TypeError, KeyError):  # a script can report anything
            continue
        for number, maker in enumerate(makers):
            lifted: Changes = {node: ast.Name(name, ast.Load()), top: [assign(name, maker), top]}
            changes: Changes = {node: maker} if script.scope(node) is script.tree else lifted
            gain = (script.saving(node, maker) + freed) / (1 + number)
            yield TreeEdit(script.key("tensor", node, str(number)), gain, changes)


def batches(script: Script) -> Iterator[TreeEdit]:
    """What is unpacked from a data loader becomes tensors like the first that it gave."""
    for node in ast.walk(script.tree):
        if isinstance(node, ast.For):
            target = node.target
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Tuple):
            target = node.targets[0]
        else:
            continue
        stored = {name.id for name in ast.walk(target) if isinstance(name, ast.Name)}
        scope = script.scope(node)
        later = [n for n in reads(scope) if n.id in stored and n.lineno > target.lineno]
        first_uses = {name.id: name for name in sorted(later, key=lambda n: -n.lineno)}
        made = {name: _maker(script, use) for name, use in sorted(first_uses.items())}
        if "Tensor" in map(script.kind, first_uses.values()) and all(made.values()):
            new = [assign(name, value) for name, value in made.items() if value]
            source = node.iter if isinstance(node, ast.For) else node.value
            changes: Changes = {node: [*new, *getattr(node, "body", ())]}
            yield TreeEdit(script.key("batch", node), script.saving(source) + 200, changes)


def _maker(script: Script, node: ast.expr) -> ast.expr | None:
    """Code for a value like the one that was recorded there."""
    value = script.values.get(node, {})
    with suppress(SyntaxError, ValueError, TypeError, KeyError):  # a script can report anything
        is_tensor = value["kind"] == "Tensor"
        return expression(next(tensor_makers(value)) if is_tensor else value["literal"])
    return None


def _before(script: Script, statement: ast.stmt) -> list[ast.stmt]:
    block = getattr(script.parents[statement], "body", [])
    return block[: block.index(statement)] if statement in block else []


def smaller_numbers(script: Script) -> Iterator[TreeEdit]:
    """Sizes must agree with each other, so every use of a number changes together."""
    uses: dict[int, list[ast.AST]] = defaultdict(list)
    for node in ast.walk(script.tree):
        if isinstance(node, ast.Constant) and type(node.value) is int and node.value > 4:
            uses[node.value].append(node)
    for value, nodes in uses.items():
        for new in (n for n in (2, 4, 8, value // 2) if n < value):
            gain = 0.5 / new + (FIRST / 2 if value > 200 else 0)
            yield TreeEdit(f"shrink {value} {new}", gain, dict.fromkeys(nodes, ast.Constant(new)))
