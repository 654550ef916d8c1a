"""Edits that dissolve structure: modules, functions, lists of layers and single-use variables."""

import ast
import re
from collections.abc import Iterator, Sequence

from regtrack.tools.scripts.script import Edit, Script
from regtrack.tools.scripts.syntax import (
    Changes,
    Function,
    assign,
    bound,
    fresh,
    is_plain,
    last_name,
    own_nodes,
    reads,
    rewritten,
    snake_case,
)

_WIDTH = 92
_DRAWS = re.compile(r"\b(rand\w*|normal_?|uniform_|bernoulli)\(")


def _named(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _arguments(function: Function, call: ast.Call, skip: int) -> dict[str, ast.expr] | None:
    spec = function.args
    names = [parameter.arg for parameter in (*spec.posonlyargs, *spec.args)][skip:]
    if (
        spec.vararg
        or spec.kwarg
        or any(isinstance(a, ast.Starred) for a in call.args)
        or len(call.args) > len(names)
    ):
        return None
    given = dict(zip(names[::-1], spec.defaults[::-1], strict=False))
    given |= {p.arg: d for p, d in zip(spec.kwonlyargs, spec.kw_defaults, strict=True) if d}
    given |= dict(zip(names, call.args, strict=False)) | {
        k.arg or "": k.value for k in call.keywords
    }
    return given if given.keys() == {*names, *(p.arg for p in spec.kwonlyargs)} else None


def _body(
    function: Function, given: dict[str, ast.expr], taken: set[str]
) -> tuple[list[ast.stmt], Changes]:
    """Its statements after those that bind the arguments, and the renames that they need."""
    names = [n for n in ast.walk(function) if isinstance(n, ast.Name)]
    stored = {n.id for n in names if not isinstance(n.ctx, ast.Load)}
    changes: Changes = {}
    binding = []
    for local in sorted((stored & bound(function)) | given.keys()):
        value = given.get(local)
        uses = [n for n in names if n.id == local]
        simple = value is not None and (
            isinstance(value, ast.Name) or is_plain(value) or len(uses) <= 1
        )
        if value and simple and local not in stored:
            changes |= dict.fromkeys(uses, value)
            continue
        new = (
            local
            if last_name(value) == local and isinstance(value, ast.Name)
            else fresh(local, taken)
        )
        taken.add(new)
        changes |= {n: ast.Name(new, n.ctx) for n in uses if new != local}
        binding += [assign(new, value)] if value else []
    return [*binding, *function.body], changes


def _visible(script: Script, scope: ast.AST) -> set[str]:
    return bound(scope) | {name.id for name in reads(scope)} | bound(script.tree)


def functions(script: Script) -> Iterator[Edit]:
    for function in (node for node in ast.walk(script.tree) if isinstance(node, ast.FunctionDef)):
        method = isinstance(script.scope(function), ast.ClassDef)
        uses = [
            n
            for n in ast.walk(script.tree)
            if last_name(n) == function.name and isinstance(n, ast.Attribute) == method
        ]
        exits = [
            n for n in own_nodes(function) if isinstance(n, ast.Return | ast.Yield | ast.YieldFrom)
        ]
        call = script.parents[uses[0]] if len(uses) == 1 else None
        if (
            function.decorator_list
            or exits not in ([], function.body[-1:])
            or not isinstance(call, ast.Call)
            or call.func is not uses[0]
        ):
            continue
        if (given := _arguments(function, call, method)) is None or function in script.around(call):
            continue
        given |= {"self": call.func.value} if isinstance(call.func, ast.Attribute) else {}
        body, changes = _body(function, given, _visible(script, script.scope(call)))
        result = getattr(body.pop(), "value", None) if exits else None
        statement = script.statement(call)
        changes |= {
            call: result or ast.Constant(None),
            statement: [*body, statement],
            function: None,
        }
        yield Edit(script.key("inline", function), 40, changes)


def _attribute_stores(statements: Sequence[ast.stmt]) -> Changes:
    """Registering a buffer or parameter is assigning it, and the base class needs no setting up."""
    changes: Changes = {}
    for node in statements:
        call = getattr(node, "value", None)
        if isinstance(node, ast.Expr) and isinstance(call, ast.Call):
            if last_name(call.func) == "__init__":
                changes[node] = None
            elif (
                last_name(call.func).startswith("register_")
                and len(call.args) > 1
                and isinstance(call.args[0], ast.Constant)
            ):
                changes[node] = assign(
                    ast.Attribute(_named("self"), str(call.args[0].value), ast.Store()),
                    call.args[1],
                )
    return changes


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
    taken = script.names - {*methods} - (bound(start) - bound(script.tree) if start else set())
    body, changes = _body(start, given, taken) if start else ([], {})
    nodes = [n for part in (*body, *methods.values()) for n in ast.walk(part)]
    members = [
        n
        for n in nodes
        if isinstance(n, ast.Attribute)
        and last_name(n.value) == "self"
        and isinstance(n.value, ast.Name)
    ]
    names = {"forward": fresh(snake_case(cls.name), taken)}
    for member in (*methods, *(n.attr for n in members)):
        names.setdefault(member, fresh(member, {*taken, *names.values()}))
    changes |= {n: ast.Name(names[n.attr], n.ctx) for n in members}
    changes |= {method.args.args[0]: None for method in methods.values() if method.args.args}
    for name, method in methods.items():
        method.name = names[name]
    return rewritten(ast.Module([*body, *methods.values()], []), changes).body, names["forward"]


def modules(script: Script) -> Iterator[Edit]:
    for cls in (node for node in ast.walk(script.tree) if isinstance(node, ast.ClassDef)):
        calls = [
            n
            for n in ast.walk(script.tree)
            if isinstance(n, ast.Call) and last_name(n.func) == cls.name
        ]
        if calls and (found := _dissolved(script, cls, calls[0])):
            body, name = found
            changes: Changes = dict.fromkeys(calls, _named(name))
            yield Edit(script.key("dissolve", cls), 45, changes | {cls: body})
            if (later := script.top(calls[0])) is not script.top(
                cls
            ):  # its arguments may be defined only there
                yield Edit(
                    script.key("dissolve later", cls),
                    44,
                    changes | {cls: None, later: [*body, later]},
                )


def stacks(script: Script) -> Iterator[Edit]:
    """A list of layers becomes one layer, and each loop over it one pass."""
    for node in (n for n in ast.walk(script.tree) if isinstance(n, ast.Assign)):
        value = node.value
        name = last_name(node.targets[0])
        if (
            isinstance(value, ast.Call)
            and last_name(value.func) in ("ModuleList", "Sequential")
            and value.args
        ):
            value = value.args[0].value if isinstance(value.args[0], ast.Starred) else value.args[0]
        items: list[ast.expr] = []
        if isinstance(value, ast.List):
            items = value.elts
        elif isinstance(value, ast.ListComp | ast.GeneratorExp):
            items = [value.elt]
        counters = {last_name(g.target) for g in getattr(value, "generators", ())}
        for number, item in enumerate(items[:4] if name else ()):
            changes: Changes = {
                n: ast.Constant(0)
                for n in ast.walk(item)
                if isinstance(n, ast.Name) and n.id in counters
            }
            for use in (
                n
                for n in ast.walk(script.tree)
                if last_name(n) == name and n is not node.targets[0]
            ):
                parent = script.parents[use]
                loop = (
                    script.parents[parent]
                    if last_name(getattr(parent, "func", None)) == "enumerate"
                    else parent
                )
                if isinstance(parent, ast.Subscript) and parent.value is use:
                    changes[parent] = use
                elif isinstance(loop, ast.For) and isinstance(use, ast.expr):
                    values = [use] if loop is parent else [ast.Constant(0), use]
                    targets = [loop.target] if loop is parent else getattr(loop.target, "elts", [])
                    changes[loop] = [*map(assign, targets, values), *loop.body]
            yield Edit(
                script.key("one layer", node, str(number)), 300, changes | {node.value: item}
            )


def variables(script: Script) -> Iterator[Edit]:
    for scope in (
        node for node in ast.walk(script.tree) if isinstance(node, Function | ast.Module)
    ):
        nodes = [*own_nodes(scope)]
        loads = [*reads(scope)]
        for node in (n for n in nodes if isinstance(n, ast.Assign) and len(n.targets) == 1):
            target = node.targets[0]
            value = node.value
            if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
                used = {name.id for name in loads}
                pairs = [
                    assign(t, v)
                    for t, v in zip(target.elts, value.elts, strict=False)
                    if last_name(t) in used
                ]
                yield Edit(script.key("unpack", node), 10, {node: pairs})
            if not isinstance(target, ast.Name):
                continue
            # Up to the next assignment, going by the order of the text.
            stores = [
                n.end_lineno or 0
                for n in nodes
                if isinstance(n, ast.Assign | ast.AugAssign)
                and n.lineno > node.lineno
                and any(
                    last_name(t) == target.id and isinstance(getattr(t, "ctx", None), ast.Store)
                    for t in ast.walk(n)
                )
            ]
            uses = [
                n
                for n in loads
                if n.id == target.id
                and (
                    script.scope(n) is not scope
                    or node.lineno < n.lineno <= min(stores, default=n.lineno)
                )
            ]
            # Inside a compiled function it would draw other numbers than eager does.
            if _DRAWS.search(ast.unparse(value)) and any(
                script.scope(n) is not scope for n in uses
            ):
                continue
            cheap = isinstance(value, ast.Name | ast.Constant | ast.Attribute)
            if uses and (cheap or len(uses) == 1):
                line = ast.unparse(script.statement(uses[0])).partition("\n")[0]
                if cheap or len(line) + len(ast.unparse(value)) - len(target.id) <= _WIDTH:
                    yield Edit(
                        script.key("inline", node),
                        30 if cheap else 3,
                        {**dict.fromkeys(uses, value), node: None},
                    )


def results(script: Script) -> Iterator[Edit]:
    """Drop one of several results, both where they are returned and where they are unpacked."""
    tuples = [n for n in ast.walk(script.tree) if isinstance(n, ast.Tuple) and len(n.elts) > 1]
    returned = [t for t in tuples if isinstance(script.parents[t], ast.Return)]
    unpacked = [
        t
        for t in tuples
        if isinstance(t.ctx, ast.Store)
        and isinstance(getattr(script.parents[t], "value", None), ast.Call)
    ]
    for source in returned:
        alike = [t for t in unpacked if len(t.elts) == len(source.elts)]
        groups = [[target] for target in alike[:4]]
        if len(alike) > 1:
            groups.append(alike)
        for way, group in enumerate(groups):
            for number, item in enumerate(source.elts):
                changes: Changes = {}
                for each in (source, *group):
                    changes |= (
                        {each: each.elts[1 - number]}
                        if len(each.elts) == 2
                        else {each.elts[number]: None}
                    )
                yield Edit(
                    script.key("one result", source, f"{way} {number}"),
                    script.saving(item) + 15,
                    changes,
                    cascade=True,
                )
