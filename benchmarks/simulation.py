"""`cuda-sim` beside the CPU: on public reports of CUDA bugs, or on the healthy programs."""

import argparse
import json
import re
import statistics
import sys
import textwrap
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.common import regtrack, scratch
from regtrack.tracker.catalog.healthy import healthy_programs

_REPORTS = Path(__file__).parent / "cuda" / "reports.py"


def _run(*arguments: object) -> list[dict[str, Any]]:
    return [*json.loads(regtrack("run", "--json", *arguments).output)["results"]]


def _as_scripts(folder: Path) -> list[Path]:
    """Each program as a script of its own, so that one command runs them all."""
    for name, request in healthy_programs("inductor").items():
        arguments = f'# args = ["{name}", "inductor"]\n# ///\n'
        (folder / name).mkdir()
        (folder / name / f"program_{name}.py").write_text(
            request.repro.source.replace("# ///\n", arguments)
        )
    return sorted(folder.glob("*/*.py"))


def _tell(torch: str, device: str, results: list[dict[str, Any]]) -> None:
    outcomes = Counter(result["outcome"] for result in results)
    ran = sum(
        result["outcome"] == "pass" and "ran in the simulation" in str(result["notes"])
        for result in results
    )
    seconds = statistics.median(result["duration"] for result in results)
    print(f"{torch} on {device}: {dict(outcomes)}; {ran} ran kernels; median {seconds:.1f} s")
    for result in results:
        if result["outcome"] != "pass":
            print(textwrap.shorten(f"{result['repro']}: {result['failure']}", 300))


def healthy(folder: Path, builds: list[str], devices: list[str]) -> int:
    """With Inductor, under the `eager` oracle. Returns the number of false alarms."""
    scripts = _as_scripts(folder)
    alarms = 0
    for torch in builds:
        for device in devices:
            results = _run(*scripts, "--torch", torch, "--device", device)
            _tell(torch, device, results)
            alarms += sum(result["outcome"] == "bug" for result in results)
    return alarms


def reports(devices: list[str]) -> None:
    """Each in a new process, on a release that should have its bug."""
    found = re.findall(r'def report_(\d+)\(\):\n +"""(\S+) (.*)"""', _REPORTS.read_text())
    seconds: dict[str, list[float]] = {device: [] for device in devices}
    for number, torch, signature in found:
        for device in devices:
            asked = ("--torch", torch, "--device", device, "--signature", signature)
            (result,) = _run(_REPORTS, *asked, "--", number)
            seconds[device].append(result["duration"])
            said = f"{number} {torch} {device}: {result['outcome']}, {result['duration']:.0f} s;"
            print(textwrap.shorten(f"{said} {result['failure'] or ''}", 200), flush=True)
    for device, each in seconds.items():
        print(f"{device}: median {statistics.median(each):.1f} s")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["reports", "healthy"])
    parser.add_argument("--torch", nargs="+", default=["2.12.1", "2.16.0"], help="for healthy")
    parser.add_argument("--device", nargs="+", default=["cuda-sim", "cpu"])
    given = parser.parse_args()
    with scratch() as folder:
        if given.what == "healthy":
            return int(healthy(folder, given.torch, given.device) > 0)
        reports(given.device)
    return 0


if __name__ == "__main__":
    sys.exit(main())
