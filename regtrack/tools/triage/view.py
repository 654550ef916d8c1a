"""A triage as one comment that is ready to post, and several as a table."""

from collections.abc import Iterator, Sequence

from regtrack.support.markup import COMMENT_LIMIT, block, code, plain, table
from regtrack.tools.ablate.view import describe_layer
from regtrack.tools.explain.view import describe_cause, describe_harm, describe_suspects
from regtrack.tools.triage.result import Answers, Triage
from regtrack.tools.workaround.view import describe_workarounds
from regtrack.tracker.catalog.header import without_header
from regtrack.tracker.comments.comment import Comment, Folded
from regtrack.tracker.comments.history import describe_changes, describe_transition
from regtrack.tracker.comments.ownership import origins
from regtrack.tracker.model.bisection import Bisection
from regtrack.tracker.model.devices import Device
from regtrack.tracker.model.names import order
from regtrack.tracker.model.repro import Repro


def _history(answers: Answers) -> Iterator[str]:
    found = answers.bisection
    rows = {each.torch: [each.outcome, each.failure or ""] for each in answers.results}
    rows |= {each.torch: [each.outcome, each.failure or each.rounding] for each in answers.evidence}
    if rows:
        yield "#### History"
        yield from map(describe_transition, found.transitions if found else ())
        if found and found.blamed:
            yield f"**Not torch:** the outcome changes with {describe_changes(found.blamed)}."
        ordered = sorted(rows.items(), key=lambda item: order(item[0]))[-40:]
        yield table(
            ["torch", "outcome", "failure"],
            ([plain(v), outcome, plain(why, 300)] for v, (outcome, why) in ordered),
        )


def _another_failure(result: Triage, answers: Answers) -> Iterator[str]:
    """One that is not the reported symptom may still be a bug of its own."""
    results = answers.run.results if answers.run and not result.reproduced else []
    for other in [each for each in results if each.outcome == "other" and each.failure][-1:]:
        place = f", raised in {code(other.frame)}" if other.frame else ""
        yield "#### Another failure"
        yield (
            f"This is not what was reported. On {plain(other.torch)} and {other.device} the script"
            f" ends with {code(other.failure or '')}{place}."
        )


def _cause(result: Triage, answers: Answers) -> Iterator[str | Folded]:
    if (found := answers.ablation) and result.is_compiler_bug:
        yield "#### Layer"
        yield f"On {plain(found.torch)}: {describe_layer(found)}"
    if answers.workarounds:
        yield "#### Workaround"
        yield from describe_workarounds(answers.workarounds)
    if explained := answers.explanation:
        yield from ("#### Culprit", *describe_cause(explained))
        if explained.regressions:
            yield describe_harm(explained.regressions)
        if explained.diff:
            yield Folded("The patch", explained.diff, "diff")
        elif explained.suspect_diffs:
            yield Folded("How the first suspects changed", describe_suspects(explained), "diff")


def _script(repro: Repro, answers: Answers, *, is_compiler_bug: bool) -> Iterator[str | Folded]:
    yield "#### Script"
    found = answers.reduction
    if found and found.confirmed:
        good = f" and passes on {' and '.join(map(plain, found.good))}" if found.good else ""
        how = "under plain Python" if found.standalone else "under regtrack"
        if answers.bisection and answers.bisection.device == Device.CUDA_SIM:
            how = "on a simulated GPU (it was not run on hardware)"
        yield (
            f"Reduced from {found.lines_before} lines to {found.lines_after}."
            f" It fails {how} on {plain(found.torch)}{good}."
        )
        text = without_header(found.source) if found.standalone else found.source
        is_short = len(text) < COMMENT_LIMIT // 8
        yield block(text, "python") if is_short else Folded("The script", text, "python")
        if found.test and is_compiler_bug:
            yield Folded(f"As a test for {found.test.upstream_file}", found.test.source, "python")
    else:
        yield Folded("The script, as it was run", repro.source, "python")


def _environment(found: Bisection) -> str:
    about = f"Device {found.device}; {plain(found.machine, 300)}."
    if found.signature:
        about += f" Signature: {code(found.signature)}."
    if found.oracles:
        about += f" Checks that regtrack added to the script: {', '.join(found.oracles)}."
    return about


def render_comment(result: Triage, repro: Repro, answers: Answers) -> str:
    parts: list[str | Folded] = [
        f"**{plain(result.verdict, 800)}**",
        plain(" ".join(origins(result.data_dependence)), 2000) if result.data_dependence else "",
        *_history(answers),
        *_another_failure(result, answers),
        *_cause(result, answers),
        *_script(repro, answers, is_compiler_bug=result.is_compiler_bug),
    ]
    if answers.bisection:
        parts += ["#### Environment", _environment(answers.bisection)]
    return Comment(parts, result.untested, result.labels, result.duplicates).markdown("triaged")


def render_summary(results: Sequence[Triage]) -> str:
    rows = (
        [
            plain(r.title or r.source, 80),
            plain(r.verdict),
            r.layer or "",
            plain(", ".join(f.name for f in r.functions)),
            plain(r.folder),
        ]
        for r in results
    )
    return table(["report", "verdict", "layer", "culprit", "folder"], rows)
