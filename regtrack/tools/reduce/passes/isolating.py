"""Edits that compile one function alone, on inputs like the recorded ones.

A trial of a whole model under Inductor can take a minute, which leaves time for few deletions.
These candidates are small from the start, so a miss is cheap and a hit removes nearly everything.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from regtrack.tools.reduce.passes.cutting import FIRST
from regtrack.tools.reduce.passes.tidying import registers
from regtrack.tools.reduce.passes.values import literal_of, tensor_makers
from regtrack.tools.scripts.script import Script, TreeEdit
from regtrack.tools.scripts.syntax import (
    Changes,
    Definition,
    assign,
    bound,
    bound_by,
    expression,
    fresh,
    last_name,
    nodes_of,
    reads,
    rewritten,
    size,
    snake_case,
    statements,
)
from regtrack.tracker.model.script import called

_Import = ast.Import | ast.ImportFrom
_MOST_KEPT = 0.4  # of the script; above that, deleting does as well
_LONGEST = 25  # statements


def _needed(script: Script, new: list[ast.stmt], *, is_library: bool) -> list[ast.stmt]:
    """The imports, definitions and globals of the script that these statements lead to."""
    simple = [n for n in script.tree.body if isinstance(n, _Import | Definition | ast.Assign)]
    kept = []
    if not is_library:  # what a library does on import is for its other parts
        kept = [node for node in simple if isinstance(node, _Import) or registers(node)]
    own = bound(ast.Module(new, []))
    while True:
        wanted = {name.id for name in reads(ast.Module([*kept, *new], []))} - own
        if not (more := [n for n in simple if n not in kept and bound_by(n) & wanted]):
            return [node for node in simple if node in kept]
        kept += more


def _sets_something(node: ast.stmt) -> bool:
    if isinstance(node, ast.Assign):
        return isinstance(node.targets[0], ast.Attribute)
    return isinstance(node, ast.Expr) and called(node.value).startswith("set_")


def settings_of(script: Script) -> list[ast.stmt]:
    """Statements, wherever they stand, that only configure an imported package."""
    imported = {name for n in script.tree.body if isinstance(n, _Import) for name in bound_by(n)}
    setting = filter(_sets_something, nodes_of(script.tree, ast.stmt))
    return [node for node in setting if {name.id for name in reads(node)} <= imported]


def _options(script: Script, call: ast.Call, only: tuple[str, ...] = ()) -> str:
    """A call's keywords, as far as their values are known."""
    text = ""
    for keyword in call.keywords:
        value = literal_of(script, keyword.value)
        if value is None and not any(reads(keyword)):
            value = keyword.value
        if value and keyword.arg and (keyword.arg in only or not only):
            text += f", {keyword.arg}={ast.unparse(value)}"
    return text


def compile_options(script: Script) -> str:
    """The keywords of its first call of torch.compile, each after a comma."""
    for call in nodes_of(script.tree, ast.Call):
        if ast.unparse(call.func) == "torch.compile":
            return _options(script, call)
    return ""


@dataclass
class _Outside:
    """What a function takes from its callers and its object, as values that stand for it."""

    script: Script
    taken: set[str]
    changes: Changes = field(default_factory=dict)
    inputs: dict[str, ast.expr] = field(default_factory=dict)
    layers: dict[str, ast.expr] = field(default_factory=dict)
    _names: dict[str, str] = field(default_factory=dict)  # by the text of what they stand for

    def _stand_in(self, node: ast.expr) -> ast.expr | None:
        value = self.script.values.get(node) or self.script.captured.get(node, {})
        text = ast.unparse(node)
        literal = literal_of(self.script, node)
        if isinstance(node, ast.Name) and value.get("literal"):
            literal = expression(value["literal"])
        if literal and not isinstance(node, ast.Name):
            return literal
        if value.get("kind") == "Tensor":
            kept = self.inputs
            made = expression(next(tensor_makers(value)))
        elif value.get("layer"):
            kept = self.layers
            made = expression(value["layer"])
        elif literal:
            kept = self.inputs
            made = literal
        else:
            return None
        if text not in self._names:
            wanted = last_name(getattr(node, "func", node)) or "value"
            self._names[text] = text if isinstance(node, ast.Name) else fresh(wanted, self.taken)
            self.taken.add(self._names[text])
            kept[self._names[text]] = made
        return ast.Name(self._names[text], ast.Load())

    def replace(self, name: ast.Name) -> bool:
        """The name, or the shortest chain of attributes, items and calls on it that has a value."""
        if name.id in self._names or any(up in self.changes for up in self.script.around(name)):
            return True
        node: ast.expr = name
        while (new := self._stand_in(node)) is None:
            parent = self.script.parents[node]
            if not isinstance(parent, ast.Attribute | ast.Subscript | ast.Call):
                return False
            if node is not (parent.func if isinstance(parent, ast.Call) else parent.value):
                return False
            node = parent
        if node is not name:
            self.changes[node] = new
        return True


def _driver(
    script: Script, caller: Script, name: str, arguments: str, results: list[ast.AST]
) -> str:
    """Compile and use it as the caller does."""
    calls = nodes_of(caller.tree, ast.Call)
    run = f"torch.compile({name}{compile_options(caller)})({arguments})"
    are_tensors = all(script.kind(result) == "Tensor" for result in results)
    is_tracked = are_tensors and any(script.values[each].get("requires_grad") for each in results)
    if is_tracked and "backward" in map(called, calls):
        total = f"{run}.sum()" if len(results) == 1 else f"sum(each.sum() for each in {run})"
        return f"{total}.backward()"
    if check := next((c for c in calls if called(c) == "assert_close"), None):
        tolerances = _options(caller, check, ("rtol", "atol", "equal_nan"))
        return f"torch.testing.assert_close({run}, {name}({arguments}){tolerances})"
    return run


def _outside_of(
    script: Script, function: ast.FunctionDef, part: slice, dropped: Sequence[ast.AST] = ()
) -> _Outside | None:
    """For these statements, less the dropped. None if one needs what cannot be made."""
    scopes = (s for s in script.around(function) if isinstance(s, ast.FunctionDef))
    foreign = {name for scope in scopes for name in bound(scope)} - bound(function)
    foreign |= {n.arg for n in ast.walk(function.args) if isinstance(n, ast.arg)}
    foreign |= bound(ast.Module(function.body[: part.start], []))
    outside = _Outside(
        script, bound(function) | bound(script.tree) | foreign, dict.fromkeys(dropped)
    )
    uses = sorted(
        reads(ast.Module(function.body[part], [])), key=lambda n: (n.lineno, n.col_offset)
    )
    return outside if all(outside.replace(n) for n in uses if n.id in foreign) else None


def _parts(script: Script, function: ast.FunctionDef) -> Iterator[tuple[slice, _Outside]]:
    """The longest runs of its statements that can stand alone; mostly that is all of them."""
    start = 0
    end = len(function.body)
    while start < end:
        for stop in range(min(end, start + _LONGEST), start, -1):
            if outside := _outside_of(script, function, slice(start, stop)):
                yield slice(start, stop), outside
                start = stop
                break
        else:
            start += 1


def _alone(
    script: Script,
    function: ast.FunctionDef,
    part: slice,
    outside: _Outside,
    caller: Script,
) -> ast.Module:
    """`caller` is the script that compiles it: the same one, unless `script` is a library's."""
    settings = settings_of(caller)
    body = ast.Module(function.body[part], [])
    returned = getattr(body.body[-1], "value", body)
    results: list[ast.AST] = getattr(returned, "elts", [returned])
    if later := function.body[part.stop :]:
        made = [n for n in reads(ast.Module(later, [])) if n.id in bound(body)]
        results = [*{n.id: n for n in made if script.kind(n) == "Tensor"}.values()]
        body.body += statements(f"return {', '.join(map(ast.unparse, results))}")
    tracked = any(script.values.get(n, {}).get("requires_grad") for n in ast.walk(body))
    owner = snake_case(getattr(script.scope(function), "name", ""))
    wanted = owner if owner and function.name == "forward" else function.name
    name = fresh(wanted, outside.taken - {function.name})
    arguments = ", ".join(outside.inputs)
    (alone,) = statements(f"def {name}({arguments}): pass")
    vars(alone)["body"] = rewritten(body, outside.changes).body
    if outside.layers and not tracked:
        settings = [*settings, *statements("torch.set_grad_enabled(False)")]
    new = [
        *settings,
        *(assign(key, value) for key, value in outside.layers.items()),
        alone,
        *(assign(key, value) for key, value in outside.inputs.items()),
        *statements(_driver(script, caller, name, arguments, results)),
    ]
    return ast.Module([*_needed(script, new, is_library=script is not caller), *new], [])


def _computes(script: Script, nodes: list[ast.stmt], outside: _Outside) -> bool:
    """Whether an operation on tensors is left in them."""
    return any(
        script.kind(n) == "Tensor"
        and isinstance(n, ast.Call | ast.BinOp | ast.Subscript)
        and not any(each in outside.changes for each in (n, *script.around(n)))
        for node in nodes
        for n in ast.walk(node)
    )


def functions_alone(script: Script) -> Iterator[TreeEdit]:
    if "torch.compile" not in script.source:
        return
    for function in ast.walk(script.tree):
        if not isinstance(function, ast.FunctionDef) or function.name == "__init__":
            continue
        if re.search(r"torch\.compile\b|\byield\b", ast.unparse(ast.Module(function.body, []))):
            continue
        # A script can report anything as a value.
        with suppress(SyntaxError, ValueError, TypeError, KeyError):
            for part, outside in _parts(script, function):
                nodes = function.body[part]
                if not _computes(script, nodes, outside):
                    continue
                alone = _alone(script, function, part, outside, script)
                if size(alone) < script.size * _MOST_KEPT:
                    gain = 3 * FIRST + sum(map(size, nodes))
                    yield TreeEdit(script.key("alone", nodes[0]), gain, {script.tree: alone})


def up_to_line(library: Script, line: int, caller: Script) -> Iterator[TreeEdit]:
    """The library's function in which tracing stopped, alone and as far as it was traced.

    The longest part comes first. A shorter one begins later, with more recorded values.
    """
    functions = [
        node
        for node in ast.walk(library.tree)
        if isinstance(node, ast.FunctionDef) and node.lineno <= line <= (node.end_lineno or 0)
    ]
    for function in functions[-1:]:
        untraced = [n for n in ast.walk(function) if isinstance(n, ast.stmt) and n.lineno > line]
        end = sum(statement.lineno <= line for statement in function.body)
        for start in range(end):
            with suppress(SyntaxError, ValueError, TypeError, KeyError):
                if outside := _outside_of(library, function, slice(start, end), untraced):
                    alone = _alone(library, function, slice(start, end), outside, caller)
                    if "torch" not in bound(alone):
                        alone.body[:0] = statements("import torch")
                    yield TreeEdit(f"up to {line} from {start}", FIRST, {library.tree: alone})
