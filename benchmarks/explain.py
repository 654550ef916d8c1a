"""`regtrack explain` on every transition of some scripts: proven, unproven and time."""

import argparse
import json
import statistics
from pathlib import Path

from benchmarks.common import regtrack, scripts_in


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__ + " It reuses and adds stored trials.")
    parser.add_argument("--scripts", type=Path, help="a folder to run beside the founding repros")
    parser.add_argument("--start", default="2.8.0")
    parser.add_argument("--budget", default="600")
    parser.add_argument("--save", type=Path, help="a folder for each answer, to check its diff")
    given = parser.parse_args()
    proven, unproven = list[float](), list[float]()
    for script in scripts_in(given.scripts):
        bisected = regtrack("bisect", script, "--start", given.start, "--json", codes=(0, 1))
        for found in json.loads(bisected.output)["transitions"]:
            bounds = ("--start", found["before"], "--end", found["after"])
            done = regtrack(
                "explain", script, *bounds, "--budget", given.budget, "--json", codes=(0, 1)
            )
            answer = json.loads(done.output)
            (proven if answer["proven"] else unproven).append(done.seconds)
            names = ", ".join(function["name"] for function in answer["functions"])
            verdict = f"proven: {names}" if answer["proven"] else "unproven"
            print(
                f"{script.stem} {found['kind']} in {found['after']}: {done.seconds:.0f} s,"
                f" {verdict}",
                flush=True,
            )
            if given.save:
                given.save.mkdir(parents=True, exist_ok=True)
                (given.save / f"{script.stem}-{found['after']}.json").write_text(done.output)
    for name, times in (("proven", proven), ("unproven", unproven)):
        print(f"{name}: {len(times)}, median {statistics.median(times or [0]):.0f} s")


if __name__ == "__main__":
    main()
