"""Run FILE.py::Class::test. Only a test that really ran can pass."""

from __future__ import annotations

import os
from typing import Any, Generator

import pytest

from . import chain


class _Watcher:
    def __init__(self) -> None:
        self.passed = 0
        self.error: BaseException | None = None
        self.skipped = ""

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.failed and call.excinfo:
            self.error = self.error or call.excinfo.value
        elif report.skipped:
            reason = (
                report.longrepr[-1] if isinstance(report.longrepr, tuple) else "expected failure"
            )
            self.skipped = f"the test was skipped ({reason})"
        elif report.passed and report.when == "call":
            self.passed += 1

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            last = str(report.longrepr).strip().splitlines()[-1].lstrip("E ")
            self.skipped = f"the test was not collected ({last})"


def run_test(path: str, node: str) -> dict[str, Any]:
    watcher = _Watcher()
    folder = os.path.dirname(path)
    # A project's own pytest settings name plugins that the build does not have.
    options = ["-c", os.devnull, "--rootdir", folder, "--confcutdir", folder]
    code = pytest.main([f"{path}::{node}", "-xsq", "-p", "no:cacheprovider", *options], [watcher])
    if watcher.error:
        return {"chain": chain.describe(watcher.error)}
    if watcher.passed and code == 0 and not watcher.skipped:
        return {}
    return {"skip": watcher.skipped or f"pytest ran no test called {node} to a pass or a failure"}
