"""Whether each repro ends the same way in a forked child and in a new process."""

import argparse
import json
import sys
from pathlib import Path

from benchmarks.common import regtrack, scratch, scripts_in


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("torch", nargs="+")
    parser.add_argument("--scripts", type=Path, help="a folder to run beside the founding repros")
    given = parser.parse_args()
    disagreements = 0
    with scratch():
        for torch in given.torch:
            command = ("run", *scripts_in(given.scripts), "--torch", torch, "--json")
            warm, cold = (
                json.loads(regtrack(*command, *flag).output)["results"] for flag in ([], ["--cold"])
            )
            differing = [
                w["repro"] for w, c in zip(warm, cold, strict=True) if w["outcome"] != c["outcome"]
            ]
            forked = sum(result["mode"] == "warm" for result in warm)
            print(
                f"{torch}: {forked} of {len(warm)} ran warm; differing:"
                f" {', '.join(differing) or 'none'}"
            )
            disagreements += len(differing)
    return int(disagreements > 0)


if __name__ == "__main__":
    sys.exit(main())
