"""What `show` prints: a repro's header, findings, revisions and trials."""

from collections.abc import Iterator, Mapping
from typing import Any

from regtrack.model.request import describe_variant
from regtrack.support.text import one_line

_APART = (
    "schema",
    "trials",
    "bisections",
    "revisions",
    "findings",
    "source",
    "pattern",
    "argument",
)


def _fact(key: str, value: object) -> str:
    items = [f"{k}={v}" for k, v in value.items()] if isinstance(value, dict) else value
    text = ", ".join(map(str, items)) if isinstance(items, list | tuple) else str(items)
    return f"{key + ':':<16} {one_line(text, 300)}"


def about_lines(shown: Mapping[str, Any]) -> Iterator[str]:
    about = {key: value for key, value in shown.items() if key not in _APART}
    yield from (
        _fact(*item) for item in (about | {"signature": shown["pattern"] or "none"}).items()
    )
    for found in shown["bisections"][0]["transitions"] if shown["bisections"] else ():
        span = "after {before}, by {after}" if found["untested"] else "from {before} to {after}"
        yield _fact("bisected", f"{found['kind']} {span.format(**found)}")
    findings = shown["findings"] or {}
    culprit = [f"{f['name']} in {f['file']}" for f in findings.get("culprit", ())]
    facts = {
        "layer": findings.get("layer"),
        "workaround": findings.get("workarounds"),
        "culprit": culprit,
    }
    yield from (_fact(key, value) for key, value in facts.items() if value)
    if findings.get("reduced"):
        yield f"\nThe reduced script:\n\n{findings['reduced']}".rstrip("\n")
    for revision in shown["revisions"] if len(shown["revisions"]) > 1 else ():
        ran = (
            f"first run {revision['first_run']}, {revision['trials']} trials"
            if revision["trials"]
            else "not run"
        )
        again = (
            "current"
            if revision["current"]
            else f"run it as {shown['argument']}@{revision['revision'][:8]}"
        )
        yield f"\nRevision {revision['revision'][:8]}: {ran}; {again}"
        yield from filter(None, [revision["diff"]])


def trial_table(shown: Mapping[str, Any]) -> tuple[list[str], list[list[str]]]:
    def revision(trial: Mapping[str, Any]) -> str:
        same = trial["revision"] == shown["revision"]
        return (
            "current"
            if trial["current"]
            else "files changed"
            if same
            else str(trial["revision"][:8])
        )

    rows = [
        [
            str(trial["id"]),
            " + ".join(filter(None, [trial["build"]["version"], trial["build"]["overlay"]])),
            trial["device"],
            describe_variant(trial["variant"]) or "stock",
            revision(trial),
            trial["outcome"],
            one_line(trial["summary"] or "(the script checks nothing)" * trial["unchecked"], 90),
        ]
        for trial in shown["trials"]
    ]
    return ["trial", "torch", "device", "with", "revision", "outcome", "failure"], rows
