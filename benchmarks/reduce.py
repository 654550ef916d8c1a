"""`regtrack reduce` on bugs buried in long scripts, beside deletion of lines alone."""

import argparse
import json
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.burying import BUGS, Buried, script
from benchmarks.common import regtrack, scratch
from regtrack import Session
from regtrack.tracker.catalog.header import without_header


def _shows(folder: Path, header: str, sources: Sequence[str], bug: Buried, signature: str) -> int:
    """The place of the first that shows the bug and passes on the good build, or -1."""
    paths = [folder / f"candidate{number}.py" for number in range(len(sources))]
    for path, source in zip(paths, sources, strict=True):
        path.write_text(header + source)
    left = paths
    for build, wanted in ((bug.failing, "bug"), (bug.good, "pass")):
        results = Session().run(left, torch=build, signature=signature)["results"] if left else []
        left = [path for path, r in zip(left, results, strict=True) if r["outcome"] == wanted]
    return paths.index(left[0]) if left else -1


def _parses(source: str) -> bool:
    try:
        return bool(compile(source, "", "exec"))
    except SyntaxError:
        return False


def generic(folder: Path, name: str, signature: str, budget: float) -> tuple[int, int]:
    """Delta debugging on lines, in batches that share a warm parent. Returns lines and trials."""
    body = without_header(text := script(name))
    header = text.removesuffix(body)
    lines = [x for x in body.splitlines(True) if x.strip()]
    deadline = time.monotonic() + budget
    size = len(lines) // 2
    start = 0
    trials = 0
    while size and time.monotonic() < deadline:
        cuts = {n: lines[:n] + lines[n + size :] for n in range(start, len(lines), size)}
        batch = [(n, kept) for n, kept in cuts.items() if _parses("".join(kept))][:12]
        found = _shows(folder, header, ["".join(kept) for _, kept in batch], BUGS[name], signature)
        trials += len(batch)
        if found >= 0:
            start, lines = batch[found]
        else:
            size, start = (size, batch[-1][0] + size) if len(batch) == 12 else (size // 2, 0)
    return len(lines), trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*BUGS])
    parser.add_argument("--budget", type=float, default=600)
    parser.add_argument("--generic", action="store_true", help="also run the generic reducer")
    parser.add_argument("--save", type=Path, help="a folder for the reduced scripts")
    given = parser.parse_args()
    with scratch() as folder:
        for name in given.names:
            (path := folder / f"{name}.py").write_text(script(name))
            builds = ("--torch", BUGS[name].failing, "--good", BUGS[name].good)
            output = ("--output", (given.save or folder) / f"{name}_reduced.py", "--json")
            done = regtrack("reduce", path, *builds, "--budget", given.budget, *output)
            found = json.loads(done.output)
            print(
                f"{name}: {found['lines_before']} to {found['lines_after']} lines,"
                f" {found['trials']} trials, {done.seconds:.0f} s, ended {found['ended']},"
                f" confirmed {found['confirmed']}",
                flush=True,
            )
            if given.generic:
                lines, trials = generic(folder, name, found["signature"], done.seconds)
                print(
                    f"  lines alone, in the same time: {lines} lines, {trials} trials", flush=True
                )


if __name__ == "__main__":
    main()
