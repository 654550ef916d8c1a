"""`python -m tests.confirm_headers BUILD [DEVICE]`: do the bundled repros end as their headers say?

Stricter than `run --check`, which fails only when a repro that should pass does not.
"""

import json
import subprocess
import sys

from regtrack.tracker.catalog.folders import Catalog
from regtrack.tracker.model.header import expected_outcome


def main(build, device="auto"):
    catalog = Catalog([])
    command = [sys.executable, "-m", "regtrack", "run", *catalog.paths, "--torch", build]
    command += ["--device", device, "--json"]
    results = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)[
        "results"
    ]
    confirmed = wrong = 0
    for result in results:
        header = catalog.find(result["repro"]).header
        expected = expected_outcome(header, result["device"], result["torch"])
        if (result["device"] != "cpu" and expected is None) or (
            result["outcome"] == "skip" and "cuda" in header.needs
        ):
            print(f"{result['repro']}: {result['outcome']}; the header has no range to confirm")
        elif expected in (None, result["outcome"]):
            confirmed += expected is not None
        else:
            wrong += 1
            print(f"{result['repro']}: {result['outcome']}, but the header says {expected}")
    print(f"{build}: {confirmed} of {len(results)} headers confirmed, {wrong} wrong")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
