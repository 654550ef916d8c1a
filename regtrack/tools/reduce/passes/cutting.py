"""Edits that remove: statements, loops and branches, layers, arguments and flags."""

import ast
from collections.abc import Iterator, Sequence

from regtrack.tools.reduce.passes.tidying import unused_assignments
from regtrack.tools.scripts.script import Edit, Script
from regtrack.tools.scripts.syntax import (
    Changes,
    Definition,
    Function,
    assign,
    blocks,
    expression,
    last_name,
    own_nodes,
    reads,
    size,
)

FIRST = 1e6  # the gain of an edit that is likely to work, and makes every later trial cheaper
_CHATTER = ("print", "info", "debug", "warning", "warn", "set_printoptions", "basicConfig")


def wholesale(script: Script) -> Iterator[Edit]:
    """Everything of a kind at once."""
    nodes = [*ast.walk(script.tree)]
    notes: Changes = {
        n: None
        for node in nodes
        for key in ("annotation", "returns")
        if (n := getattr(node, key, None)) and not isinstance(node, ast.AnnAssign)
    }
    notes |= {n.msg: None for n in nodes if isinstance(n, ast.Assert) and n.msg}
    notes |= {
        n: assign(n.target, n.value)
        for n in nodes
        if isinstance(n, ast.AnnAssign)
        and n.value
        and not isinstance(script.scope(n), ast.ClassDef)
    }
    yield Edit("annotations", FIRST + 4, notes)
    talk = [
        n
        for n in nodes
        if isinstance(n, ast.Expr) and last_name(getattr(n.value, "func", None)) in _CHATTER
    ]
    yield Edit("chatter", FIRST + 3, dict.fromkeys(talk))
    recorded = set(script.expressions)
    simple = (n for n in nodes if isinstance(n, ast.stmt) and not isinstance(n, Definition))
    parts = {n: [e for e in ast.walk(n) if e in recorded] for n in simple}
    dead = [n for n, inner in parts.items() if inner and not any(e in script.values for e in inner)]
    traced = [
        n
        for n in dead
        if (scope := script.scope(n)) and not any(e in script.values for e in ast.walk(scope))
    ]
    yield Edit("never run", FIRST + 2, dict.fromkeys(dead))
    yield Edit("branches never taken", FIRST + 1, dict.fromkeys(n for n in dead if n not in traced))
    yield Edit("never read", FIRST, {node: None for _, node in unused_assignments(script.tree)})


def together(edits: Sequence[Edit]) -> Iterator[Edit]:
    """The likely edits in one trial, since trials are dearest while the script is long."""
    likely = sorted((edit for edit in edits if edit.gain > FIRST * 0.9), key=lambda e: e.gain)
    if len(likely) > 1:
        yield Edit("together", 2 * FIRST, {n: new for e in likely for n, new in e.changes.items()})


def deletions(script: Script) -> Iterator[Edit]:
    for owner, block in blocks(script.tree):
        # A definition goes by itself when nothing uses it any more.
        items = [
            n
            for n in block
            if not isinstance(n, Definition)
            or (n.name != "forward" and (isinstance(owner, ast.ClassDef) or n.decorator_list))
        ]
        items = [
            n
            for n in items
            if not (isinstance(n, ast.Import | ast.ImportFrom) and "." not in ast.unparse(n))
        ]
        width = len(items)
        while width:
            for start in range(0, len(items), width):
                chunk = [
                    n
                    for n in items[start : start + width]
                    if width == 1 or not isinstance(n, ast.Return)
                ]
                if chunk:
                    last = ast.unparse(chunk[-1]) if len(chunk) > 1 else ""
                    key = script.key("delete", chunk[0], last)
                    yield Edit(
                        key,
                        sum(map(script.saving, chunk)) / len(chunk) ** 0.5,
                        dict.fromkeys(chunk),
                        cascade=True,
                    )
            width //= 2
    for node in ast.walk(script.tree):
        if isinstance(node, ast.Assign | ast.Return | ast.Assert) and isinstance(
            value := getattr(node, "value", getattr(node, "test", None)), ast.Call
        ):
            yield Edit(script.key("only call", node), 1, {node: ast.Expr(value)})
        if isinstance(node, ast.Expr | ast.Assert):  # a check, or a print, of what a call returns
            for inner in (
                n
                for n in script.expressions
                if isinstance(n, ast.Call) and script.statement(n) is node
            ):
                yield Edit(
                    script.key("only", node, ast.unparse(inner)),
                    script.saving(node, inner) - 6,
                    {node: ast.Expr(inner)},
                )


def early_returns(script: Script) -> Iterator[Edit]:
    for function in (node for node in ast.walk(script.tree) if isinstance(node, Function)):
        *body, last = function.body
        for number, node in enumerate(body if isinstance(last, ast.Return) else ()):
            if isinstance(node, ast.Assign) and isinstance(name := node.targets[0], ast.Name):
                rest = function.body[number + 1 :]
                value = ast.Name(name.id, ast.Load())
                parts = len(getattr(getattr(last, "value", None), "elts", ()))
                result = ast.Tuple([value] * parts, ast.Load()) if parts else value
                changes: Changes = {**dict.fromkeys(rest), last: ast.Return(result)}
                yield Edit(
                    script.key("return after", node), sum(map(script.saving, rest)) / 2, changes
                )


def _firsts(loop: ast.For) -> Iterator[list[ast.stmt]]:
    """Ways to bind a loop's variable once."""
    if isinstance(loop.iter, ast.List | ast.Tuple):
        yield from ([assign(loop.target, item)] for item in loop.iter.elts[:6])
    elif last_name(getattr(loop.iter, "func", None)) == "range":
        yield from ([assign(loop.target, ast.Constant(number))] for number in (0, 1))
    else:
        yield [assign(loop.target, expression(f"next(iter({ast.unparse(loop.iter)}))"))]


def unwrapping(script: Script) -> Iterator[Edit]:
    for node in ast.walk(script.tree):
        ways: list[list[ast.stmt]] = []
        if isinstance(node, ast.For):
            ways = [node.body, *([*first, *node.body] for first in _firsts(node))]
        elif isinstance(node, ast.If | ast.While | ast.With | ast.Try):
            ways = [node.body, getattr(node, "orelse", [])]
        for number, body in enumerate(filter(None, ways)):
            assert isinstance(node, ast.stmt)
            gain = size(node) - sum(map(size, body))
            if isinstance(node, ast.For):  # each turn of a loop costs time in every trial
                gain += 200
            yield Edit(script.key("unwrap", node, str(number)), gain + 20, {node: body})
        if isinstance(node, ast.ListComp):
            firsts = (
                [*g.iter.elts[:1]]
                if isinstance(g.iter, ast.List | ast.Tuple)
                else [ast.Constant(0)]
                for g in node.generators
            )
            values = {
                last_name(g.target): first[0]
                for g, first in zip(node.generators, firsts, strict=True)
                if first
            }
            changes: Changes = {
                n: values[n.id]
                for n in ast.walk(node.elt)
                if isinstance(n, ast.Name) and n.id in values
            }
            yield Edit(
                script.key("once", node), 150, changes | {node: ast.List([node.elt], ast.Load())}
            )


def _parts(node: ast.AST, depth: int) -> Iterator[tuple[ast.expr, int]]:
    for child in ast.iter_child_nodes(node):
        nested = isinstance(
            child, ast.keyword | ast.List | ast.Tuple | ast.Starred
        ) or child is getattr(node, "func", None)
        if isinstance(child, ast.expr) and not nested:
            yield child, depth
        if depth < 3 and not isinstance(child, ast.Lambda | ast.comprehension):
            yield from _parts(child, depth + (not nested))


def bypasses(script: Script) -> Iterator[Edit]:
    """Put an operand in the place of an operation, or an input in the place of a layer."""
    for node in script.expressions:
        ours = script.values.get(node, {})
        seen = set()
        for part, depth in _parts(node, 0):
            theirs = script.values.get(part, {})
            text = ast.unparse(part)
            alike = all(ours.get(key) == theirs.get(key) for key in ("kind", "shape", "dtype"))
            near = depth == 0 and (not ours or ours.get("kind") == theirs.get("kind"))
            if (
                text not in seen
                and ((alike and ours) or near)
                and text not in ("torch", "self", "nn", "F")
            ):
                seen.add(text)
                yield Edit(
                    script.key("bypass", node, text),
                    script.saving(node, part) * (1.5 if alike else 0.4),
                    {node: part},
                )


def _is_worth_keeping(item: ast.AST) -> bool:
    """A decorator that a person would write, or a lower backend, which tells the bug's layer."""
    if isinstance(item, ast.keyword):
        return item.arg == "backend" and "eager" in ast.unparse(item.value)
    return last_name(item) in ("staticmethod", "classmethod")


def trimming(script: Script) -> Iterator[Edit]:
    """Keywords, arguments, items, decorators and bases."""
    for node in ast.walk(script.tree):
        fields = ["keywords", "decorator_list", "elts", "bases", "ifs", "items"]
        if isinstance(node, ast.Call):
            fields.append("args")
        for field in fields:
            items = getattr(node, field, [])
            spare = field not in ("args", "items") or len(items) > 1
            for number, item in enumerate(items if spare and len(items) < 9 else ()):
                if _is_worth_keeping(item):
                    continue
                if field != "args" or number == len(items) - 1 or script.kind(item) == "Module":
                    yield Edit(
                        script.key("drop", node, f"{field} {number}"),
                        script.saving(item) / 2,
                        {item: None},
                    )
        if isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                if key:
                    yield Edit(
                        script.key("drop", value), script.saving(value), {key: None, value: None}
                    )


def parameters(script: Script) -> Iterator[Edit]:
    """Drop one that is unused, with its argument in the calls that may be of that function."""
    calls: dict[str, list[ast.Call]] = {}
    for call in (node for node in ast.walk(script.tree) if isinstance(node, ast.Call)):
        calls.setdefault(ast.unparse(call.func), []).append(call)
    foreign = {
        text for text in calls if text.startswith(("torch.", "nn.", "F.")) and "compile" not in text
    }
    for function in (node for node in ast.walk(script.tree) if isinstance(node, Function)):
        owner = script.scope(function)
        used = {name.id for name in reads(function)}
        given = function.args.args[isinstance(owner, ast.ClassDef) :]
        name = getattr(owner, "name", "") if function.name == "__init__" else function.name
        defaults = dict(zip(function.args.args[::-1], function.args.defaults[::-1], strict=False))
        for number, parameter in ((n, p) for n, p in enumerate(given) if p.arg not in used):
            sites = {
                text: [
                    w
                    for c in group
                    for w in (
                        *c.args[number : number + 1],
                        *(k for k in c.keywords if k.arg == parameter.arg),
                    )
                ]
                for text, group in calls.items()
                if text not in foreign
                and all(
                    len(given) - len(defaults) <= len(c.args) + len(c.keywords) <= len(given)
                    for c in group
                )
            }
            own = [
                word
                for text, words in sites.items()
                if text.rpartition(".")[2] == name
                for word in words
            ]
            indirect = [
                words
                for text, words in sites.items()
                if words
                and text.rpartition(".")[2] != name
                and not any(
                    isinstance(n, Definition) and n.name == text for n in own_nodes(script.tree)
                )
            ]
            for count, words in enumerate(
                [
                    own,
                    *([*own, *more] for more in indirect[:6]),
                    [w for each in (own, *indirect) for w in each],
                ]
            ):
                changes: Changes = dict.fromkeys(
                    [parameter, *words, *filter(None, [defaults.get(parameter)])]
                )
                yield Edit(
                    script.key("unpass", parameter, f"{count} {len(words)}"),
                    sum(map(script.saving, words)) / (1 + count) + 2,
                    changes,
                )
