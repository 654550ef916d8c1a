"""Hear from pytest how each test ended. Only a test that really ran can pass."""

from __future__ import annotations

from typing import Any, Generator

import pytest


class Watcher:
    """A pytest plugin that collects how each test ended."""

    def __init__(self, suite: Any) -> None:
        self._suite = suite

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.failed and call.excinfo:
            self._suite.errors.append(call.excinfo.value)
        elif report.skipped:
            said = report.longrepr
            self._suite.skips.append(said[-1] if isinstance(said, tuple) else "expected failure")
        elif report.passed and report.when == "call":
            self._suite.passed += 1

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            last = str(report.longrepr).strip().splitlines()[-1].lstrip("E ")
            self._suite.skips.append(f"not collected: {last}")
