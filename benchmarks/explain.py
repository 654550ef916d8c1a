"""`regtrack explain` on every transition of some scripts: its verdict and its time."""

import argparse
import json
import statistics
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import regtrack, scripts_in


def transitions(script: Path, start: str) -> Iterator[tuple[str, str]]:
    bisected = regtrack("bisect", script, "--start", start, "--json", codes=(0, 1))
    return ((t["before"], t["after"]) for t in json.loads(bisected.output)["transitions"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__ + " It reuses and adds stored trials.")
    parser.add_argument("names", nargs="*", help="only the scripts with these names")
    parser.add_argument("--scripts", type=Path, help="a folder to run beside the founding repros")
    parser.add_argument("--start", default="2.8.0")
    parser.add_argument("--budget", default="600")
    parser.add_argument("--save", type=Path, help="a folder for each answer, to check its diff")
    given = parser.parse_args()
    times = defaultdict[str, list[float]](list)
    for script in scripts_in(given.scripts):
        if given.names and script.stem not in given.names:
            continue
        for before, after in transitions(script, given.start):
            options = ("--start", before, "--end", after, "--budget", given.budget, "--json")
            done = regtrack("explain", script, *options, codes=(0, 1))
            answer = json.loads(done.output)
            times[answer["verdict"]].append(done.seconds)
            names = ", ".join(function["name"] for function in answer["functions"])
            print(
                f"{script.stem}, {before} to {after}: {done.seconds:.0f} s, {answer['verdict']}",
                names,
                flush=True,
            )
            if given.save:
                given.save.mkdir(parents=True, exist_ok=True)
                (given.save / f"{script.stem}-{after}.json").write_text(done.output)
    for verdict, seconds in times.items():
        print(f"{verdict}: {len(seconds)}, median {statistics.median(seconds):.0f} s")


if __name__ == "__main__":
    main()
