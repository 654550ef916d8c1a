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
    nodes_of,
    rewritten,
    statements,
)
from regtrack.tracker.model.script import called

_RAISE = (
    "torch._dynamo.config.suppress_errors = False\n"
    "torch._dynamo.config.fail_on_recompile_limit_hit = True"
)
_EAGER = 'with torch.compiler.set_stance("force_eager"):\n    expected = {}\n'
_CLOSE = "torch.testing.assert_close({}, expected{})"
_RUNNER = re.compile(r"(unittest\.main|pytest\.main|[\w.]*run_tests|instantiate_\w+)\(")
_TOLERANT = ", rtol=1e-3, atol=1e-3, equal_nan=True"


def _after_imports(script: Script, code: str) -> Changes:
    last = [node for node in script.tree.body if isinstance(node, ast.Import | ast.ImportFrom)][-1:]
    return {node: [node, *statements(code)] for node in last}


def _text(script: Script, changes: Changes) -> str:
    return ast.unparse(rewritten(script.tree, changes))


def with_backend(script: Script, backend: str) -> str:
    changes: Changes = {}
    chosen = ast.keyword("backend", ast.Constant(backend))
    for node in nodes_of(script.tree, ast.Attribute):
        if ast.unparse(node) != "torch.compile":
            continue
        call = script.parents[node]
        if isinstance(call, ast.Call) and call.func is node:
            kept = [k for k in call.keywords if k.arg not in ("backend", "mode", "options")]
            changes[call] = ast.Call(expression("torch.compile"), call.args, [chosen, *kept])
        else:  # a bare decorator
            changes[node] = ast.Call(expression("torch.compile"), [], [chosen])
    return _text(script, changes)


def with_variables(source: str, env: dict[str, str]) -> str:
    lines = [f"os.environ[{name!r}] = {value!r}" for name, value in env.items()]
    return "\n".join(["import os", *lines, source]) if lines else source


def tests_called(script: Script) -> Iterator[str]:
    """Each test by itself, as a plain function that is called."""
    tests = [n for n in nodes_of(script.tree, ast.FunctionDef) if n.name.startswith("test")]
    runners = [n for n in nodes_of(script.tree, ast.Expr) if _RUNNER.match(ast.unparse(n))]
    for test in tests:
        changes: Changes = dict.fromkeys([*runners, *map(script.top, tests)])
        if ast.unparse(test.args).startswith("self"):
            changes[test.args.args[0]] = None
        for call in nodes_of(test, ast.Call):
            if called(call) == "assertEqual":
                changes[call.func] = expression("torch.testing.assert_close")
            elif called(call) == "assertTrue":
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
    tree = script.tree
    settings = nodes_of(tree, ast.Assign)
    quiet: Changes = {n: None for n in settings if last_name(n.targets[0]) == "suppress_errors"}
    catching: list[ast.Try | ast.With] = [*nodes_of(tree, ast.Try)]
    catching += [n for n in nodes_of(tree, ast.With) if "suppress" in ast.unparse(n.items[0])]
    for some in (catching, *([node] for node in catching[:8])):
        yield _text(script, quiet | {node: node.body for node in some})
    threads = [n for n in nodes_of(tree, ast.Call) if called(n) in ("Thread", "Process")]
    for call in threads[:4]:
        given = {keyword.arg: ast.unparse(keyword.value) for keyword in call.keywords}
        direct = statements(f"{given.get('target')}(*{given.get('args', '()')})")
        yield _text(script, {script.statement(call): [*direct, script.statement(call)]})
    yield _text(script, quiet | _after_imports(script, _RAISE))


def _leaves(script: Script, call: ast.Call, eager: list[str]) -> list[str]:
    """Expressions for the tensors whose gradients may be wrong, the likeliest first."""
    tracked = [node for node, value in script.values.items() if value.get("requires_grad")]
    names = [n.id for n in tracked if isinstance(n, ast.Name) and n.id in bound(script.tree)]
    layers = []
    for node in script.tree.body:
        match node:
            case ast.Assign([ast.Name(name), *_], value) if script.kind(value) == "Module":
                layers.append(name)
    owners = [*layers, _as_callee(call.func), *eager]
    parameters = [f"list({owner}.parameters())" for owner in owners]
    return list(dict.fromkeys([*map(ast.unparse, call.args), *names, *parameters]))


def _gradient_checks(script: Script, call: ast.Call, eager: list[str]) -> Iterator[str]:
    """Statements that compare the gradients through one call with eager's."""
    text = ast.unparse(call)
    arguments = text[len(_as_callee(call.func)) :]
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
        if nodes_of(argument, ast.Call) and not isinstance(argument, ast.Starred):
            name = next((each for each in "xyz" if each not in taken), fresh("x", taken))
            taken.add(name)
            making.append(assign(name, argument))
            changes[argument] = ast.Name(name, ast.Load())
    return making, rewritten(call, changes)


def _value_checks(call: ast.Call, eager: list[str]) -> Iterator[str]:
    """Statements that compare one call with eager, by its results or its arguments."""
    text = ast.unparse(call)
    callee = _as_callee(call.func)
    arguments = text[len(callee) :]
    for tolerance in (_TOLERANT, ""):
        for other in eager:
            yield f"expected = {other}{arguments}\n" + _CLOSE.format(text, tolerance)
        yield _EAGER.format(text) + _CLOSE.format(text, tolerance)
    words = [ast.unparse(word) for word in call.args]
    inputs = f"import copy\ninputs = [{', '.join(words)}]\ncopies = copy.deepcopy(inputs)\n"
    in_eager = _EAGER.format(f"{callee}(*copies), copies")
    yield inputs + in_eager + _CLOSE.format(f"({callee}(*inputs), inputs)", _TOLERANT)

    uncompiled = f"torch.compiler.set_stance('force_eager')({callee}){arguments}"
    yield f"assert {text}.stride() == {uncompiled}.stride()"

    # The bug may be that only eager refuses the call.
    refusal = _EAGER.format(text).replace("expected = ", "")
    yield f"try:\n    {text}\nexcept Exception:\n    raise SystemExit\n{refusal}"


def _as_callee(node: ast.expr) -> str:
    """In parentheses where a call of it needs them, as a lambda does."""
    return ast.unparse(ast.Call(node, [], [])).removesuffix("()")


def _may_be_compiled(call: ast.Call) -> bool:
    callee = ast.unparse(call.func)
    return "compile(" in callee or not callee.startswith(("torch.", "print"))


def compared_with_eager(script: Script, line: int, *, gradients: bool) -> Iterator[str]:
    """`line` is where the oracle saw the difference, and `gradients` whether it was in one."""
    calls = nodes_of(script.tree, ast.Call)
    made = [call for call in calls if called(call) in ("compile", "export") and call.args]
    eager = [*dict.fromkeys(_as_callee(call.args[0]) for call in made)]
    there = [call for call in calls if call.lineno <= line <= (call.end_lineno or 0)]
    for call in sorted(filter(_may_be_compiled, there), key=lambda call: not call.args):
        statement = script.statement(call)
        making, named = _with_named_arguments(script, call)
        checks = list(_value_checks(named, eager))
        if gradients:
            checks[:0] = _gradient_checks(script, named, eager)
        # A statement that only makes the call gives way to the check. Any other stays after it.
        kept = [] if isinstance(statement, ast.Expr) else [statement]
        for check in checks:
            yield _text(script, {statement: [*making, *statements(check), *kept]})
