"""Known torch bugs as strict expected failures in a project's own tests.

`pytest --regtrack FOLDER` collects that folder's repros and runs them on the installed torch.
`@pytest.mark.torch_bug(...)` marks a test of the project's own. Otherwise it does nothing.
"""

from __future__ import annotations

import sys
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from regtrack.worker.pytest_marker import MARKER, run_marked

if TYPE_CHECKING:
    from regtrack.documents import Result
    from regtrack.tracker.model.repro import Repro

_RESULTS = pytest.StashKey[dict[Path, "Result | str"]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    about = "Run the repros in this folder on the installed torch."
    parser.addoption("--regtrack", action="append", default=[], metavar="FOLDER", help=about)
    parser.addini("regtrack_repros", about, type="paths")


def _folders(config: pytest.Config) -> list[Path]:
    given = [config.invocation_params.dir / folder for folder in config.getoption("regtrack")]
    return [folder.resolve() for folder in (*given, *config.getini("regtrack_repros"))]


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", MARKER)
    for folder in _folders(config):
        if not folder.is_dir():
            raise pytest.UsageError(f"--regtrack: {folder} is not a folder.")
        if config.getoption("regtrack") or config.args_source != pytest.Config.ArgsSource.ARGS:
            config.args.append(str(folder))


def _is_repro(path: Path, config: pytest.Config) -> bool:
    return (
        path.suffix == ".py"
        and path.name[0] not in "._"
        and path.name != "conftest.py"
        and path.parent.resolve() in _folders(config)
    )


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> Generator[None, Any, Any]:
    """A repro runs when it is imported, so nothing else may collect it."""
    collectors = yield
    return (
        [ReproFile.from_parent(parent, path=file_path)]
        if _is_repro(file_path, parent.config)
        else collectors
    )


class ReproFile(pytest.File):
    """A repro as pytest collects it, without importing it."""

    def collect(self) -> Iterator[pytest.Item]:
        from regtrack.support.errors import RegtrackError
        from regtrack.tracker.catalog.repro import load_repro

        try:
            yield ReproItem.from_parent(self, name=self.path.stem, repro=load_repro(self.path))
        except RegtrackError as error:
            raise self.CollectError(f"{error} {error.tip}") from error


def _run(paths: list[Path]) -> dict[Path, Result | str]:
    """Each repro's result, or the error that kept it from running. That spoils no other's."""
    from regtrack import RegtrackError, Session

    try:
        return dict(zip(paths, Session().run(paths, torch=sys.executable)["results"], strict=True))
    except RegtrackError as error:
        if len(paths) == 1:
            return {paths[0]: f"{error} {error.tip}"}
    return _run(paths[: len(paths) // 2]) | _run(paths[len(paths) // 2 :])


class ReproItem(pytest.Item):
    """The test that runs one repro, and compares its outcome with its header."""

    def __init__(self, *, repro: Repro, **options: Any) -> None:
        super().__init__(**options)
        self.repro = repro

    def _result(self) -> Result:
        """All that were selected run together, sharing one import of torch."""
        results = self.config.stash.setdefault(_RESULTS, {})
        if not results and not hasattr(self.config, "workerinput"):  # xdist deals them out singly
            paths = [item.path for item in self.session.items if isinstance(item, ReproItem)]
            results.update(_run(paths))
        if self.path not in results:
            results.update(_run([self.path]))
        result = results[self.path]
        if isinstance(result, str):
            pytest.fail(result, pytrace=False)
        return result

    def runtest(self) -> None:
        from regtrack.tracker.model import marker

        result = self._result()
        outcome = result["outcome"]
        torch = f"torch {result['torch']}"
        expected = marker.expected(self.repro.header, result["device"], result["torch"])
        if outcome == "skip" or outcome == expected == "other":
            pytest.skip(f"no evidence on {torch}: {result['failure']}")
        if outcome == expected == "bug":
            pytest.xfail(f"known bug on {torch}: {result['failure']}")
        if outcome == "pass" and expected != "pass":
            pytest.fail(
                f"[XPASS(strict)] The bug is gone on {torch}. Update `affected` in its header.",
                pytrace=False,
            )
        if outcome != "pass":
            what = "The bug shows" if outcome == "bug" else "It fails in another way"
            pytest.fail(
                f"{what} on {torch}: {result['failure']} (regtrack log {result['trial']})",
                pytrace=False,
            )

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.repro.header.title or self.name


def _answer(question: str) -> Sequence[str]:
    from regtrack.tracker.run.marker import answer

    return answer(question)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    return (yield from run_marked(item, _answer))
