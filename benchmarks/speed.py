"""`regtrack run` beside a plain `python FILE` loop, on one build."""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

from benchmarks.common import regtrack, scratch, scripts_in, timed


def plain_loop(python: str, scripts: list[Path], cores: int) -> tuple[float, list[bool]]:
    with tempfile.TemporaryDirectory() as folder:
        # Precompiled headers follow TMPDIR alone.
        env = {
            "TMPDIR": folder,
            "TORCHINDUCTOR_CACHE_DIR": f"{folder}/inductor",
            "REGTRACK_DEVICE": "cpu",
        }
        runs = [timed(python, script, env=env, cores=cores) for script in scripts]
    return sum(run.seconds for run in runs), [run.code == 0 for run in runs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("torch", help="a release or a wheel; its ISA probe and headers are deleted")
    parser.add_argument("--scripts", type=Path, help="a folder to run beside the founding repros")
    given = parser.parse_args()
    scripts = scripts_in(given.scripts)
    loops: dict[int, tuple[float, list[bool]]] = {}
    with scratch():
        python = regtrack("builds", "add", given.torch).output.split(maxsplit=1)[1].strip()
        timed(python, "-m", "compileall", "-q", "-j0", Path(python).parents[1] / "lib")
        shutil.rmtree(Path(python).parents[2] / "shared", ignore_errors=True)
        for name, cores in (
            ("first contact, one core", 1),
            ("seen, two cores", 2),
            ("seen, one core", 1),
        ):
            ours = regtrack(
                "run", *scripts, "--torch", given.torch, "--device", "cpu", "--json", cores=cores
            )
            results = json.loads(ours.output)["results"]
            plain, passed = loops[cores] = loops.get(cores) or plain_loop(python, scripts, cores)
            same = sum((r["outcome"] == "pass") == p for r, p in zip(results, passed, strict=True))
            print(
                f"{name}: {ours.seconds:.1f} s against {plain:.1f} s,"
                f" {plain / ours.seconds:.1f}x; {same} of {len(scripts)} end alike;"
                f" {sum(r['duration'] for r in results):.1f} s inside trials",
                flush=True,
            )


if __name__ == "__main__":
    main()
