"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from regtrack.cli import completion
from regtrack.model.devices import Device

OneRepro = Annotated[
    str,
    Argument(
        metavar="REPRO", help="A name, or the path of a script.", autocompletion=completion.repros
    ),
]
Repros = Annotated[
    list[str] | None,
    Argument(
        metavar="[REPRO]...",
        help="Names, paths of scripts, FILE.py::Class::test, or REPRO@REVISION.",
        autocompletion=completion.repros,
    ),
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
        autocompletion=completion.builds,
    ),
]
Start = Annotated[
    str | None,
    Option("--start", metavar="BUILD", help="The older end.", autocompletion=completion.builds),
]
End = Annotated[
    str | None,
    Option("--end", metavar="BUILD", help="The newer end.", autocompletion=completion.builds),
]
OnDevice = Annotated[
    Device,
    Option(
        "--device", case_sensitive=False, help="auto is CUDA where it works. cuda-sim needs no GPU."
    ),
]
GpuArch = Annotated[
    str | None,
    Option(
        "--gpu-arch", metavar="ARCH", help="For cuda-sim: sm_80, sm_90 (the default) or sm_100."
    ),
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
    str | None,
    Option(
        "--patch", metavar="FILE.diff|pr:N", help="Lay a diff over the build. - is standard input."
    ),
]
Revert = Annotated[
    str | None, Option("--revert", metavar="pr:N|FILE.diff", help="Take a change out of the build.")
]
OneBuild = Annotated[
    str | None,
    Option("--torch", metavar="BUILD", help="The build to use.", autocompletion=completion.builds),
]
Oracles = Annotated[
    list[str] | None,
    Option(
        "--oracle", metavar="eager|caught|logged", help="Check what the script itself does not."
    ),
]
Packages = Annotated[
    list[str] | None, Option("--with", metavar="PACKAGE", help="Install this beside the build.")
]
AllowRead = Annotated[
    list[str] | None, Option("--allow-read", metavar="PATH", help="Let sandboxed trials read this.")
]
AllowWrite = Annotated[
    list[str] | None,
    Option("--allow-write", metavar="FOLDER", help="Let trials change files here for good."),
]
ExecutorName = Annotated[
    str | None, Option("--executor", metavar="local|slurm", help="Where trials run.")
]
Budget = Annotated[
    int, Option("--budget", min=1, metavar="SECONDS", help="The time that it may take.")
]
OptionalBudget = Annotated[
    int | None, Option("--budget", min=1, metavar="SECONDS", help="The time that it may take.")
]
Metric = Annotated[
    str | None,
    Option(
        "--metric",
        metavar="NAME",
        help="graphs, graph-breaks, recompiles, kernels, compile-calls, compile-time, time, memory,"
        " gpu-memory, or a number that the script reports.",
    ),
]

# By name: the annotation and the default. `session_of` and `trial_options` read them.
WHEELS: dict[str, tuple[Any, object]] = {"channel": (Channel, None), "python": (Python, None)}
VARIANT: dict[str, tuple[Any, object]] = {
    "all_fixes": (AllFixes, False),
    "fix": (Fixes, None),
    "env": (Env, None),
    "packages": (Packages, None),
}
CONTAINMENT: dict[str, tuple[Any, object]] = {
    "sandbox": (Sandbox, None),
    "trust": (Trust, False),
    "allow_read": (AllowRead, None),
    "allow_write": (AllowWrite, None),
}
TRIALS: dict[str, tuple[Any, object]] = {
    "device": (OnDevice, Device.AUTO),
    "gpu_arch": (GpuArch, None),
    "signature": (SignatureText, None),
    "oracles": (Oracles, None),
    **VARIANT,
    "cold": (Cold, False),
    "jobs": (Jobs, None),
    "gpus": (Gpus, None),
    "timeout": (Timeout, None),
    "memory": (Memory, None),
    **WHEELS,
    **CONTAINMENT,
}
CLUSTER: dict[str, tuple[Any, object]] = {"executor": (ExecutorName, None)}


def shared(
    *groups: dict[str, tuple[Any, object]],
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these options too. It finds them in its context, not its arguments."""
    added = {name: about for group in groups for name, about in group.items()}

    def extend(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def extended(**arguments: object) -> None:
            command(**{name: value for name, value in arguments.items() if name not in added})

        own = inspect.signature(command)
        more = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind
            )
            for name, (kind, default) in added.items()
        ]
        vars(extended)["__signature__"] = own.replace(parameters=[*own.parameters.values(), *more])
        extended.__annotations__ = command.__annotations__ | {p.name: p.annotation for p in more}
        return extended

    return extend


class WithScriptArguments(TyperCommand):
    """What follows `--` is the script's, once a repro has been named before it."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if "--" in args and not ctx.resilient_parsing:
            before = args[: args.index("--")]
            after = args[args.index("--") + 1 :]
            given = self.make_parser(ctx).parse_args([*before])[0]
            naming = (given.get(key) for key in ("name", "names", "sources", "everything", "tags"))
            if any(isinstance(value, str | list | tuple | bool) and value for value in naming):
                args = before
                ctx.meta["script_arguments"] = after
        return super().parse_args(ctx, args)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- ARG...]"]
