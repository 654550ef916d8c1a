"""`regtrack bisect` beside the usual loop of `uv pip install --force-reinstall` and a run.

Both search 60 nightlies, repacked from a real wheel and served on a loopback link of 50 MB/s.
The bug is a wrong value, and the script has no header.
"""

import argparse
import json
import os
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from uv import find_uv_bin

from benchmarks.common import RUNS, compared, regtrack, scratch, timed
from benchmarks.nightlies import NATIVE_DAY, publish, version
from tests.support.servers import WheelIndex

DAYS = 60
# The function that breaks, the day on which it does, and whether the cause is in the library.
SEARCHES = {
    "first": ("relu", 23, False),
    "another repro": ("elu", 41, False),
    "a native cause": ("selu", 11, True),
}
_BROKEN = """
_stock_{0} = {0}
def {0}(input):
    if {1}:
        return _stock_{0}(input) + 1
    return _stock_{0}(input)
"""
_SCRIPT = """import torch
torch.testing.assert_close(torch.nn.functional.{0}(torch.zeros(3)), torch.zeros(3))
"""


class Cost(NamedTuple):
    """What one search took."""

    seconds: float
    megabytes: float


def planted(day: int) -> str:
    return "".join(
        _BROKEN.format(name, f"{NATIVE_DAY} >= {first}" if native else day >= first)
        for name, first, native in SEARCHES.values()
    )


def usual_loop(folder: Path, script: Path, url: Callable[[int], str]) -> str:
    """It trusts both ends, takes any failure for the bug, and keeps uv's cache."""
    uv = find_uv_bin()
    env = {"UV_CACHE_DIR": str(folder / "uv")}
    good = 1
    bad = DAYS
    timed(uv, "venv", "--allow-existing", "--python", sys.executable, folder / "env", env=env)
    while bad - good > 1:
        day = (good + bad) // 2
        install = ("pip", "install", "--force-reinstall", "--python", folder / "env")
        done = timed(uv, *install, url(day), url(0), "numpy", env=env)
        if done.code:
            sys.exit(done.output)
        good, bad = (good, day) if timed(folder / "env/bin/python", script).code else (day, bad)
    return version(bad)


def ours(script: Path) -> str:
    done = regtrack("bisect", script, "--start", version(1), "--end", version(DAYS), "--json")
    return " ".join(found["after"] for found in json.loads(done.output)["transitions"])


def cost(index: Any, search: Callable[[], str], day: int) -> Cost:
    os.sync()  # or it pays for the writes of the search before it
    start = time.monotonic()
    index.sent = 0
    if (found := search()) != version(day):
        sys.exit(f"It found {found}, not {version(day)}.")
    return Cost(time.monotonic() - start, index.sent / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=RUNS)
    runs = parser.parse_args().runs
    own, loop = defaultdict[str, list[Cost]](list), defaultdict[str, list[Cost]](list)
    index: Any
    with scratch() as published, closing(WheelIndex()) as index:
        wheels = publish(index, published / "wheels", range(1, DAYS + 1), planted)
        index.rate = 50e6
        os.environ["REGTRACK_NIGHTLY_INDEX"] = index.root

        def url(day: int) -> str:
            return f"{index.root}/{quote(wheels[day].name)}"

        for _ in range(runs):
            with scratch() as folder:
                os.environ["REGTRACK_HOME"] = str(folder / "home")
                for name, (function, day, _) in SEARCHES.items():
                    (path := folder / f"{function}.py").write_text(_SCRIPT.format(function))
                    loop[name].append(cost(index, partial(usual_loop, folder, path, url), day))
                    own[name].append(cost(index, partial(ours, path), day))
                    print(f"  {name}: {own[name][-1]} against {loop[name][-1]}", flush=True)
    for name in SEARCHES:
        sides = own[name], loop[name]
        times = compared(*([each.seconds for each in side] for side in sides))
        fetched = (statistics.median(each.megabytes for each in side) for side in sides)
        print(f"{name}: {times};", " against ".join(f"{size:.0f} MB" for size in fetched))


if __name__ == "__main__":
    main()
