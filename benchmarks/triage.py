"""`triage` of five reports by another version of regtrack and by this one, one after the other.

Both use the installed builds. Each triage starts with an empty database, and without the kernels
and notes that earlier commands left in a build.
"""

import argparse
import json
import shutil
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.common import REGTRACK, regtrack, scratch, timed
from benchmarks.sweep import report_of

# Bugs of the corpus, each with the release that it is reported on.
REPORTS = {
    "softmax_of_scalar": "2.9.1",
    "slice_bounds_proved_later": "2.11.0",
    "class_attr_stale": "2.11.0",
    "add_tensor_alpha": "2.12.1",
    "qr_unbacked_rows": "2.12.1",
}


def forget_earlier_work() -> None:
    for build in json.loads(regtrack("builds", "--json").output)["builds"]:
        folder = Path(build["interpreter"]).parents[2]
        if folder.parent.name != "builds":  # a user's own interpreter
            continue
        for part in ("kernels", "outlines", "reach"):  # only 0.2.0 keeps the last
            shutil.rmtree(folder / "shared" / part, ignore_errors=True)


def triage(program: Sequence[object], text: str) -> tuple[float, str]:
    """Its seconds, and its history, layer and culprit."""
    forget_earlier_work()
    with scratch() as folder:
        (folder / "report.md").write_text(text)
        options = ("--yes", "--json", "--output", folder / "triage")
        # A PYTHONPATH that names this checkout would make the other program this version too.
        done = timed(*program, "triage", folder / "report.md", *options, env={"PYTHONPATH": ""})
    if done.code:
        sys.exit(f"triage exited with {done.code}:\n{done.output}")
    found = json.loads(done.output)
    history = [f"{each['kind']} in {each['after']}" for each in found["transitions"]]
    culprits = [function["name"] for function in found["functions"]]
    return done.seconds, f"{history}, {found['layer']}, {culprits}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the `regtrack` program of the other version")
    parser.add_argument("names", nargs="*", help=f"only these of {', '.join(REPORTS)}")
    given = parser.parse_args()
    ratios = []
    for name in given.names or REPORTS:
        with scratch():
            title, text, _ = report_of(name, REPORTS[name])
        then, answer_then = triage([given.other], f"# {title}\n\n{text}")
        now, answer_now = triage(REGTRACK, f"# {title}\n\n{text}")
        ratios.append(then / now)
        print(f"{name}: {then:.0f} s then, {now:.0f} s now, {then / now:.2f}x. {answer_now}")
        if answer_then != answer_now:
            print(f"  The other version gave {answer_then}")
        sys.stdout.flush()
    print(f"Median: {statistics.median(ratios):.2f}x")


if __name__ == "__main__":
    main()
