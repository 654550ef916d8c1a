"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class Device(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


OneRepro = Annotated[str, Argument(metavar="REPRO", help="A name, or the path of a script.")]
Repros = Annotated[
    list[str] | None,
    Argument(metavar="[REPRO]...", help="Names, paths of scripts, or FILE.py::Class::test."),
]
All = Annotated[bool, Option("--all", help="Every repro in the repro folders.")]
Tags = Annotated[
    list[str] | None, Option("--tag", metavar="TAG", help="Only repros with this tag.")
]
Builds = Annotated[
    list[str] | None,
    Option(
        "--torch",
        metavar="BUILD",
        help="2.12.1, 2.12, 2026-06-12, nightly, stable, a path, a range such as 2.10..2.16, or"
        " installed. May be repeated.",
    ),
]
Start = Annotated[str | None, Option("--start", metavar="BUILD", help="The older end.")]
End = Annotated[str | None, Option("--end", metavar="BUILD", help="The newer end.")]
OnDevice = Annotated[
    Device, Option("--device", case_sensitive=False, help="auto is CUDA where it works.")
]
AllFixes = Annotated[bool, Option("--fixes", help="Apply every fix that the build needs.")]
Fixes = Annotated[list[str] | None, Option("--fix", metavar="NAME", help="Apply this fix.")]
Env = Annotated[
    list[str] | None, Option("--env", metavar="K=V", help="Set a variable in the trial.")
]
SignatureText = Annotated[
    str | None, Option("--signature", metavar="any|TYPE[:REGEX]", help="What counts as the bug.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Cold = Annotated[bool, Option("--cold", help="Start every trial in a new process.")]
Jobs = Annotated[
    int | None,
    Option("--jobs", "-j", metavar="N", help="Trials at once. [default: by cores and memory]"),
]
Gpus = Annotated[str | None, Option("--gpus", metavar="2,3", help="Use only these GPUs.")]
Timeout = Annotated[
    str | None, Option("--timeout", metavar="SECONDS", help="For one trial. [default: 600]")
]
Memory = Annotated[
    str | None, Option("--memory", metavar="SIZE", help="Cap on one trial's resident memory.")
]
Channel = Annotated[
    str | None,
    Option("--channel", metavar="NAME", help="cpu, cuNNN or rocmX.Y. [default: by the driver]"),
]
Python = Annotated[str | None, Option("--python", metavar="3.N", help="The Python for new builds.")]
Sandbox = Annotated[
    bool | None,
    Option(
        "--sandbox/--no-sandbox",
        help="Contain trials. [default: for unreviewed imports]",
        show_default=False,
    ),
]
Trust = Annotated[bool, Option("--trust", help="Run unreviewed repros where there is no sandbox.")]
Repo = Annotated[
    Path | None,
    Option("--repo", metavar="PYTORCH_CHECKOUT", help="A clone of PyTorch. It is only read."),
]
Patch = Annotated[
    Path | None, Option("--patch", metavar="FILE.diff", help="Lay a diff over the build.")
]
