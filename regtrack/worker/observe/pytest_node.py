"""Hear from pytest how each test ended. Only a test that really ran can pass."""

from __future__ import annotations

import inspect
import os
from typing import Any, Generator

import pytest


def _name(node_id: str) -> str:
    return node_id.partition("::")[2]


def _source_name(item: Any) -> str:
    """A test's name as it is written. torch's generators rename it for each device and case."""
    function = inspect.unwrap(getattr(item, "function", _name))
    return str(getattr(function, "__qualname__", "")).replace(".", "::")


def _is_meant(wanted: str, name: str) -> bool:
    """A class means all of its tests, and a test's own name will do without its class."""
    return f"::{wanted}::" in f"::{name.partition('[')[0]}::" or name == wanted


class Chooser:
    """A pytest plugin that keeps only the tests that a name stands for."""

    def __init__(self, wanted: str, suite: Any) -> None:
        self._wanted = wanted
        self._suite = suite

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        wanted = self._wanted
        chosen = [item for item in items if _name(item.nodeid) == wanted]
        chosen = chosen or [item for item in items if _is_meant(wanted, _name(item.nodeid))]
        if not chosen:
            device = os.environ.get("REGTRACK_DEVICE", "cpu")
            written = [item for item in items if _is_meant(wanted, _source_name(item))]
            chosen = [
                item for item in written if getattr(item.cls, "device_type", device) == device
            ]
        if not chosen:
            self._suite.skips.append(f"the file has no test called {wanted} for this device")
        items[:] = chosen


class Watcher:
    """A pytest plugin that collects how each test ended."""

    def __init__(self, suite: Any) -> None:
        self._suite = suite

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._suite.begin(_name(nodeid))

    def pytest_runtest_logfinish(self) -> None:
        self._suite.begin("")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.failed and call.excinfo:
            self._suite.fails(call.excinfo.value)
        elif report.skipped:
            said = report.longrepr
            self._suite.is_skipped(said[-1] if isinstance(said, tuple) else "expected failure")
        elif report.passed and report.when == "call":
            self._suite.passes()

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            last = str(report.longrepr).strip().splitlines()[-1].lstrip("E ")
            self._suite.skips.append(f"not collected: {last}")
