"""regtrack run"""

from typing import TYPE_CHECKING, Annotated

import msgspec
import typer
from typer import Option

from regtrack.cli import options as opt
from regtrack.cli.console import complain, note, out, out_json, out_table
from regtrack.cli.context import session_of, trial_options
from regtrack.cli.launch import GitVerdict
from regtrack.support.errors import UnusableBuildError

if TYPE_CHECKING:
    from regtrack.model.results.batch import Batch

_GIT_SKIP = 125


def render(data: object, as_json: bool = False) -> "Batch":
    from regtrack.model.results.batch import Batch
    from regtrack.report.batch import batch_notes, batch_table

    batch = msgspec.convert(data, Batch)
    if as_json:
        out_json(data)
        return batch
    if batch.results:
        out_table(*batch_table(batch))
    for line in batch_notes(batch):
        out(line)
    if failed := [result for result in batch.results if result.outcome in ("bug", "other")]:
        note(f"A trial's full log: regtrack log {failed[-1].trial}")
    return batch


@opt.shared(opt.TRIALS, opt.CLUSTER)
def run(
    ctx: typer.Context,
    names: opt.Repros = None,
    everything: opt.All = False,
    tags: opt.Tags = None,
    torch: opt.Builds = None,
    compare_fixes: Annotated[
        bool, Option("--compare-fixes", help="Run stock and patched side by side.")
    ] = False,
    patch: opt.Patch = None,
    revert: opt.Revert = None,
    measure: Annotated[
        list[str] | None,
        Option(
            "--measure",
            metavar="METRIC",
            help="Also take compile-calls, compile-time, time, memory or gpu-memory.",
        ),
    ] = None,
    keep: Annotated[
        bool, Option("--keep", help="Keep the working folder and generated code.")
    ] = False,
    plain: Annotated[
        bool, Option("--plain", help="Run `python FILE` with no hook, and go by its exit status.")
    ] = False,
    repeat: Annotated[
        int, Option(min=1, max=10000, metavar="N", help="Run N times, to find flakiness.")
    ] = 1,
    missing: Annotated[bool, Option("--missing", help="Only what has no stored result.")] = False,
    shard: Annotated[str | None, Option(metavar="I/N", help="Only this machine's share.")] = None,
    check: Annotated[
        bool, Option("--check", help="Exit 1 if one that should pass does not.")
    ] = False,
    git_bisect: Annotated[
        bool, Option("--git-bisect", help="Exit 0, 1 or 125, for `git bisect run`.")
    ] = False,
    repo: opt.Repo = None,
    as_json: opt.Json = False,
) -> None:
    """Run repros on builds of torch and store the outcomes."""
    try:
        data = session_of(ctx).run(
            names,
            all=everything,
            tags=tags,
            torch=torch,
            compare_fixes=compare_fixes,
            patch=patch,
            revert=revert,
            measure=measure,
            keep=keep,
            plain=plain,
            repeat=repeat,
            missing=missing,
            shard=shard,
            check=check,
            git_bisect=git_bisect,
            repo=repo,
            **trial_options(ctx),
        )
    except UnusableBuildError as error:
        if not git_bisect:
            raise
        complain(error)
        raise GitVerdict(_GIT_SKIP) from error
    batch = render(data, as_json)
    for build in batch.unusable:
        complain(
            UnusableBuildError(build.reason, f"Nothing ran on {build.torch}. Try another build.")
        )
    if git_bisect:
        outcomes = {result.outcome for result in batch.results}
        if "bug" in outcomes:
            raise GitVerdict(1)
        raise GitVerdict(0 if outcomes == {"pass"} else _GIT_SKIP)
    if any(result.check == "failed" for result in batch.results):
        raise typer.Exit(1)
    if batch.unusable:
        raise typer.Exit(3)
    # A gate that passes while a repro could not even be read would be a wrong answer.
    raise typer.Exit(2 if batch.unreadable and check else 0)
