"""Edits that remove: statements, loops and branches, layers, arguments and flags."""

import ast
from collections.abc import Iterator, Sequence
from itertools import chain

from regtrack.tools.reduce.passes.tidying import unused_assignments
from regtrack.tools.scripts.script import Script, TreeEdit
from regtrack.tools.scripts.syntax import (
    Changes,
    Definition,
    assign,
    blocks,
    expression,
    functions_of,
    last_name,
    nodes_of,
    own_nodes,
    reads,
    size,
)
from regtrack.tracker.model.script import called

FIRST = 1e6  # the gain of an edit that is likely to work, and makes every later trial cheaper
_MOST_ITEMS = 8  # of a list whose members are dropped one by one
_CHATTER = ("print", "info", "debug", "warning", "warn", "set_printoptions", "basicConfig")


def _annotations(script: Script) -> Changes:
    """With the messages of assertions. A class keeps those of its fields."""
    changes: Changes = {}
    for node in ast.walk(script.tree):
        if isinstance(node, ast.AnnAssign):
            if node.value and not isinstance(script.scope(node), ast.ClassDef):
                changes[node] = assign(node.target, node.value)
            continue
        for field in ("annotation", "returns", "msg"):
            if note := getattr(node, field, None):
                changes[note] = None
    return changes


def _never_run(script: Script) -> list[ast.stmt]:
    """The statements that have expressions, none of which gave a value."""
    recorded = set(script.expressions)
    found = []
    for statement in nodes_of(script.tree, ast.stmt):
        parts = recorded.intersection(ast.walk(statement))
        if parts and parts.isdisjoint(script.values) and not isinstance(statement, Definition):
            found.append(statement)
    return found


def wholesale(script: Script) -> Iterator[TreeEdit]:
    """Everything of a kind at once."""
    yield TreeEdit("annotations", FIRST + 4, _annotations(script))

    talk = [node for node in nodes_of(script.tree, ast.Expr) if called(node.value) in _CHATTER]
    yield TreeEdit("chatter", FIRST + 3, dict.fromkeys(talk))

    dead = _never_run(script)
    yield TreeEdit("never run", FIRST + 2, dict.fromkeys(dead))

    # A function without any value may only have been traced, so the next edit leaves it alone.
    untaken = [n for n in dead if not script.values.keys().isdisjoint(ast.walk(script.scope(n)))]
    yield TreeEdit("branches never taken", FIRST + 1, dict.fromkeys(untaken))
    yield TreeEdit("never read", FIRST, {node: None for _, node in unused_assignments(script.tree)})


def together(edits: Sequence[TreeEdit]) -> Iterator[TreeEdit]:
    """The likely edits in one trial, since trials are dearest while the script is long."""
    likely = sorted((edit for edit in edits if edit.gain > FIRST * 0.9), key=lambda e: e.gain)
    if len(likely) > 1:
        yield TreeEdit(
            "together", 2 * FIRST, {n: new for e in likely for n, new in e.changes.items()}
        )


def _may_be_deleted(statement: ast.stmt, owner: ast.AST) -> bool:
    """A plain definition or import goes by itself when nothing uses it any more."""
    if isinstance(statement, Definition):
        is_held = isinstance(owner, ast.ClassDef) or bool(statement.decorator_list)
        return is_held and statement.name != "forward"
    is_import = isinstance(statement, ast.Import | ast.ImportFrom)
    return not is_import or "." in ast.unparse(statement)


def _chunks(statements: list[ast.stmt]) -> Iterator[list[ast.stmt]]:
    """All of them, their halves, and so on down to each one. A `return` goes only by itself."""
    width = len(statements)
    while width:
        for start in range(0, len(statements), width):
            chunk = statements[start : start + width]
            if width > 1:
                chunk = [each for each in chunk if not isinstance(each, ast.Return)]
            if chunk:
                yield chunk
        width //= 2


def _bare_calls(script: Script, statement: ast.stmt) -> Iterator[TreeEdit]:
    """Keep a call, without what assigns, returns, checks or prints its result."""
    if isinstance(statement, ast.Assign | ast.Return | ast.Assert):
        value = statement.test if isinstance(statement, ast.Assert) else statement.value
        if isinstance(value, ast.Call):
            yield TreeEdit(script.key("only call", statement), 1, {statement: ast.Expr(value)})
    if isinstance(statement, ast.Expr | ast.Assert):
        for call in script.expressions:
            if isinstance(call, ast.Call) and script.statement(call) is statement:
                key = script.key("only", statement, ast.unparse(call))
                yield TreeEdit(key, script.saving(statement, call) - 6, {statement: ast.Expr(call)})


def deletions(script: Script) -> Iterator[TreeEdit]:
    for owner, block in blocks(script.tree):
        for chunk in _chunks([each for each in block if _may_be_deleted(each, owner)]):
            last = ast.unparse(chunk[-1]) if len(chunk) > 1 else ""
            key = script.key("delete", chunk[0], last)
            gain = sum(map(script.saving, chunk)) / len(chunk) ** 0.5
            yield TreeEdit(key, gain, dict.fromkeys(chunk), cascade=True)
    for statement in nodes_of(script.tree, ast.stmt):
        yield from _bare_calls(script, statement)


def early_returns(script: Script) -> Iterator[TreeEdit]:
    """Return a variable as soon as it is assigned, in the place of each of the results."""
    for function in functions_of(script.tree):
        *body, last = function.body
        if not isinstance(last, ast.Return):
            continue
        count = len(getattr(last.value, "elts", ()))
        for number, node in enumerate(body):
            if isinstance(node, ast.Assign) and isinstance(name := node.targets[0], ast.Name):
                rest = function.body[number + 1 :]
                value = ast.Name(name.id, ast.Load())
                result = ast.Tuple([value] * count, ast.Load()) if count else value
                changes: Changes = {**dict.fromkeys(rest), last: ast.Return(result)}
                gain = sum(map(script.saving, rest)) / 2
                yield TreeEdit(script.key("return after", node), gain, changes)


def _firsts(loop: ast.For) -> Iterator[list[ast.stmt]]:
    """Ways to bind a loop's variable once."""
    if isinstance(loop.iter, ast.List | ast.Tuple):
        yield from ([assign(loop.target, item)] for item in loop.iter.elts[:6])
    elif called(loop.iter) == "range":
        yield from ([assign(loop.target, ast.Constant(number))] for number in (0, 1))
    else:
        yield [assign(loop.target, expression(f"next(iter({ast.unparse(loop.iter)}))"))]


def _first_item_only(node: ast.ListComp) -> Changes:
    """`[f(i) for i in range(9)]` becomes `[f(0)]`."""
    firsts: dict[str, ast.expr] = {}
    for loop in node.generators:
        if not isinstance(loop.iter, ast.List | ast.Tuple):
            firsts[last_name(loop.target)] = ast.Constant(0)
        elif loop.iter.elts:
            firsts[last_name(loop.target)] = loop.iter.elts[0]
    changes: Changes = {n: firsts[n.id] for n in nodes_of(node.elt, ast.Name) if n.id in firsts}
    return changes | {node: ast.List([node.elt], ast.Load())}


def _bodies(node: ast.stmt) -> list[list[ast.stmt]]:
    """What may stand in the place of a compound statement."""
    if isinstance(node, ast.For):
        return [node.body, *([*first, *node.body] for first in _firsts(node))]
    if isinstance(node, ast.If | ast.While | ast.With | ast.Try):
        return [body for body in (node.body, getattr(node, "orelse", [])) if body]
    return []


def unwrapping(script: Script) -> Iterator[TreeEdit]:
    for node in ast.walk(script.tree):
        if isinstance(node, ast.ListComp):
            yield TreeEdit(script.key("once", node), 150, _first_item_only(node))
        elif isinstance(node, ast.stmt):
            for number, body in enumerate(_bodies(node)):
                gain = size(node) - sum(map(size, body))
                if isinstance(node, ast.For):  # each turn of a loop costs time in every trial
                    gain += 200
                yield TreeEdit(script.key("unwrap", node, str(number)), gain + 20, {node: body})


def _operands(node: ast.AST, depth: int) -> Iterator[tuple[ast.expr, int]]:
    """Each with the number of operations between it and the node."""
    for child in ast.iter_child_nodes(node):
        is_container = isinstance(child, ast.keyword | ast.List | ast.Tuple | ast.Starred)
        is_operand = not is_container and child is not getattr(node, "func", None)
        if isinstance(child, ast.expr) and is_operand:
            yield child, depth
        if depth < 3 and not isinstance(child, ast.Lambda | ast.comprehension):
            yield from _operands(child, depth + 1 if is_operand else depth)


def bypasses(script: Script) -> Iterator[TreeEdit]:
    """Put an operand in the place of an operation, or an input in the place of a layer."""
    for node in script.expressions:
        ours = script.values.get(node, {})
        seen = {"torch", "self", "nn", "F"}  # these are no values
        for part, depth in _operands(node, 0):
            theirs = script.values.get(part, {})
            text = ast.unparse(part)
            alike = all(ours.get(key) == theirs.get(key) for key in ("kind", "shape", "dtype"))
            near = depth == 0 and (not ours or ours.get("kind") == theirs.get("kind"))
            if text not in seen and ((alike and ours) or near):
                seen.add(text)
                gain = script.saving(node, part) * (1.5 if alike else 0.4)
                yield TreeEdit(script.key("bypass", node, text), gain, {node: part})


def _is_worth_keeping(item: ast.AST) -> bool:
    """A decorator that a person would write, or a lower backend, which tells the bug's layer."""
    if isinstance(item, ast.keyword):
        return item.arg == "backend" and "eager" in ast.unparse(item.value)
    return last_name(item) in ("staticmethod", "classmethod")


def _spare_items(script: Script, node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """The members of a node's lists that may go, each with its list's name and its place."""
    fields = ["keywords", "decorator_list", "elts", "bases", "ifs", "items"]
    if isinstance(node, ast.Call):
        fields.append("args")
    for field in fields:
        items = getattr(node, field, [])
        is_needed = field in ("args", "items") and len(items) == 1
        if is_needed or len(items) > _MOST_ITEMS:
            continue
        for number, item in enumerate(items):
            shifts_others = field == "args" and item is not items[-1]
            if not _is_worth_keeping(item) and (not shifts_others or script.kind(item) == "Module"):
                yield f"{field} {number}", item


def trimming(script: Script) -> Iterator[TreeEdit]:
    """Keywords, arguments, items, decorators and bases."""
    for node in ast.walk(script.tree):
        for place, item in _spare_items(script, node):
            yield TreeEdit(script.key("drop", node, place), script.saving(item) / 2, {item: None})
        if isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                if key:
                    changes: Changes = {key: None, value: None}
                    yield TreeEdit(script.key("drop", value), script.saving(value), changes)


def _calls_by_callee(script: Script) -> dict[str, list[ast.Call]]:
    """The script's calls, other than of torch."""
    calls: dict[str, list[ast.Call]] = {}
    for call in nodes_of(script.tree, ast.Call):
        callee = ast.unparse(call.func)
        if "compile" in callee or not callee.startswith(("torch.", "nn.", "F.")):
            calls.setdefault(callee, []).append(call)
    return calls


def _possible_callers(calls: dict[str, list[ast.Call]], counts: range) -> dict[str, list[ast.Call]]:
    """Those callees whose calls all give so many arguments."""
    return {
        callee: group
        for callee, group in calls.items()
        if all(len(call.args) + len(call.keywords) in counts for call in group)
    }


def _arguments_for(
    script: Script, name: str, callers: dict[str, list[ast.Call]], place: int, keyword: str
) -> list[list[ast.AST]]:
    """Guesses at all that is given for one parameter of the function of this name.

    It may also be called by another name, as after `fast = torch.compile(f)`.
    """
    defined = {node.name for node in own_nodes(script.tree) if isinstance(node, Definition)}
    direct: list[ast.AST] = []
    indirect = []
    for callee, calls in callers.items():
        given: list[ast.AST] = []
        for call in calls:
            given += call.args[place : place + 1]
            given += [each for each in call.keywords if each.arg == keyword]
        if callee.rpartition(".")[2] == name:
            direct += given
        elif given and callee not in defined:
            indirect.append(given)
    with_one_more = [direct + given for given in indirect[:6]]
    return [direct, *with_one_more, [*direct, *chain.from_iterable(indirect)]]


def parameters(script: Script) -> Iterator[TreeEdit]:
    """Drop one that is unused, with its argument in the calls that may be of that function."""
    calls = _calls_by_callee(script)
    for function in functions_of(script.tree):
        owner = script.scope(function)
        every = function.args.args
        own = every[1:] if isinstance(owner, ast.ClassDef) else every
        name = getattr(owner, "name", "") if function.name == "__init__" else function.name
        defaults = dict(zip(reversed(every), reversed(function.args.defaults), strict=False))
        used = {each.id for each in reads(function)}
        callers = _possible_callers(calls, range(len(own) - len(defaults), len(own) + 1))
        for place, parameter in enumerate(own):
            if parameter.arg in used:
                continue
            guesses = _arguments_for(script, name, callers, place, parameter.arg)
            for number, arguments in enumerate(guesses):
                changes: Changes = dict.fromkeys([parameter, *arguments])
                if parameter in defaults:
                    changes[defaults[parameter]] = None
                key = script.key("unpass", parameter, f"{number} {len(arguments)}")
                yield TreeEdit(key, sum(map(script.saving, arguments)) / (1 + number) + 2, changes)
