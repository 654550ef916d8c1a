"""A reduced script as a test: a method in PyTorch's own style, or a guard for a user's suite."""

import ast
import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from regtrack.tools.scripts.script import Script
from regtrack.tools.scripts.syntax import (
    Changes,
    Definition,
    assign,
    bound,
    expression,
    fresh,
    is_main_guard,
    rewritten,
)

_UPSTREAM = """\
{imports}
from torch.testing._internal.common_device_type import instantiate_device_type_tests
from {base} import TestCase, run_tests
{outside}

class {suite}(TestCase):
{method}

instantiate_device_type_tests({suite}, globals(){only_for})

if __name__ == "__main__":
    run_tests()
"""
_GUARD = """\
import pytest
{imports}
{outside}

@pytest.mark.xfail(
    torch.__version__.partition("+")[0] == {version!r}, reason={reason!r}, strict=True
)
{method}
"""
_FACTORY = re.compile(
    r"torch\.(rand|randn|randint|randperm|tensor|ones|zeros|empty|full|arange|linspace|eye)"
)
_LAYER = re.compile(r"(torch\.)?nn\.[A-Z]\w+")
_SETTING = re.compile(r"(torch\._\w+\.config)\.([\w.]+)")
# By a pattern over a reduced script, which has the lowest backend that shows its bug.
_UPSTREAM_FILES = {
    r"aoti_|aot_compile": "test/inductor/test_aot_inductor.py",
    r"export\(": "test/export/test_export.py",
    r"DTensor|distributed\.tensor": "test/distributed/tensor/test_dtensor_compile.py",
    r"(?s)autograd\.Function.*backend=.eager": "test/dynamo/test_autograd_function.py",
    r"backend=.eager": "test/dynamo/test_repros.py",
    r"backend=.aot_eager": "test/dynamo/test_aot_autograd.py",
    r"\bcond\(|while_loop\(": "test/inductor/test_control_flow.py",
    r"capture_\w+ = True|\.(item|tolist)\(\)|nonzero": "test/inductor/test_unbacked_symints.py",
    r"": "test/inductor/test_torchinductor.py",
}


class _Parts(NamedTuple):
    """A script's top-level statements, by where they go in a test file."""

    imports: list[str]
    outside: list[str]  # at the top of the file
    decorators: list[str]
    body: list[str]

    def filled(self, template: str, head: str, margin: str, **more: str) -> str:
        body = textwrap.indent("\n".join(["torch._dynamo.reset()", *self.body]), "    ")
        method = textwrap.indent("\n".join([*self.decorators, head, body]), margin)
        imports = "\n".join(self.imports)
        outside = "\n".join(self.outside)
        return template.format(imports=imports, outside=outside, method=method, **more)


def _without_main_guard(script: Script) -> Script:
    """Inside a test that pytest imports, code under `if __name__ == "__main__"` would never run."""
    statements: list[ast.stmt] = []
    for node in script.tree.body:
        if is_main_guard(node):
            statements += node.body
        else:
            statements.append(node)
    return Script(ast.unparse(ast.Module(statements, [])))


def upstream_file(source: str) -> str:
    """The file of PyTorch's test suite that suits the script's layer."""
    return next(file for pattern, file in _UPSTREAM_FILES.items() if re.search(pattern, source))


def _parts(tree: ast.Module, *, nested: bool) -> _Parts:
    """With `nested` all goes into the test. Otherwise definitions and globals stay outside."""
    parts = _Parts([], [], [], [])
    last = max((n for n, node in enumerate(tree.body) if isinstance(node, Definition)), default=-1)
    for number, node in enumerate(tree.body):
        text = ast.unparse(node)
        setting = isinstance(node, ast.Assign) and _SETTING.fullmatch(ast.unparse(node.targets[0]))
        if isinstance(node, ast.Import | ast.ImportFrom):
            parts.imports.append(text)
        elif setting and isinstance(node, ast.Assign):
            value = ast.unparse(node.value)
            parts.decorators.append(f"@{setting[1]}.patch({setting[2]!r}, {value})")
        elif nested:
            parts.body.append(re.sub(r"(?m)^( +)global ", r"\1nonlocal ", text))
        elif number <= last:
            parts.outside.append(text)
        else:
            parts.body.append(text)
    if not nested and parts.outside:
        used = {name for text in parts.outside for name in re.findall(r"\w+", text)}
        shared = sorted(bound(ast.Module(tree.body[last + 1 :], [])) & used)
        parts.body[:0] = [f"global {name}" for name in shared]
    return parts


def _on_any_device(script: Script) -> Changes:
    """Each tensor and layer that the script makes goes to the test's device."""
    changes: Changes = {}
    device = ast.keyword("device", expression("device"))
    for node in ast.walk(script.tree):
        if isinstance(node, ast.Constant) and node.value in ("cuda", "cuda:0"):
            changes[node] = device.value
        if not isinstance(node, ast.Call):
            continue
        called = ast.unparse(node.func)
        makes_layer = _LAYER.fullmatch(called) and not called.endswith(("Parameter", "Module"))
        if _FACTORY.fullmatch(called):
            others = [each for each in node.keywords if each.arg != "device"]
            changes[node] = ast.Call(node.func, node.args, [*others, device])
        elif isinstance(node.func, ast.Attribute) and node.func.attr == "cuda" and not node.args:
            moved = ast.Attribute(node.func.value, "to", ast.Load())
            changes[node] = ast.Call(moved, [device.value], [])
        elif makes_layer:
            changes[node] = ast.Call(ast.Attribute(node, "to", ast.Load()), [device.value], [])
    return changes


def _compared_with_eager(script: Script) -> Changes:
    """Checks become assertEqual, and a bare call of a compiled function gets one."""
    changes: Changes = {}
    for node in script.tree.body:
        match node:
            case ast.Expr(ast.Call(callee)) if ast.unparse(callee).endswith("assert_close"):
                changes[callee] = expression("self.assertEqual")
                call = script.parents[callee]
                for each in getattr(call, "keywords", ()):
                    if each.arg not in ("rtol", "atol", "equal_nan"):
                        changes[each] = None
            case ast.Expr(ast.Call(ast.Call(maker, [function, *_]) as compiled, args, keywords)):
                if ast.unparse(maker) == "torch.compile":
                    # The inputs are made once, since they may be random.
                    name = fresh("args", script.names)
                    given: list[ast.expr] = [ast.Starred(expression(name), ast.Load())]
                    calls: list[ast.expr] = [
                        ast.Call(each, given, keywords) for each in (compiled, function)
                    ]
                    check = ast.Call(expression("self.assertEqual"), calls, [])
                    changes[node] = [assign(name, ast.Tuple(args, ast.Load())), ast.Expr(check)]
    return changes


def upstream_tests(script: Script, name: str, device: str) -> Iterator[str]:
    """The most idiomatic first. Later ones stay closer to the script, in case the bug needs it.

    The class is named after the bug, since a namesake in the file that it is pasted into would
    vanish. A wording that does not follow the test's device runs only for the bug's `device`.
    """
    script = _without_main_guard(script)
    comparing = _compared_with_eager(script)
    generic = _on_any_device(script)
    suite = f"Test{name.title().replace('_', '')}Regression"
    is_inductors = upstream_file(script.source).startswith("test/inductor/")
    # Inductor's own base class gives each test a fresh cache.
    base = "torch._inductor.test_case" if is_inductors else "torch.testing._internal.common_utils"
    for changes, nested in ((comparing | generic, True), (comparing, False), ({}, False)):
        tree = rewritten(script.tree, changes)
        is_generic = nested and "cuda" not in ast.unparse(tree)
        yield _parts(tree, nested=nested).filled(
            _UPSTREAM,
            f"def test_{name}(self, device):",
            "    ",
            suite=suite,
            base=base,
            only_for="" if is_generic else f", only_for=({device!r},)",
        )


def guards(script: Script, name: str, version: str, reason: str) -> Iterator[str]:
    """A strict expected failure on `version`, and a plain test on any other."""
    script = _without_main_guard(script)
    for nested in (True, False):
        parts = _parts(script.tree, nested=nested)
        yield parts.filled(_GUARD, f"def test_{name}():", "", version=version, reason=reason)
