"""Each command that takes `--budget`, on a script whose trials are too slow for it to finish.

A command may overrun its budget by a tenth, or by one trial where that is longer.
"""

import argparse
import json
import sys

from benchmarks.common import regtrack, scratch
from regtrack.tracker.catalog.folders import Catalog
from regtrack.tracker.catalog.header import without_header

BAD, GOOD = "2.12.1", "2.13.0"
_BOUNDS = ("--start", BAD, "--end", GOOD)
COMMANDS = {
    "bisect": _BOUNDS,
    "reduce": ("--torch", BAD, "--good", GOOD, "--as-test"),
    "ablate": ("--torch", BAD),
    "workaround": ("--torch", BAD),
    "compare": ("--torch", BAD, "--torch", GOOD),
    "explain": _BOUNDS,
    "triage": _BOUNDS,
}
_WRITING = ("reduce", "explain", "triage")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"only these of {', '.join(COMMANDS)}")
    parser.add_argument("--budget", type=int, default=40)
    parser.add_argument("--sleep", type=int, default=8, help="seconds that the script waits")
    given = parser.parse_args()
    code = without_header(Catalog([]).find("repro_qr_unbacked_rows").source)
    overrun = []
    with scratch() as folder:
        script = folder / "slow.py"
        script.write_text(f"import time\n\ntime.sleep({given.sleep})\n{code}")
        ran = regtrack("run", script, "--torch", BAD, "--torch", GOOD, "--json")
        trial = max(result["duration"] for result in json.loads(ran.output)["results"])
        allowed = given.budget + max(given.budget / 10, trial)
        print(f"A trial takes {trial:.0f} s, so {allowed:.0f} s are allowed", flush=True)
        for name in given.names or COMMANDS:
            output = ("--output", folder / name) if name in _WRITING else ()
            flags = (*COMMANDS[name], *output, "--budget", given.budget)
            seconds = regtrack(name, script, *flags, codes=(0, 1)).seconds
            print(f"{name}: {seconds:.0f} s", flush=True)
            if seconds > allowed:
                overrun.append(name)
    if overrun:
        sys.exit(f"Overrun by {', '.join(overrun)}")


if __name__ == "__main__":
    main()
