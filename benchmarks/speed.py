"""`regtrack run` beside a plain `python FILE` loop, on one build and one core."""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

from benchmarks.common import RUNS, compared, regtrack, scratch, scripts_in, timed


def plain_loop(python: str, scripts: list[Path]) -> tuple[float, list[bool]]:
    with tempfile.TemporaryDirectory() as folder:
        # Precompiled headers follow TMPDIR alone.
        env = {
            "TMPDIR": folder,
            "TORCHINDUCTOR_CACHE_DIR": f"{folder}/inductor",
            "REGTRACK_DEVICE": "cpu",
        }
        runs = [timed(python, script, env=env, cores=1) for script in scripts]
    return sum(run.seconds for run in runs), [run.code == 0 for run in runs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("torch", help="a release or a wheel; its ISA probe and headers are deleted")
    parser.add_argument("--scripts", type=Path, help="a folder to run beside the founding repros")
    parser.add_argument("--runs", type=int, default=RUNS)
    given = parser.parse_args()
    scripts = scripts_in(given.scripts)
    loop: list[float] = []
    own: dict[str, list[float]] = {"first contact": [], "seen": []}
    with scratch():
        python = regtrack("builds", "add", given.torch).output.split(maxsplit=1)[1].strip()
    timed(python, "-m", "compileall", "-q", "-j0", Path(python).parents[1] / "lib")
    for _ in range(given.runs):
        shutil.rmtree(Path(python).parents[2] / "shared", ignore_errors=True)
        seconds, passed = plain_loop(python, scripts)
        loop.append(seconds)
        with scratch():
            for name, times in own.items():
                flags = ("--torch", given.torch, "--device", "cpu", "--json")
                ours = regtrack("run", *scripts, *flags, cores=1)
                times.append(ours.seconds)
                results = json.loads(ours.output)["results"]
                alike = [
                    (r["outcome"] == "pass") == p for r, p in zip(results, passed, strict=True)
                ]
                print(
                    f"  {name}: {ours.seconds:.1f} s against {seconds:.1f} s;"
                    f" {sum(alike)} of {len(scripts)} end alike;"
                    f" {sum(r['duration'] for r in results):.1f} s inside trials",
                    flush=True,
                )
    for name, times in own.items():
        print(f"{name}: {compared(times, loop)}")


if __name__ == "__main__":
    main()
