"""Scripts that are tests: record each test's result, and run those that nothing calls."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib
import inspect
import os
import sys
from typing import Any, Callable

from .. import torch_hooks
from ..hooking import AbsentHookError, lookup
from ..importing import when_imported
from ..report import Report
from . import chain
from .asides import Asides


class Suite:
    """What the tests came to, whichever runner ran them."""

    def __init__(self, report: Report, asides: Asides) -> None:
        self._report = report
        self._asides = asides
        self.passed = 0
        self.failed = 0
        self.skips: list[str] = []
        self.notes: list[str] = []
        self.started = False
        self.unprompted = False  # the worker ran tests that the script itself does not

    def summary(self) -> dict[str, Any] | None:
        """None when the script is no test."""
        if not (self.started or self.skips):
            return None
        skipped = [reason[:300] for reason in self.skips[:20]]
        return {
            "passed": self.passed,
            "skipped": skipped,
            "started": self.started,
            "unprompted": self.unprompted,
        }

    def begin(self, name: str) -> None:
        """What is reported from now on belongs to this test. With an empty name, to none."""
        self._report.test = name
        self._report.add(test=name[:300])

    def passes(self) -> None:
        self.passed += 1
        self._report.add(test_ended=["passed", ""])

    def fails(self, error: BaseException) -> None:
        self.failed += 1
        self._asides.add("test", chain.describe(error))
        self._report.add(test_ended=["failed", ""])

    def is_skipped(self, reason: str) -> None:
        self.skips.append(reason)
        self._report.add(test_ended=["skipped", reason[:300]])

    def watch(self) -> None:
        when_imported("unittest.result", self._watch_unittest)
        when_imported("pytest", self._watch_pytest)

    def _watch_unittest(self, module: Any) -> None:
        def on(name: str, hear: Callable[..., object]) -> None:
            stock = getattr(module.TestResult, name)

            def method(result: Any, *args: Any) -> Any:
                self.started = True
                hear(*args)
                return stock(result, *args)

            setattr(module.TestResult, name, method)

        def failed(*args: Any) -> None:
            if args[-1]:
                self.fails(args[-1][1].with_traceback(args[-1][2]))

        def skipped(test: Any, reason: object) -> None:
            if not self._report.test and hasattr(test, "_testMethodName"):
                self.begin(_name(test))  # Python 3.12.1 starts no test that it skips
            self.is_skipped(str(reason))

        on("startTestRun", lambda: None)
        on("startTest", lambda test: self.begin(_name(test)))
        on("stopTest", lambda test: self.begin(""))
        for name in ("addSuccess", "addUnexpectedSuccess"):
            on(name, lambda test: self.passes())
        for name in ("addError", "addFailure", "addSubTest", "addExpectedFailure"):
            on(name, failed)
        on("addSkip", skipped)

    def _watch_pytest(self, pytest: Any) -> None:
        from .pytest_node import Watcher

        stock = pytest.main

        def main(args: Any = None, plugins: Any = None) -> Any:
            self.started = True
            return stock(args, [*(plugins or ()), Watcher(self)])

        pytest.main = main

    def run_pytest(self, path: str, node: str) -> None:
        folder = os.path.dirname(path)
        # A project's own pytest settings name plugins that the build does not have.
        options = ["-c", os.devnull, "--rootdir", folder, "--confcutdir", folder, "--assert=plain"]
        pytest = importlib.import_module("pytest")  # first, since that imports the next
        from .pytest_node import Chooser

        arguments = [path, "-sq", "-p", "no:cacheprovider", *options]
        pytest.main(arguments, [Chooser(node, self)] if node else [])
        if node and self.skips:  # the one test that was asked for
            self.passed = 0

    def run_uncalled(self, source: str, names: dict[str, Any]) -> None:
        if self.started or not (uncalled := _uncalled(source)):
            return
        import unittest

        if "pytest" in names:
            self.notes.append("ran its tests with pytest, since nothing calls them")
            self.unprompted = True
            return self.run_pytest(names["__file__"], "")
        tests = unittest.TestSuite()
        for name, value in list(names.items()):
            if isinstance(value, type) and issubclass(value, unittest.TestCase):
                # torch's generators replace a class by one for each device.
                if value.__module__ == "__main__" or name.startswith(tuple(uncalled)):
                    tests.addTests(unittest.defaultTestLoader.loadTestsFromTestCase(value))
            elif name in uncalled and isinstance(value, type):
                for method in (m for m in vars(value) if m.startswith("test")):
                    tests.addTests(self._cases(getattr(value(), method)))
            elif name in uncalled and callable(value):
                tests.addTests(self._cases(value))
        if tests.countTestCases():
            self.notes.append(f"ran {', '.join(uncalled)}, which nothing calls")
            self.unprompted = True
            unittest.TextTestRunner(sys.stderr).run(tests)

    def _cases(self, function: Any) -> list[Any]:
        import unittest

        parameters = inspect.signature(function).parameters.values()
        needed = [p.name for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]
        device = os.environ.get("REGTRACK_DEVICE", "cpu")
        if unknown := set(needed) - {"self", "device"}:
            self.skips.append(f"{function.__name__} needs {', '.join(sorted(unknown))}")
            return []
        given = {"device": device} if "device" in needed else {}
        if "self" not in needed:
            call = functools.wraps(function)(lambda: function(**given))
            call.__name__ = function.__qualname__  # unittest takes this for the test's name
            return [unittest.FunctionTestCase(call)]
        base: Any = unittest.TestCase
        with contextlib.suppress(ImportError, AbsentHookError):  # its assertEqual knows tensors
            base = lookup(torch_hooks.TEST_CASE)
        test = functools.wraps(function)(lambda case: function(case, **given))
        members = {"test": test, "device": device, "device_type": device, "common": _common}
        members["id"] = lambda case: function.__qualname__
        return [type("Pasted", (base,), members)("test")]


def _name(test: Any) -> str:
    """As pytest would name it within its file: Class::test."""
    name: str = test.id()
    module = f"{type(test).__module__}."
    return (name[len(module) :] if name.startswith(module) else name).replace(".", "::", 1)


def _common(case: Any, function: Any, inputs: Any, **_: Any) -> None:
    """What Inductor's own tests mean by `self.common`."""
    import copy

    import torch

    expected = function(*copy.deepcopy(inputs))
    case.assertEqual(torch.compile(function)(*inputs), expected)


def _uncalled(source: str) -> list[str]:
    tree = ast.parse(source)
    generators = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and "instantiate" in getattr(node.func, "id", "")
    ]
    harmless = {id(word) for call in generators for word in call.args}
    used = {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and id(n) not in harmless}

    def is_test(node: ast.stmt) -> bool:
        if isinstance(node, ast.ClassDef):
            named = node.name.startswith("Test") or "Test" in "".join(map(ast.dump, node.bases))
            return named and any(map(is_test, node.body))
        return isinstance(node, ast.FunctionDef) and node.name.startswith("test")

    return [
        name for node in tree.body if is_test(node) and (name := vars(node)["name"]) not in used
    ]
