"""A triage as one comment that is ready to post, and several as a table."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from regtrack.catalog.header import without_header
from regtrack.model.byline import signed
from regtrack.model.devices import Device
from regtrack.model.names import order
from regtrack.model.repro import Repro
from regtrack.model.results.triage import Answers, Triage
from regtrack.report.bisection import describe_changes, describe_transition
from regtrack.report.explanation import describe_cause, describe_harm, describe_suspects
from regtrack.report.findings import describe_layer
from regtrack.report.markup import COMMENT_LIMIT, block, code, plain, safe_url, table
from regtrack.report.workarounds import describe_workarounds

_ROOM = COMMENT_LIMIT - 2000  # the rest is for the byline, and for the words of whoever posts it


class _Folded(NamedTuple):
    """Code that the comment holds if there is room for it."""

    title: str
    text: str
    language: str

    def markdown(self) -> str:
        inner = block(self.text, self.language)
        return f"<details><summary>{self.title}</summary>\n\n{inner}\n\n</details>"


def _fitted(parts: Sequence[str | _Folded]) -> str:
    """The parts as one comment within GitHub's limit. The longest code is left out first."""
    texts = [part.markdown() if isinstance(part, _Folded) else part for part in parts]
    for number in sorted(range(len(parts)), key=lambda n: -len(texts[n])):
        if len("\n\n".join(texts).encode()) <= _ROOM:
            break
        part = parts[number]
        title = part.title if isinstance(part, _Folded) else "This part"
        texts[number] = f"{title} is too long for a comment."
    return "\n\n".join(texts)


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
            ([plain(v), outcome, plain(why, 110)] for v, (outcome, why) in ordered),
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


def _cause(answers: Answers) -> Iterator[str | _Folded]:
    if found := answers.ablation:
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
            yield _Folded("The patch", explained.diff, "diff")
        elif explained.suspect_diffs:
            yield _Folded("How the first suspects changed", describe_suspects(explained), "diff")


def _script(repro: Repro, answers: Answers) -> Iterator[str | _Folded]:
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
        yield (
            block(text, "python")
            if len(text) < COMMENT_LIMIT // 8
            else _Folded("The script", text, "python")
        )
        if found.test:
            yield _Folded(f"As a test for {found.test.upstream_file}", found.test.source, "python")
    else:
        yield _Folded("The script, as it was run", repro.source, "python")


def render_comment(result: Triage, repro: Repro, answers: Answers) -> str:
    found = answers.bisection
    about = f"Device {found.device}; {plain(found.machine, 300)}." if found else ""
    about += f" Signature: {code(found.signature)}." if found and found.signature else ""
    about += (
        f" Checked by regtrack's oracles: {', '.join(found.oracles)}."
        if found and found.oracles
        else ""
    )
    twins = [
        f"- {f'[{plain(d.repro)}]({d.issue})' if safe_url(d.issue) else plain(d.repro)}:"
        f" {plain(d.why, 300)}"
        for d in result.duplicates
    ]
    parts: list[str | _Folded] = [
        f"**{plain(result.verdict, 400)}**",
        *_history(answers),
        *_another_failure(result, answers),
        *_cause(answers),
        *_script(repro, answers),
    ]
    if about:
        parts += ["#### Environment", about]
    gaps = "\n".join(f"- {plain(line, 400)}" for line in result.untested)
    parts += ["#### Not tested", gaps or "Nothing was left out."]
    if result.labels:
        parts.append(f"Suggested labels: {', '.join(map(code, result.labels))}.")
    if twins:
        parts.append("\n".join(["Possible duplicates:\n", *twins]))
    return signed(_fitted([part for part in parts if part]), "triaged")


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
