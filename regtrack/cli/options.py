"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from regtrack.cli import completion
from regtrack.support.flags import Declared, declared
from regtrack.tracker.model.devices import Device
from regtrack.tracker.model.options import Names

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


def _parameter(key: str, option: Declared) -> tuple[Any, object]:
    """The annotation and the default by which typer offers an option."""
    flag = option.flag
    kind: Any = str | None
    if option.kind in (bool, float):
        kind = option.kind
    elif option.kind == Names | None:
        kind = list[str] | None
    if flag.least is not None:
        kind = int | None
    offered = Option(
        *(flag.names or [f"--{key.replace('_', '-')}"]),
        help=flag.help,
        metavar=flag.metavar,
        min=flag.least,
        max=flag.most,
        autocompletion=completion.builds if flag.metavar == "BUILD" else None,
    )
    return Annotated[kind, offered], option.default


def of(options: type, *keys: str) -> dict[str, tuple[Any, object]]:
    """The group of a command's own options, or of some of them. `given` reads it."""
    found = declared(options)
    return {key: _parameter(key, found[key]) for key in keys or found}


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
            naming = (given.get(key) for key in ("name", "names", "sources", "all", "tags"))
            if any(isinstance(value, str | list | tuple | bool) and value for value in naming):
                args = before
                ctx.meta["script_arguments"] = after
        return super().parse_args(ctx, args)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- ARG...]"]
