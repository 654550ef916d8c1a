"""`triage` of five reports on the installed builds.

Each triage starts with an empty database, and without the kernels
and notes that earlier commands left in a build.
"""

import argparse
import json
import shutil
from pathlib import Path

from benchmarks.common import regtrack, scratch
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
        for part in ("kernels", "outlines"):
            shutil.rmtree(folder / "shared" / part, ignore_errors=True)


def triage(text: str) -> tuple[float, str]:
    """Its seconds, and its history, layer and culprit."""
    forget_earlier_work()
    with scratch() as folder:
        (folder / "report.md").write_text(text)
        options = ("--yes", "--json", "--output", folder / "triage")
        done = regtrack("triage", folder / "report.md", *options)
    found = json.loads(done.output)
    history = [f"{each['kind']} in {each['after']}" for each in found["transitions"]]
    culprits = [function["name"] for function in found["functions"]]
    return done.seconds, f"{history}, {found['layer']}, {culprits}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"only these of {', '.join(REPORTS)}")
    given = parser.parse_args()
    for name in given.names or REPORTS:
        with scratch():
            title, text, _ = report_of(name, REPORTS[name])
        seconds, answer = triage(f"# {title}\n\n{text}")
        print(f"{name}: {seconds:.0f} s. {answer}", flush=True)


if __name__ == "__main__":
    main()
