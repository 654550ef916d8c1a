"""Run the cases of `errors.py`, each on the first of some builds on which it fails."""

import argparse
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.common import regtrack, scratch

ERRORS = Path(__file__).with_name("errors.py")


def attempt(name: str, owner: str, builds: list[str], budget: str) -> str:
    for build in builds:
        words = (ERRORS, "--torch", build, "--jobs", 1, "--json")
        (result,) = json.loads(regtrack("run", *words, "--", name).output)["results"]
        if result["outcome"] != "pass":
            break
    found = (result["data_dependence"] or {}).get("owner")
    verdict = "right" if found == owner else "wrong"
    line = f"{name} on {build}: {result['outcome']}, {found} ({verdict})"
    if found != "script":
        return f"{line}. {result['failure']}"
    done = regtrack("workaround", *words, "--budget", budget, "--", name, codes=(0, 1))
    edits = json.loads(done.output)["edits"]
    return "\n".join([f"{line}, {len(edits)} edit", *(e["diff"] + e["assumes"] for e in edits)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="+")
    parser.add_argument("--budget", default="900")
    given = parser.parse_args()
    cases = re.findall(r'def case_(\w+)\(\):\n +"""(\w+):', ERRORS.read_text())
    with scratch(), ThreadPoolExecutor(2) as pool:
        for line in pool.map(
            lambda case: attempt(case[0], case[1], given.builds, given.budget), cases
        ):
            print(line, flush=True)


if __name__ == "__main__":
    main()
