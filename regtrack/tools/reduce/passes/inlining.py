"""Edits that dissolve structure: modules, functions, lists of layers and single-use variables."""

import ast
import math
import re
from collections.abc import Iterator, Sequence

from regtrack.tools.scripts.script import Script, TreeEdit
from regtrack.tools.scripts.syntax import (
    Changes,
    Function,
    assign,
    bound,
    fresh,
    functions_of,
    is_plain,
    last_name,
    nodes_of,
    own_nodes,
    reads,
    rewritten,
    snake_case,
)
from regtrack.tracker.model.script import called

_Exit = ast.Return | ast.Yield | ast.YieldFrom
_STACKS = ("ModuleList", "Sequential")
_WIDTH = 92
_DRAWS = re.compile(r"\b(rand\w*|normal_?|uniform_|bernoulli)\(")


def _named(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _arguments(function: Function, call: ast.Call, skip: int) -> dict[str, ast.expr] | None:
    """By parameter, less the first `skip`. None if the call does not plainly fit."""
    spec = function.args
    names = [parameter.arg for parameter in (*spec.posonlyargs, *spec.args)][skip:]
    is_starred = any(isinstance(each, ast.Starred) for each in call.args)
    if spec.vararg or spec.kwarg or is_starred or len(call.args) > len(names):
        return None
    given = dict(zip(names[::-1], spec.defaults[::-1], strict=False))
    given |= {p.arg: d for p, d in zip(spec.kwonlyargs, spec.kw_defaults, strict=True) if d}
    given |= dict(zip(names, call.args, strict=False))
    given |= {each.arg or "": each.value for each in call.keywords}
    return given if given.keys() == {*names, *(p.arg for p in spec.kwonlyargs)} else None


def _body(
    function: Function, given: dict[str, ast.expr], taken: set[str]
) -> tuple[list[ast.stmt], Changes]:
    """Its statements after those that bind the arguments, and the renames that they need."""
    names = nodes_of(function, ast.Name)
    stored = {n.id for n in names if not isinstance(n.ctx, ast.Load)}
    changes: Changes = {}
    binding = []
    for local in sorted((stored & bound(function)) | given.keys()):
        value = given.get(local)
        uses = [n for n in names if n.id == local]
        is_cheap = value and (isinstance(value, ast.Name) or is_plain(value) or len(uses) <= 1)
        if is_cheap and local not in stored:
            changes |= dict.fromkeys(uses, value)
            continue
        keeps_name = isinstance(value, ast.Name) and value.id == local
        new = local if keeps_name else fresh(local, taken)
        taken.add(new)
        changes |= {n: ast.Name(new, n.ctx) for n in uses if new != local}
        if value:
            binding.append(assign(new, value))
    return [*binding, *function.body], changes


def _visible(script: Script, scope: ast.AST) -> set[str]:
    return bound(scope) | {name.id for name in reads(scope)} | bound(script.tree)


def _only_call(script: Script, function: ast.FunctionDef, is_method: bool) -> ast.Call | None:
    """The call of a function that is named nowhere else, unless it calls itself."""
    named = (node for node in ast.walk(script.tree) if last_name(node) == function.name)
    uses = [node for node in named if isinstance(node, ast.Attribute) == is_method]
    if len(uses) != 1:
        return None
    call = script.parents[uses[0]]
    if isinstance(call, ast.Call) and call.func is uses[0] and function not in script.around(call):
        return call
    return None


def functions(script: Script) -> Iterator[TreeEdit]:
    """A function that is called once, and leaves only at its end, goes where it is called."""
    for function in nodes_of(script.tree, ast.FunctionDef):
        is_method = isinstance(script.scope(function), ast.ClassDef)
        exits = [node for node in own_nodes(function) if isinstance(node, _Exit)]
        call = _only_call(script, function, is_method)
        if call is None or function.decorator_list or exits not in ([], function.body[-1:]):
            continue
        given = _arguments(function, call, int(is_method))
        if given is None:
            continue
        if isinstance(call.func, ast.Attribute):
            given["self"] = call.func.value
        body, changes = _body(function, given, _visible(script, script.scope(call)))
        result = getattr(body.pop(), "value", None) if exits else None
        statement = script.statement(call)
        changes[call] = result or ast.Constant(None)
        changes[statement] = [*body, statement]
        changes[function] = None
        yield TreeEdit(script.key("inline", function), 40, changes)


def _attribute_stores(statements: Sequence[ast.stmt]) -> Changes:
    """Registering a buffer or parameter is assigning it, and the base class needs no setting up."""
    changes: Changes = {}
    for node in statements:
        match node:
            case ast.Expr(ast.Call() as call) if called(call) == "__init__":
                changes[node] = None
            case ast.Expr(ast.Call(args=[ast.Constant(name), value, *_]) as call):
                if called(call).startswith("register_"):
                    member = ast.Attribute(_named("self"), str(name), ast.Store())
                    changes[node] = assign(member, value)
    return changes


def _is_of_self(node: ast.Attribute) -> bool:
    return isinstance(node.value, ast.Name) and node.value.id == "self"


def _dissolved(
    script: Script, cls: ast.ClassDef, call: ast.Call
) -> tuple[list[ast.stmt], str] | None:
    """A module as globals and functions, and the name of its forward."""
    methods = {
        n.name: rewritten(n, _attribute_stores(n.body))
        for n in cls.body
        if isinstance(n, ast.FunctionDef)
    }
    start = methods.pop("__init__", None)
    given = _arguments(start, call, 1) if start else {}
    if "forward" not in methods or given is None:
        return None
    taken = script.names - {*methods}
    body: list[ast.stmt] = []
    changes: Changes = {}
    if start:
        taken -= bound(start) - bound(script.tree)
        body, changes = _body(start, given, taken)

    parts = [*body, *methods.values()]
    members = [n for part in parts for n in nodes_of(part, ast.Attribute) if _is_of_self(n)]
    names = {"forward": fresh(snake_case(cls.name), taken)}
    for member in (*methods, *(n.attr for n in members)):
        names.setdefault(member, fresh(member, {*taken, *names.values()}))
    changes |= {n: ast.Name(names[n.attr], n.ctx) for n in members}
    changes |= {method.args.args[0]: None for method in methods.values() if method.args.args}
    for name, method in methods.items():
        method.name = names[name]
    return rewritten(ast.Module(parts, []), changes).body, names["forward"]


def modules(script: Script) -> Iterator[TreeEdit]:
    for cls in nodes_of(script.tree, ast.ClassDef):
        calls = [call for call in nodes_of(script.tree, ast.Call) if called(call) == cls.name]
        if calls and (found := _dissolved(script, cls, calls[0])):
            body, name = found
            changes: Changes = dict.fromkeys(calls, _named(name))
            yield TreeEdit(script.key("dissolve", cls), 45, changes | {cls: body})

            later = script.top(calls[0])  # its arguments may be defined only there
            if later is not script.top(cls):
                moved: Changes = {cls: None, later: [*body, later]}
                yield TreeEdit(script.key("dissolve later", cls), 44, changes | moved)


def _layers(value: ast.expr) -> tuple[list[ast.expr], set[str]]:
    """The items of a list of layers, and the counters of the comprehension that makes them."""
    if isinstance(value, ast.Call) and called(value) in _STACKS and value.args:
        first = value.args[0]
        value = first.value if isinstance(first, ast.Starred) else first
    if isinstance(value, ast.ListComp | ast.GeneratorExp):
        return [value.elt], {last_name(each.target) for each in value.generators}
    return value.elts if isinstance(value, ast.List) else [], set()


def _as_one_layer(script: Script, use: ast.expr) -> Changes:
    """For one use of a list that is to become a layer: an index goes, and a loop runs once."""
    parent = script.parents[use]
    if isinstance(parent, ast.Subscript) and parent.value is use:
        return {parent: use}
    if isinstance(parent, ast.For):
        return {parent: [assign(parent.target, use), *parent.body]}
    if called(parent) == "enumerate" and isinstance(loop := script.parents[parent], ast.For):
        targets = getattr(loop.target, "elts", [])
        return {loop: [*map(assign, targets, [ast.Constant(0), use]), *loop.body]}
    return {}


def stacks(script: Script) -> Iterator[TreeEdit]:
    """A list of layers becomes one layer, and each loop over it one pass."""
    for node in nodes_of(script.tree, ast.Assign):
        target = node.targets[0]
        items, counters = _layers(node.value)
        if not last_name(target):
            continue
        for number, item in enumerate(items[:4]):
            counting = [name for name in nodes_of(item, ast.Name) if name.id in counters]
            changes: Changes = dict.fromkeys(counting, ast.Constant(0))
            for use in nodes_of(script.tree, ast.expr):
                if last_name(use) == last_name(target) and use is not target:
                    changes |= _as_one_layer(script, use)
            changes[node.value] = item
            yield TreeEdit(script.key("one layer", node, str(number)), 300, changes)


def _stores(node: ast.AST, name: str) -> bool:
    stored = (n for n in ast.walk(node) if isinstance(getattr(n, "ctx", None), ast.Store))
    return name in map(last_name, stored)


def _inlined(
    script: Script,
    node: ast.Assign,
    name: str,
    loads: list[ast.Name],
    assignments: list[ast.Assign | ast.AugAssign],
) -> TreeEdit | None:
    """The variable's value in the place of its uses, up to the next assignment in the text."""
    scope = script.scope(node)
    value = node.value
    ends = [n.end_lineno or 0 for n in assignments if n.lineno > node.lineno and _stores(n, name)]
    last = min(ends, default=math.inf)
    named = [use for use in loads if use.id == name]
    inner = [use for use in named if script.scope(use) is not scope]
    uses = [use for use in named if use in inner or node.lineno < use.lineno <= last]

    # Inside a compiled function it would draw other numbers than eager does.
    if not uses or (inner and _DRAWS.search(ast.unparse(value))):
        return None
    is_cheap = isinstance(value, ast.Name | ast.Constant | ast.Attribute)
    if not is_cheap:
        line = ast.unparse(script.statement(uses[0])).partition("\n")[0]
        if len(uses) > 1 or len(line) + len(ast.unparse(value)) - len(name) > _WIDTH:
            return None
    changes: Changes = {**dict.fromkeys(uses, value), node: None}
    return TreeEdit(script.key("inline", node), 30 if is_cheap else 3, changes)


def variables(script: Script) -> Iterator[TreeEdit]:
    for scope in (script.tree, *functions_of(script.tree)):
        loads = [*reads(scope)]
        used = {name.id for name in loads}
        assignments = [n for n in own_nodes(scope) if isinstance(n, ast.Assign | ast.AugAssign)]
        for node in assignments:
            match node:
                case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                    pairs = zip(targets, values, strict=False)
                    needed = [assign(*pair) for pair in pairs if last_name(pair[0]) in used]
                    yield TreeEdit(script.key("unpack", node), 10, {node: needed})
                case ast.Assign([ast.Name(name)]):
                    if edit := _inlined(script, node, name, loads, assignments):
                        yield edit


def _without_item(tuples: Sequence[ast.Tuple], number: int) -> Changes:
    changes: Changes = {}
    for each in tuples:
        if len(each.elts) == 2:
            changes[each] = each.elts[1 - number]
        else:
            changes[each.elts[number]] = None
    return changes


def results(script: Script) -> Iterator[TreeEdit]:
    """Drop one of several results, both where they are returned and where they are unpacked."""
    returned = []
    unpacked = []
    for each in nodes_of(script.tree, ast.Tuple):
        parent = script.parents[each]
        is_of_call = isinstance(getattr(parent, "value", None), ast.Call)
        if isinstance(parent, ast.Return) and len(each.elts) > 1:
            returned.append(each)
        elif isinstance(each.ctx, ast.Store) and is_of_call:
            unpacked.append(each)

    for source in returned:
        alike = [target for target in unpacked if len(target.elts) == len(source.elts)]
        groups = [[target] for target in alike[:4]]
        if len(alike) > 1:
            groups.append(alike)
        for way, group in enumerate(groups):
            for number, item in enumerate(source.elts):
                key = script.key("one result", source, f"{way} {number}")
                changes = _without_item([source, *group], number)
                yield TreeEdit(key, script.saving(item) + 15, changes, cascade=True)
