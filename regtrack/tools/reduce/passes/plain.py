"""Rewrite a script that needs regtrack in order to fail, so that plain Python shows its bug."""

import ast
import re
from collections.abc import Iterator
from itertools import product

from regtrack.tools.scripts.script import Script
from regtrack.tools.scripts.syntax import (
    Changes,
    assign,
    bound,
    expression,
    fresh,
    last_name,
    rewritten,
    statements,
)

_RAISE = (
    "torch._dynamo.config.suppress_errors = False\n"
    "torch._dynamo.config.fail_on_recompile_limit_hit = True"
)
_EAGER = 'with torch.compiler.set_stance("force_eager"):\n    expected = {}\n'
_CLOSE = "torch.testing.assert_close({}, expected{})"
_TOLERANT = ", rtol=1e-3, atol=1e-3, equal_nan=True"


def _after_imports(script: Script, code: str) -> Changes:
    last = [node for node in script.tree.body if isinstance(node, ast.Import | ast.ImportFrom)][-1:]
    return {node: [node, *statements(code)] for node in last}


def _text(script: Script, changes: Changes) -> str:
    return ast.unparse(rewritten(script.tree, changes))


def with_backend(script: Script, backend: str) -> str:
    changes: Changes = {}
    for node in ast.walk(script.tree):
        if isinstance(node, ast.Attribute) and ast.unparse(node) == "torch.compile":
            call = script.parents[node]
            call = (
                call if isinstance(call, ast.Call) and call.func is node else ast.Call(node, [], [])
            )
            kept = [k for k in call.keywords if k.arg not in ("backend", "mode", "options")]
            new = ast.Call(
                expression("torch.compile"),
                call.args,
                [ast.keyword("backend", ast.Constant(backend)), *kept],
            )
            changes[call if call in script.parents else node] = new
    return _text(script, changes)


def with_variables(source: str, env: dict[str, str]) -> str:
    lines = [f"os.environ[{name!r}] = {value!r}" for name, value in env.items()]
    return "\n".join(["import os", *lines, source]) if lines else source


def tests_called(script: Script) -> Iterator[str]:
    """Each test by itself, as a plain function that is called."""
    tests = [
        n
        for n in ast.walk(script.tree)
        if isinstance(n, ast.FunctionDef) and n.name.startswith("test")
    ]
    runners = [
        n
        for n in ast.walk(script.tree)
        if isinstance(n, ast.Expr)
        and re.match(
            r"(unittest\.main|pytest\.main|[\w.]*run_tests|instantiate_\w+)\(", ast.unparse(n)
        )
    ]
    for test in tests:
        changes: Changes = dict.fromkeys([*runners, *map(script.top, tests)])
        if ast.unparse(test.args).startswith("self"):
            changes[test.args.args[0]] = None
        for call in (
            n
            for n in ast.walk(test)
            if isinstance(n, ast.Call) and last_name(n.func).startswith("assert")
        ):
            if last_name(call.func) == "assertEqual":
                changes[call.func] = expression("torch.testing.assert_close")
            elif last_name(call.func) == "assertTrue":
                changes[script.statement(call)] = ast.Assert(call.args[0])
        inner = {node: new for node, new in changes.items() if node is not test}
        function = ast.unparse(rewritten(test, inner))
        device = "'cpu'" if "device" in ast.unparse(test.args) else ""
        yield f"{_text(script, changes)}\n{function}\n{test.name}({device})"
        if isinstance(owner := script.scope(test), ast.ClassDef):
            named = repr(test.name) if owner.bases else ""
            yield f"{_text(script, dict.fromkeys(runners))}\n{owner.name}({named}).{test.name}()"


def errors_raised(script: Script) -> Iterator[str]:
    """Without what catches or suppresses them."""
    nodes = [*ast.walk(script.tree)]
    quiet: Changes = {
        n: None
        for n in nodes
        if isinstance(n, ast.Assign) and last_name(n.targets[0]) == "suppress_errors"
    }
    catching: list[ast.Try | ast.With] = [n for n in nodes if isinstance(n, ast.Try)]
    catching += [
        n for n in nodes if isinstance(n, ast.With) and "suppress" in ast.unparse(n.items[0])
    ]
    for some in (catching, *([node] for node in catching[:8])):
        yield _text(script, quiet | {node: node.body for node in some})
    threads = [
        n for n in nodes if isinstance(n, ast.Call) and last_name(n.func) in ("Thread", "Process")
    ]
    for call in threads[:4]:
        given = {keyword.arg: ast.unparse(keyword.value) for keyword in call.keywords}
        direct = statements(f"{given.get('target')}(*{given.get('args', '()')})")
        yield _text(script, {script.statement(call): [*direct, script.statement(call)]})
    yield _text(script, quiet | _after_imports(script, _RAISE))


def _leaves(script: Script, call: ast.Call, eager: list[str]) -> list[str]:
    """Expressions for the tensors whose gradients may be wrong, the likeliest first."""
    tracked = [
        node.id
        for node, value in script.values.items()
        if isinstance(node, ast.Name)
        and value.get("requires_grad")
        and node.id in bound(script.tree)
    ]
    layers = [
        node.targets[0].id
        for node in script.tree.body
        if isinstance(node, ast.Assign)
        and isinstance(node.targets[0], ast.Name)
        and script.kind(node.value) == "Module"
    ]
    owners = [*layers, ast.unparse(call.func), *eager]
    parameters = [f"list({owner}.parameters())" for owner in owners]
    return list(dict.fromkeys([*map(ast.unparse, call.args), *tracked, *parameters]))


def _gradient_checks(script: Script, call: ast.Call, eager: list[str]) -> Iterator[str]:
    """Statements that compare the gradients through one call with eager's."""
    text = ast.unparse(call)
    arguments = text[len(ast.unparse(call.func)) :]
    # A plain sum has no gradient through a softmax or a norm.
    losses = ("sum()", "square().sum()")
    parts = ("", "[0]")
    for part, loss, leaf in product(parts, losses, _leaves(script, call, eager)):
        gradient = f"torch.autograd.grad({{}}{part}.{loss}, {leaf}, materialize_grads=True)".format
        check = f"actual = {gradient(text)}\n" + _CLOSE.format("actual", _TOLERANT)
        if eager:
            yield f"expected = {gradient(eager[0] + arguments)}\n{check}"
        if len(eager) != 1:
            yield _EAGER.format(gradient(text)) + check


def _with_named_arguments(script: Script, call: ast.Call) -> tuple[list[ast.stmt], ast.Call]:
    """Statements that make its arguments once, so that a second call gets the same ones."""
    taken = bound(script.tree) | bound(script.scope(call))
    making = []
    changes: Changes = {}
    for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
        if not isinstance(argument, ast.Starred) and any(
            isinstance(node, ast.Call) for node in ast.walk(argument)
        ):
            name = next((each for each in "xyz" if each not in taken), fresh("x", taken))
            taken.add(name)
            making.append(assign(name, argument))
            changes[argument] = ast.Name(name, ast.Load())
    return making, rewritten(call, changes)


def _value_checks(call: ast.Call, eager: list[str]) -> Iterator[str]:
    """Statements that compare one call with eager, by its results or its arguments."""
    text = ast.unparse(call)
    callee = ast.unparse(call.func)
    arguments = text[len(callee) :]
    for tolerance in (_TOLERANT, ""):
        for other in eager:
            yield f"expected = {other}{arguments}\n" + _CLOSE.format(text, tolerance)
        yield _EAGER.format(text) + _CLOSE.format(text, tolerance)
    words = [ast.unparse(word) for word in call.args]
    inputs = f"import copy\ninputs = [{', '.join(words)}]\ncopies = copy.deepcopy(inputs)\n"
    yield (
        inputs
        + _EAGER.format(f"{callee}(*copies), copies")
        + _CLOSE.format(f"({callee}(*inputs), inputs)", _TOLERANT)
    )
    yield (
        f"assert {text}.stride() =="
        f" torch.compiler.set_stance('force_eager')({callee}){arguments}.stride()"
    )
    yield f"try:\n    {text}\nexcept Exception:\n    raise SystemExit\n" + _EAGER.format(
        text
    ).replace("expected = ", "")


def compared_with_eager(script: Script, line: int, *, gradients: bool) -> Iterator[str]:
    """`line` is where the oracle saw the difference, and `gradients` whether it was in one."""
    nodes = [*ast.walk(script.tree)]
    made = [
        n
        for n in nodes
        if isinstance(n, ast.Call) and last_name(n.func) in ("compile", "export") and n.args
    ]
    eager = [*dict.fromkeys(ast.unparse(call.args[0]) for call in made)]
    calls = [
        n for n in nodes if isinstance(n, ast.Call) and n.lineno <= line <= (n.end_lineno or 0)
    ]
    likely = [
        c
        for c in calls
        if not ast.unparse(c.func).startswith(("torch.", "print"))
        or "compile(" in ast.unparse(c.func)
    ]
    for call in sorted(likely, key=lambda call: not call.args):
        statement = script.statement(call)
        making, named = _with_named_arguments(script, call)
        checks = list(_value_checks(named, eager))
        if gradients:
            checks[:0] = _gradient_checks(script, named, eager)
        # A statement that only makes the call gives way to the check. Any other stays after it.
        kept = [] if isinstance(statement, ast.Expr) else [statement]
        for check in checks:
            yield _text(script, {statement: [*making, *statements(check), *kept]})
