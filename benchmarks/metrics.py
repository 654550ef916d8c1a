"""`bisect --metric` on noisy numbers: record timing noise, simulate searches, or plant changes."""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

from benchmarks.common import regtrack, scratch
from benchmarks.nightlies import publish, version
from tests.support.servers import WheelIndex
from tests.support.simulations import NOISE, noisy_search

DAYS = 8
SLOWER = 6
LARGER = 3
WORKLOAD = "import torch\nfor _ in range(30):\n    torch.nn.functional.relu(torch.ones(1))\n"
_PLANTED = """
def relu(input):
    held = b"x" * {bytes} if not hasattr(relu, "called") else None
    relu.called = True
    for _ in range({rounds}):
        sum(range(50_000))
"""


@contextmanager
def busy_core() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def record() -> None:
    work = "import time\ns = time.perf_counter()\nsum(range(10**7))\nprint(time.perf_counter() - s)"
    with busy_core():
        times = [float(subprocess.check_output([sys.executable, "-c", work])) for _ in range(200)]
    middle = statistics.median(times)
    NOISE.write_text(json.dumps([round(each / middle, 3) for each in times]) + "\n")


def simulate() -> None:
    chance = random.Random(1)
    print(f"the noise has a deviation of {statistics.stdev(json.loads(NOISE.read_text())):.1%}")
    for change in (0.2, 0):
        verdicts, trials = zip(*(noisy_search(chance, change) for _ in range(1000)), strict=True)
        print(
            f"{change:.0%} slower: {Counter(verdicts)}; median {statistics.median(trials)} trials"
        )


def plant(metric: str, first: int, day: int) -> None:
    def planted(night: int) -> str:
        rounds = 24 if night >= SLOWER else 20
        size = 200_000_000 if night >= LARGER else 0
        return _PLANTED.format(bytes=size, rounds=rounds)

    index: Any
    with scratch() as folder, closing(WheelIndex()) as index:
        publish(index, folder / "wheels", range(1, DAYS + 1), planted)
        os.environ |= {"REGTRACK_HOME": str(folder / "home"), "REGTRACK_NIGHTLY_INDEX": index.root}
        (script := folder / "workload.py").write_text(WORKLOAD)
        bounds = ("--start", version(first), "--end", version(DAYS), "--json")
        with busy_core():
            done = regtrack("bisect", script, "--metric", metric, *bounds, codes=(0, 1))
        found = [(t["after"], t["interval"]) for t in json.loads(done.output)["transitions"]]
        print(f"{metric}: planted on {version(day)}, found {found} in {done.seconds:.0f} s")


def main() -> None:
    parts: dict[str, Callable[[], None]] = {
        "record": record,
        "simulate": simulate,
        "memory": partial(plant, "memory", 1, LARGER),
        "time": partial(plant, "time", LARGER, SLOWER),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()


if __name__ == "__main__":
    main()
