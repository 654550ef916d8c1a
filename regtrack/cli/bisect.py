"""regtrack bisect"""

from typing import Annotated

import typer
from typer import Option

from regtrack.cli import options as opt
from regtrack.cli.console import note, out, out_json
from regtrack.cli.context import chosen_repros, open_checkout, open_lab, settings_of, variant_of
from regtrack.model.signatures import parse_signature
from regtrack.support.errors import InputError

_REPEATED = ("repo", "timeout", "memory", "channel", "python", "confidence", "repeat", "max_repeat")


def _flags(ctx: typer.Context) -> list[str]:
    """The options that a command which repeats this one must have too."""
    words = []
    for option in ctx.command.params:
        value, flag = ctx.params[option.name or ""], option.opts[0]
        if option.name in ("fix", "env"):
            words += [word for item in value or () for word in (flag, item)]
        elif option.name in ("all_fixes", "scan", "cold"):
            words += [flag] * value
        elif option.name in _REPEATED and value != option.default:
            words += [flag, str(value)]
    return words


def bisect(
    ctx: typer.Context,
    names: opt.Repros = None,
    everything: opt.All = False,
    tags: opt.Tags = None,
    start: opt.Start = None,
    end: opt.End = None,
    repo: opt.Repo = None,
    signature: opt.SignatureText = None,
    device: opt.OnDevice = opt.Device.auto,
    all_fixes: opt.AllFixes = False,
    fix: opt.Fixes = None,
    env: opt.Env = None,
    confidence: Annotated[float, Option(metavar="P", help="How sure a boundary must be.")] = 0.95,
    repeat: Annotated[
        int,
        Option(min=1, max=10000, metavar="N", help="Passes before any build counts as passing."),
    ] = 1,
    max_repeat: Annotated[
        int, Option(min=1, max=10000, metavar="N", help="Trials of one build before giving up.")
    ] = 100,
    scan: Annotated[bool, Option("--scan", help="Try every build in the range.")] = False,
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
    """Find when a bug regressed or was fixed.

    By default the range is the last eight minor releases, up to the newest nightly.
    """
    from regtrack.model.trial import Request
    from regtrack.report.bisection import render_bisection
    from regtrack.search.line import Policy
    from regtrack.workflows.bisect import conclusion
    from regtrack.workflows.bisect.commits import commit_stage
    from regtrack.workflows.bisect.timeline import Timeline
    from regtrack.workflows.refs import resolve_bound

    confidence = confidence / 100 if confidence >= 50 else confidence
    if not 0.5 < confidence < 1:
        raise InputError(
            f"--confidence cannot be {confidence:g}.", "Give more than 0.5 and less than 1."
        )
    settings = settings_of(ctx)
    repros, _ = chosen_repros(settings, names, tags, everything)
    variant = variant_of(settings, all_fixes, fix, env)
    policy = Policy(confidence, repeat, max_repeat, scan=scan)
    wanted = parse_signature(signature) if signature else None
    checkout, results = open_checkout(repo), []
    with open_lab(settings, repros, sandbox, trust) as lab:
        lab.require_device(device.value, [text for text in (start, end) if text])
        timeline = Timeline(
            lab.resolver, *(resolve_bound(lab, text, checkout) for text in (start, end))
        )
        deepen = commit_stage(checkout) if checkout else None
        for repro in repros:
            note(f"Bisecting {repro.name}")
            request = Request(repro, device.value, variant, cold)
            result = conclusion.bisect(
                lab,
                request,
                timeline,
                policy,
                wanted,
                _flags(ctx),
                shared=len(repros) > 1,
                deepen=deepen,
            )
            results.append(result)
            if not as_json:
                out(render_bisection(result) + "\n" * (len(repros) > 1))
    if as_json:
        single = len(results) == 1 and not (everything or tags)
        out_json(results[0] if single else {"schema": 1, "bisections": results})
    for culprit in (t.culprit for result in results for t in result.transitions):
        if culprit and culprit.mend:
            raise InputError(culprit.explanation, culprit.mend)
    raise typer.Exit(0 if any(result.transitions for result in results) else 1)
