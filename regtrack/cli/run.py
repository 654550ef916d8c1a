"""regtrack run"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from regtrack.cli import options as opt
from regtrack.cli.console import complain, note, out, out_json, out_table
from regtrack.cli.context import chosen_repros, open_checkout, open_lab, settings_of, variant_of
from regtrack.model.signatures import parse_signature
from regtrack.support.errors import InputError, RegtrackError, ToolError, UnusableBuildError

if TYPE_CHECKING:
    from regtrack.workflows.run import Batch

_GIT_SKIP, _GIT_ABORT = 125, 128


@contextmanager
def _for_git(active: bool) -> Iterator[None]:
    """git takes our usual 2 and 3 for "bad", which would name a commit on no evidence."""
    try:
        yield
    except (RegtrackError, OSError) as error:
        if not active:
            raise
        complain(error if isinstance(error, RegtrackError) else ToolError(str(error)))
        raise typer.Exit(
            _GIT_SKIP if isinstance(error, UnusableBuildError) else _GIT_ABORT
        ) from error


def _git_code(batch: "Batch") -> int:
    outcomes = {result.outcome for result in batch.results}
    return 1 if "bug" in outcomes else 0 if outcomes == {"pass"} else _GIT_SKIP


def render(batch: "Batch") -> None:
    from regtrack.report.batch import batch_notes, batch_table

    if batch.results:
        out_table(*batch_table(batch))
    for line in batch_notes(batch):
        out(line)
    if failed := [result for result in batch.results if result.outcome in ("bug", "other")]:
        note(f"A trial's full log: regtrack log {failed[-1].trial}")


def run(
    ctx: typer.Context,
    names: opt.Repros = None,
    everything: opt.All = False,
    tags: opt.Tags = None,
    torch: opt.Builds = None,
    device: opt.OnDevice = opt.Device.auto,
    all_fixes: opt.AllFixes = False,
    fix: opt.Fixes = None,
    compare_fixes: Annotated[
        bool, Option("--compare-fixes", help="Run stock and patched side by side.")
    ] = False,
    patch: opt.Patch = None,
    env: opt.Env = None,
    keep: Annotated[
        bool, Option("--keep", help="Keep the working folder and generated code.")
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
    signature: opt.SignatureText = None,
    repo: opt.Repo = None,
    cold: opt.Cold = False,
    jobs: opt.Jobs = None,
    gpus: opt.Gpus = None,
    timeout: opt.Timeout = None,
    memory: opt.Memory = None,
    channel: opt.Channel = None,
    python: opt.Python = None,
    sandbox: opt.Sandbox = None,
    trust: opt.Trust = False,
    as_json: opt.Json = False,
) -> None:
    """Run repros on builds of torch and store the outcomes."""
    from regtrack.builds.diffs import read_diff
    from regtrack.model.trial import Request
    from regtrack.workflows.refs import resolve_many
    from regtrack.workflows.run import Options, in_shard, run_batch

    with _for_git(git_bisect):
        settings = settings_of(ctx)
        repros, problems = chosen_repros(settings, names, tags, everything)
        repros = in_shard(repros, shard) if shard else repros
        variant = variant_of(settings, all_fixes or (compare_fixes and not fix), fix, env)
        variants = [replace(variant, fixes=()), variant] if compare_fixes else [variant]
        requests = [
            Request(r, device.value, v, cold or git_bisect, keep) for r in repros for v in variants
        ]
        if git_bisect and (len(requests) != 1 or len(torch or ()) > 1 or missing):
            raise InputError("--git-bisect runs one repro on one build, afresh.", "Name just one.")
        options = Options(
            repeat,
            missing,
            check,
            read_diff(patch) if patch else None,
            parse_signature(signature) if signature else None,
        )
        with open_lab(settings, repros, sandbox, trust) as lab:
            lab.require_device(device.value, torch or ())
            candidates = resolve_many(lab, torch or (), open_checkout(repo), own_only=git_bisect)
            batch = run_batch(lab, candidates, requests, options)
    out_json(batch) if as_json else render(batch)
    for build in batch.unusable:
        complain(
            UnusableBuildError(build.reason, f"Nothing ran on {build.torch}. Try another build.")
        )
    if git_bisect:
        raise typer.Exit(_git_code(batch))
    if any(result.check == "failed" for result in batch.results):
        raise typer.Exit(1)
    # A gate that passes while a repro could not even be read would be a wrong answer.
    raise typer.Exit(3 if batch.unusable else 2 if problems and check else 0)
