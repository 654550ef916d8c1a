"""`reduce` and `workaround` on projects of several files, each around a real bug of torch.

A project is one text in `hosts/`, with a `### PATH` line before each file. A file marked LIBRARY
goes into a wheel, which is installed beside torch like any other package.
"""

import argparse
import json
import re
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import regtrack, scratch
from tests.support.wheels import make_wheel


class Project(NamedTuple):
    """The builds between which a project's bug was fixed, and the flags that it needs."""

    failing: str
    good: str
    flags: tuple[str, ...] = ()


PROJECTS = {
    "router": Project("2.11.0", "2.12.1"),  # a crash in Inductor
    "blender": Project("2.12.1", "2.13.0"),  # a crash in Dynamo
    "twins": Project("2.11.0", "2.12.1"),  # a wrong gradient, under the script's own check
    "vocoder": Project("2.12.1", "2.14.1", ("--oracle", "eager")),  # a wrong value in a library
}


def unpack(name: str, folder: Path) -> list[str]:
    """Returns the arguments that name the project's script and its library."""
    text = (Path(__file__).with_name("hosts") / f"{name}.txt").read_text()
    _, *pieces = re.split(r"(?m)^### (.*)\n", text)
    arguments = [str(folder / name / pieces[0])]
    for path, content in zip(pieces[::2], pieces[1::2], strict=True):
        if path.startswith("LIBRARY "):
            path = path.removeprefix("LIBRARY ")
            library = path.partition("/")[0]
            wheel = make_wheel(folder, library, "1.0", {path: content})
            arguments += ["--with", f"{library} @ {wheel.as_uri()}"]
        else:
            (folder / name / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / name / path).write_text(content)
    return arguments


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(PROJECTS))
    parser.add_argument("--only", choices=["reduce", "workaround"])
    given = parser.parse_args()
    for name in given.names:
        project = PROJECTS[name]
        with scratch() as folder:
            asked = [*unpack(name, folder), "--torch", project.failing, *project.flags, "--json"]
            if given.only != "workaround":
                more = ["--good", project.good, "--output", folder / "reduced.py"]
                done = regtrack("reduce", *asked, *more)
                found = json.loads(done.output)
                print(
                    f"{name}: {found['lines_before']} to {found['lines_after']} lines in"
                    f" {done.seconds:.0f} s, standalone: {found['standalone']} {found['notes']}"
                )
                print(found["source"], flush=True)
            if given.only != "reduce":
                done = regtrack("workaround", *asked, codes=(0, 1))
                found = json.loads(done.output)
                print(f"{name}: {done.seconds:.0f} s, release {found['release']} {found['notes']}")
                for each in found["workarounds"]:
                    print(f"  {each['summary']}: {each['operators']} operators", flush=True)


if __name__ == "__main__":
    main()
