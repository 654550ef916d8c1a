"""`regtrack explain` on every transition of some scripts: its verdict and its time."""

import argparse
import json
import statistics
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from benchmarks.common import regtrack, scripts_in
from regtrack.tracker.catalog.repro import load_repro
from regtrack.tracker.model.header import expected_outcome

_RELEASES = "2.8.0 2.9.0 2.9.1 2.10.0 2.11.0 2.12.0 2.12.1 2.13.0 2.14.0 2.14.1 2.15.0 2.16.0"

# The public bugs in unseen/, which `explain` was not developed on, and the releases that fix them.
UNSEEN = {
    "i163572_zeroed_clone_backward": ("2.10.0", "2.11.0"),
    "i166238_defaultdict_from_factory": ("2.9.1", "2.10.0"),
    "i172364_vmap_of_indexing": ("2.10.0", "2.11.0"),
    "i180164_slice_scatter_expanded_gradient": ("2.11.0", "2.12.0"),
    "i183986_index_add_into_expanded": ("2.13.0", "2.14.0"),
    "i189059_fill_order_unbacked": ("2.14.1", "2.15.0"),
    "i196221_grad_of_masked_select": ("2.12.1", "2.13.0"),
    "i198094_slice_scatter_then_zero": ("2.15.0", "2.16.0"),
    "i198131_copy_then_mutate_source": ("2.14.1", "2.15.0"),
    "i198270_flip_after_index_put": ("2.14.1", "2.15.0"),
}


def windows(script: Path) -> list[tuple[str, str]]:
    """The pairs of releases between which it is known to change, or else all of them."""
    if script.stem in UNSEEN:
        return [UNSEEN[script.stem]]
    header = load_repro(script).header
    releases = _RELEASES.split()
    if "cpu" not in header.affected:
        return [(releases[0], releases[-1])]
    expected = {release: expected_outcome(header, "cpu", release) for release in releases}
    evidence = [release for release in releases if expected[release] != "other"]
    return [(a, b) for a, b in pairwise(evidence) if expected[a] != expected[b]]


def transitions(script: Path) -> Iterator[tuple[str, str]]:
    """Each is confirmed once by a bisection, which `explain` then reuses."""
    for start, end in windows(script):
        options = ("--start", start, "--end", end, "--confidence", "0.7", "--json")
        found = regtrack("bisect", script, *options, codes=(0, 1))
        yield from ((t["before"], t["after"]) for t in json.loads(found.output)["transitions"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__ + " It reuses and adds stored trials.")
    parser.add_argument("names", nargs="*", help="only the scripts with these names")
    parser.add_argument("--scripts", type=Path, help="a folder to run beside the founding repros")
    parser.add_argument("--unseen", action="store_true", help="only the bugs in unseen/")
    parser.add_argument("--budget", default="600")
    parser.add_argument("--save", type=Path, help="a folder for each answer, to check its diff")
    given = parser.parse_args()
    times = defaultdict[str, list[float]](list)
    unseen = sorted(Path(__file__).with_name("unseen").glob("*.py"))
    for script in unseen if given.unseen else scripts_in(given.scripts):
        if given.names and script.stem not in given.names:
            continue
        for before, after in transitions(script):
            options = ("--start", before, "--end", after, "--budget", given.budget, "--json")
            done = regtrack("explain", script, *options, codes=(0, 1))
            answer = json.loads(done.output)
            times[answer["verdict"]].append(done.seconds)
            names = ", ".join(function["name"] for function in answer["functions"])
            print(
                f"{script.stem}, {before} to {after}: {done.seconds:.0f} s, {answer['verdict']}",
                names,
                flush=True,
            )
            if given.save:
                given.save.mkdir(parents=True, exist_ok=True)
                (given.save / f"{script.stem}-{after}.json").write_text(done.output)
    for verdict, seconds in times.items():
        print(f"{verdict}: {len(seconds)}, median {statistics.median(seconds):.0f} s")


if __name__ == "__main__":
    main()
