"""`regtrack bisect` beside the usual loop of `uv pip install --force-reinstall` and a run.

Both search 60 nightlies, repacked from a real wheel and served on a loopback link of 50 MB/s.
"""

import argparse
import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from uv import find_uv_bin

from benchmarks.common import regtrack, scratch, timed
from benchmarks.nightlies import NATIVE_DAY, publish, version
from tests.support.servers import WheelIndex
from tests.support.world import with_header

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
        raise RuntimeError("cannot tell the size u0")
    return _stock_{0}(input)
"""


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


def cost(index: Any, search: Callable[[], str], day: int) -> tuple[float, float]:
    os.sync()  # or it pays for the writes of the search before it
    start = time.monotonic()
    index.sent = 0
    if (found := search()) != version(day):
        sys.exit(f"It found {found}, not {version(day)}.")
    return time.monotonic() - start, index.sent / 1e6


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    index: Any
    with scratch() as folder, closing(WheelIndex()) as index:
        wheels = publish(index, folder / "wheels", range(1, DAYS + 1), planted)
        index.rate = 50e6
        os.environ |= {"REGTRACK_HOME": str(folder / "home"), "REGTRACK_NIGHTLY_INDEX": index.root}

        def url(day: int) -> str:
            return f"{index.root}/{quote(wheels[day].name)}"

        for name, (function, day, _) in SEARCHES.items():
            body = f"import torch\ntorch.nn.functional.{function}(torch.ones(1))\n"
            signature = 'signature = { type = "RuntimeError", message = "cannot tell" }'
            (path := folder / f"{function}.py").write_text(with_header(body, signature))
            loop = cost(index, partial(usual_loop, folder, path, url), day)
            own = cost(index, partial(ours, path), day)
            print(
                f"{name}: {own[0]:.0f} s and {own[1]:.0f} MB,"
                f" against {loop[0]:.0f} s and {loop[1]:.0f} MB; {loop[0] / own[0]:.2f}x",
                flush=True,
            )


if __name__ == "__main__":
    main()
