"""Running the program and timing it."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from regtrack.tracker.catalog.folders import Catalog

REGTRACK = (sys.executable, "-m", "regtrack")
RUNS = 3  # of a benchmark that gives medians


class Timed(NamedTuple):
    """A command that has ended, with its wall time."""

    seconds: float
    code: int
    output: str


def timed(*command: object, env: Mapping[str, str] | None = None, cores: int = 0) -> Timed:
    allowed = sorted(os.sched_getaffinity(0))[: cores or None]
    start = time.monotonic()
    done = subprocess.run(
        [*map(str, command)],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        preexec_fn=lambda: os.sched_setaffinity(0, allowed),
    )
    return Timed(time.monotonic() - start, done.returncode, done.stdout or done.stderr)


def regtrack(*arguments: object, cores: int = 0, codes: Sequence[int] = (0,)) -> Timed:
    done = timed(*REGTRACK, *arguments, cores=cores)
    if done.code not in codes:
        sys.exit(f"regtrack {arguments[0]} exited with {done.code}:\n{done.output}")
    return done


def compared(ours: Sequence[float], theirs: Sequence[float]) -> str:
    """The medians of paired times and of their ratios, with the lowest and the highest ratio."""
    ratios = [other / own for own, other in zip(ours, theirs, strict=True)]
    return (
        f"{statistics.median(ours):.1f} s against {statistics.median(theirs):.1f} s,"
        f" {statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
    )


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder with its own database, so that no stored trial is reused and none is added."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["REGTRACK_DB"] = f"{folder}/results.db"
        yield Path(folder)


def scripts_in(folder: Path | None) -> list[Path]:
    """The founding repros with a folder's scripts, or else the corpus as far as a CPU runs it."""
    catalog = Catalog([])
    repros = [catalog.find(name) for name in catalog.paths]
    if folder is None:
        return [repro.path for repro in repros if "cuda" not in repro.header.needs]
    founding = [repro.path for repro in repros if "founding" in repro.header.tags]
    return founding + sorted(folder.resolve().glob("*.py"))
