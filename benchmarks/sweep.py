"""`sweep` on a loopback GitHub: its findings on reports of real bugs, its speed, and its growth.

Each report is a bug of the corpus, with the error that plain Python prints on the reported release.
The right finding follows from the versions in that repro's header.
"""

import argparse
import json
import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path

from benchmarks.common import regtrack, scratch
from regtrack.tracker.catalog.folders import Catalog
from regtrack.tracker.catalog.header import without_header
from regtrack.tracker.model.header import expected_outcome
from tests.support.servers import GitHubApi

OLDEST = "2.9.1"
NEWEST = "2.16.0"
# By the release that each is reported on.
REPORTED = {
    "2.9.1": ["softmax_of_scalar", "zeroed_view_backward", "select_by_item", "export_packed_lstm"],
    "2.11.0": ["class_attr_stale", "slice_bounds_proved_later", "bool_max_wrong_index"],
    "2.12.1": [
        "add_tensor_alpha",
        "arange_tensor_bounds",
        "backward_ignores_inner_autocast",
        "broadcast_backed_with_unbacked",
        "chained_slice_tensor_bounds",
        "cond_inner_dim_mismatch",
        "export_chunk_unbacked",
        "flip_after_repeat_interleave",
        "gaussian_nll_loss_guard",
        "jacfwd_trace_segfault",
        "qr_unbacked_rows",
        "split_scan_with_broadcast",
        "transpose_in_place_fused",
        "weighted_bincount_dtype",
        "while_loop_int_carry",
    ],
}
REPORTED_TWICE = ("arange_tensor_bounds", "export_chunk_unbacked", "qr_unbacked_rows")
FINDINGS = {"bug": "reproduces", "pass": "fixed", "other": "fails differently"}
OTHERS = {
    "Training hangs": (
        "It never ends.\n```python\nimport threading\nimport torch\n\n"
        "torch.compile(torch.sin, backend='eager')(torch.ones(2))\nthreading.Event().wait()\n```",
        "reproduces",
    ),
    "Wrong result on the second GPU": (
        "```python\nimport torch\n\nx = torch.ones(2, device='cuda:1')\n"
        "assert torch.compile(torch.sin)(x).device == x.device\n```",
        "not testable",
    ),
    "Crash on my checkpoint": (
        "It raises.\n```python\nimport torch\n\nmodel = torch.load('/data/model.pt')\n"
        "torch.compile(model)(torch.ones(2))\n```",
        "not testable",
    ),
    "torch.compile is slow": ("It takes ten minutes. I cannot share the model.", "no script"),
    "Error in Inductor": ("```\nAssertionError: buf3 was freed\n```\nAny ideas?", "no script"),
}


def report_of(name: str, version: str) -> tuple[str, str, str]:
    """The title, the text and the right finding."""
    repro = Catalog([]).find(f"repro_{name}")
    device = next(iter(repro.header.affected))
    how = ["--device", device] if device == "cuda-sim" else ["--plain"]
    ran = regtrack("run", repro.name, "--torch", version, "--json", *how)
    (result,) = json.loads(ran.output)["results"]
    literal = f"device = {device.removesuffix('-sim')!r}"
    script = re.sub(r"(?m)^device = .*", literal, without_header(repro.source))
    text = f"```python\n{script}```\n"
    finding = "not reproduced"
    if result["outcome"] == "bug":
        error = result["failure"].replace("killed by SIGSEGV", "Segmentation fault (core dumped)")
        text += f"### Error logs\n```\n{error}\n```\n"
        finding = FINDINGS[expected_outcome(repro.header, device, NEWEST) or "bug"]
    return repro.header.title, f"{text}### Versions\nPyTorch version: {version}\n", finding


def fill(github: GitHubApi) -> dict[int, str]:
    """Returns the right finding of each issue, by its number."""
    reports = [(title, text, finding) for title, (text, finding) in OTHERS.items()]
    for version, names in REPORTED.items():
        for name in names:
            title, text, finding = report_of(name, version)
            reports.append((title, text, finding))
            if name in REPORTED_TWICE:
                reworded = text.replace("import torch\n", "import torch\n\ntorch.manual_seed(7)\n")
                reports.append((f"Also seen: {title}", reworded, finding))
    for number, (title, text, _) in enumerate(reports, 1):
        github.add(number, text, title=title)
    return {number: finding for number, (_, _, finding) in enumerate(reports, 1)}


def stored_trials(folder: Path) -> int:
    with closing(sqlite3.connect(folder / "results.db")) as database:
        return int(database.execute("select count(*) from trials").fetchone()[0])


def findings(output: Path) -> None:
    with closing(GitHubApi()) as github:
        os.environ["REGTRACK_GITHUB_API"] = github.url
        with scratch():
            right = fill(github)
        with scratch() as folder:
            flags = ["--start", OLDEST, "--end", NEWEST, "--budget", 1, "-o", output, "--json"]
            first = regtrack("sweep", "label:pt2", *flags)
            count = stored_trials(folder)
            second = regtrack("sweep", "label:pt2", *flags)
            added = stored_trials(folder) - count
    wrong = 0
    for issue in json.loads(first.output)["issues"]:
        expected = right[int(issue["source"].rpartition("/")[2])]
        wrong += issue["finding"] != expected
        print(f"{issue['finding']:<18}{expected:<18}{issue['title'][:50]:<52}{issue['duplicates']}")
    print(f"{len(right) - wrong} of {len(right)} right, in {count} trials")
    print(f"first sweep: {first.seconds:.0f} s, {first.seconds / len(right):.1f} s a report")
    print(f"second sweep: {second.seconds:.1f} s and {added} trials")


def growth() -> None:
    """Listing and importing alone. Each script needs four GPUs, so that none runs."""
    for count in (100, 1000):
        with closing(GitHubApi()) as github, scratch() as folder:
            os.environ["REGTRACK_GITHUB_API"] = github.url
            for number in range(1, count + 1):
                call = f"torch.compile(torch.sin)(torch.ones({number}, device='cuda:3'))"
                github.add(number, f"```python\nimport torch\n{call}\n```", [f"Me too, {count}."])
            bounds = ["--start", "2.15.0", "--end", NEWEST]
            done = regtrack("sweep", "label:pt2", *bounds, "--budget", 1, "-o", folder / "sweep")
        print(f"{count} issues: {done.seconds:.1f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("sweep"))
    parser.add_argument("--growth", action="store_true", help="Time 100 issues against 1,000.")
    options = parser.parse_args()
    if options.growth:
        growth()
    else:
        findings(options.output)
