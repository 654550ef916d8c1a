"""`regtrack bisect` beside the usual loop of `uv pip install --force-reinstall` and a run.

Both search the same real wheel, repacked into nightlies and served on loopback.
"""

import argparse
import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import quote

from uv import find_uv_bin

from benchmarks.common import regtrack, scratch, timed
from tests.support.planted import BUG_DAYS, REPRO, serve_nightlies, version
from tests.support.servers import WheelIndex

FIRST, LAST = 1, BUG_DAYS[-1]


def usual_loop(folder: Path, script: Path, url: Callable[[int], str]) -> float:
    """It trusts both ends, takes any failure for the bug, and keeps uv's cache."""
    uv, env = find_uv_bin(), {"UV_CACHE_DIR": str(folder / "uv")}
    start, good, bad = time.monotonic(), FIRST, LAST
    timed(uv, "venv", "--allow-existing", "--python", sys.executable, folder / "env", env=env)
    while bad - good > 1:
        day = (good + bad) // 2
        install = ("pip", "install", "--force-reinstall", "--python", folder / "env")
        done = timed(uv, *install, url(day), url(0), "numpy", env=env)
        if done.code:
            sys.exit(done.output)
        good, bad = (good, day) if timed(folder / "env/bin/python", script).code else (day, bad)
    if bad != BUG_DAYS[0]:
        sys.exit("The usual loop found the wrong day.")
    return time.monotonic() - start


def ours(script: Path) -> float:
    done = regtrack("bisect", script, "--start", version(FIRST), "--end", version(LAST), "--json")
    if [found["after"] for found in json.loads(done.output)["transitions"]] != [
        version(BUG_DAYS[0])
    ]:
        sys.exit("regtrack found the wrong day.")
    return done.seconds


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    index: Any
    with scratch() as folder, closing(WheelIndex()) as index:
        makers = serve_nightlies(index, folder / "wheels", faults=False)
        wheels = {day: makers[day]() for day in range(FIRST, LAST + 1)}
        for wheel in wheels.values():
            index.add(wheel.name, wheel)
        wheels[0] = next((folder / "wheels").glob("triton-*"))
        os.environ |= {"REGTRACK_HOME": str(folder / "home"), "REGTRACK_NIGHTLY_INDEX": index.root}
        for name, script in (
            ("first", "a"),
            ("next, another repro", "b"),
            ("next, the same repro", "a"),
        ):
            (path := folder / f"{script}.py").write_text(REPRO)
            usual = usual_loop(folder, path, lambda day: f"{index.root}/{quote(wheels[day].name)}")
            seconds = ours(path)
            print(
                f"{name}: {seconds:.1f} s against {usual:.1f} s, {usual / seconds:.2f}x", flush=True
            )


if __name__ == "__main__":
    main()
