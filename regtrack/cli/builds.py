"""regtrack builds"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from regtrack.cli import options as opt
from regtrack.cli.console import out, out_json, out_table
from regtrack.cli.context import open_lab, settings_of
from regtrack.support.errors import InputError
from regtrack.support.settings import parse_size
from regtrack.support.text import counted, size

if TYPE_CHECKING:
    from regtrack.builds.cache import Cache

app = typer.Typer(rich_markup_mode=None)
Names = Annotated[list[str], Argument(metavar="BUILD...")]


def _cache(ctx: typer.Context) -> "Cache":
    from regtrack.builds.cache import Cache

    return Cache(settings_of(ctx).home)


@app.callback(invoke_without_command=True)
def builds(ctx: typer.Context, as_json: opt.Json = False) -> None:
    """List, add and remove builds of torch."""
    if ctx.invoked_subcommand is None:
        list_builds(ctx, as_json)


@app.command("list")
def list_builds(ctx: typer.Context, as_json: opt.Json = False) -> None:
    """List the cached and registered builds."""
    cache, cap = _cache(ctx), settings_of(ctx).cache_size
    rows = [
        {
            "torch": build.version,
            "channel": build.channel,
            "python": build.facts.python,
            "last_used": time.strftime("%Y-%m-%d %H:%M", time.localtime(cache.last_used(build))),
            "in_use": cache.in_use(build),
            "interpreter": build.interpreter,
        }
        for build in (*cache.builds(), *cache.registered())
    ]
    if as_json:
        return out_json({"schema": 1, "builds": rows, "bytes": cache.size(), "cap": cap})
    if rows:
        words = ([{True: "yes", False: ""}.get(v, v) for v in row.values()] for row in rows)  # type: ignore[call-overload]
        out_table([key.replace("_", " ") for key in rows[0]], words)
    out(f"{counted(len(rows), 'build')}; the cache takes {size(cache.size())} of {size(cap)}.")


@app.command()
def add(
    ctx: typer.Context, names: Names, channel: opt.Channel = None, python: opt.Python = None
) -> None:
    """Install builds, or register your own interpreters."""
    with open_lab(settings_of(ctx)) as lab:
        for candidate in lab.resolver.many(names):
            with lab.provider.use(candidate) as build:
                if build.wheel is None:
                    lab.provider.cache.register(build)
                out(f"{build.version}  {build.interpreter}")


@app.command()
def remove(ctx: typer.Context, names: Names) -> None:
    """Delete cached builds, or forget registered ones. Their results stay."""
    from regtrack.builds.resolver import matching

    cache = _cache(ctx)
    for build in [build for name in names for build in matching(cache, name)]:
        if not cache.remove(Path(build.folder)):
            raise InputError(f"torch {build.version} is in use.", "Wait for that run to end.")
        out(f"{'Removed' if build.wheel else 'Forgot'} {build.version}")


@app.command()
def prune(
    ctx: typer.Context,
    max_size: Annotated[
        str | None,
        Option(metavar="SIZE", help="Evict down to this. [default: the cache_size setting]"),
    ] = None,
) -> None:
    """Evict the least recently used builds, and delete leftovers and kept folders."""
    cache = _cache(ctx)
    try:
        cap = settings_of(ctx).cache_size if max_size is None else parse_size(max_size)
    except ValueError as error:
        raise InputError(f"--max-size cannot be {max_size!r}.", f"Give {error}.") from error
    before = cache.size()
    for build in cache.prune(cap):
        out(f"Removed {build.version}")
    after = cache.size()
    out(f"Freed {size(max(before - after, 0))}; the cache takes {size(after)}.")


@app.command()
def containing(
    ctx: typer.Context,
    ref: Annotated[str, Argument(metavar="REF", help="A sha, a tag or pr:NUMBER.")],
    repo: Annotated[Path, Option(metavar="PYTORCH_CHECKOUT", help="A clone of PyTorch.")] = Path(),
    as_json: opt.Json = False,
) -> None:
    """Name the first nightly and release that hold a commit."""
    from regtrack.upstream.checkout import Checkout
    from regtrack.upstream.containing import describe_shipping, shipping

    found = shipping(Checkout(repo), ref)
    out_json(found) if as_json else out(describe_shipping(found))
