"""regtrack run and exec"""

from typing import TYPE_CHECKING, Annotated

import msgspec
import typer
from typer import Argument

from regtrack.cli import options as opt
from regtrack.cli.console import complain, note, out, out_json, out_table
from regtrack.cli.context import given, session_of
from regtrack.support.errors import GitVerdict, UnusableBuildError
from regtrack.tracker.run.options import ExecOptions, RunOptions

if TYPE_CHECKING:
    from regtrack.tracker.run.result import Batch

_GIT_SKIP = 125


def render(data: object, as_json: bool = False) -> "Batch":
    from regtrack.tracker.run.result import Batch
    from regtrack.tracker.run.view import batch_notes, batch_table, tally

    batch = msgspec.convert(data, Batch)
    if as_json:
        out_json(data)
        return batch
    if batch.results:
        out_table(*batch_table(batch))
    for line in (*batch_notes(batch), *tally(batch)):
        out(line)
    if failed := [result for result in batch.results if result.outcome in ("bug", "other")]:
        note(f"A trial's full log: regtrack log {failed[-1].trial}")
    return batch


@opt.shared(opt.of(RunOptions), opt.TRIALS, opt.CLUSTER)
def run(ctx: typer.Context, names: opt.Repros = None, as_json: opt.Json = False) -> None:
    """Run repros on builds of torch and store the outcomes."""
    git_bisect = ctx.params["git_bisect"]
    try:
        data = session_of(ctx).run(names, **given(ctx, RunOptions))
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
    raise typer.Exit(2 if batch.unreadable and ctx.params["check"] else 0)


@opt.shared(opt.of(ExecOptions), opt.VARIANT, opt.WHEELS)
def execute(
    ctx: typer.Context, command: Annotated[list[str], Argument(metavar="-- COMMAND...")]
) -> None:
    """Run any command in a build, attached to the terminal."""
    raise typer.Exit(session_of(ctx).exec(command, **given(ctx, ExecOptions)))
