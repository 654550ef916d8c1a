"""The tool's start-up time, and its own memory over 1,000 trials."""

import argparse
import statistics
import subprocess

import psutil

from benchmarks.common import REGTRACK, regtrack, scratch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("torch")
    torch = parser.parse_args().torch
    with scratch() as folder:
        for command in ("--help", "list"):
            median = statistics.median(regtrack(command).seconds for _ in range(11))
            print(f"{command}: {median:.2f} s, the median of 11")
        scripts = [folder / f"script_{number}.py" for number in range(1000)]
        for script in scripts:
            script.write_text("import torch\nprint('x' * 50_000)\nassert torch.rand(1) < 0.5\n")
        words = [*REGTRACK, "run", *map(str, scripts), "--torch", torch]
        with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
            tool = psutil.Process(process.pid)
            ended = (line for line in process.stderr or () if line.endswith(b" s)\n"))
            for number, _ in enumerate(ended, 1):
                if number in (10, 250, 500, 750, 990):
                    print(f"after {number} trials: {tool.memory_info().rss / 2**20:.0f} MB")


if __name__ == "__main__":
    main()
