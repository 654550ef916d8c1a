"""Transitions, commits and packages as Markdown."""

from collections.abc import Mapping

from regtrack.support.markup import code, plain
from regtrack.tracker.model.bisection import GITHUB, Commit, Culprit, Transition

_SHOWN = 20


def describe_commit(commit: Commit) -> str:
    pull = f" ({GITHUB}/pull/{commit.pull_request})" if commit.pull_request else ""
    reverted = f", later reverted by {commit.reverted_by[:12]}" if commit.reverted_by else ""
    return f"{commit.sha[:12]} {plain(commit.title)}{pull}{reverted}"


def _some(items: list[str]) -> list[str]:
    if len(items) > _SHOWN:
        return [*items[:_SHOWN], f"and {len(items) - _SHOWN} more"]
    return items


def describe_culprit(culprit: Culprit) -> list[str]:
    lines = [f"- {plain(culprit.explanation, 600)}"]
    if culprit.commit:
        lines.append(f"- Commit: {describe_commit(culprit.commit)}")
        lines.append(f"- Files: {', '.join(_some([code(file) for file in culprit.commit.files]))}")
    return lines + [f"  - {line}" for line in _some([*map(describe_commit, culprit.candidates)])]


def describe_changes(changes: Mapping[str, tuple[str | None, str | None]]) -> str:
    return ", ".join(
        _some([plain(f"{n} {a or 'absent'} to {b or 'absent'}") for n, (a, b) in changes.items()])
    )


def describe_transition(transition: Transition) -> str:
    was, now = ("bug", "pass") if transition.kind == "fixed" else ("pass", "bug")
    before = plain(transition.before)
    after = plain(transition.after)
    span = f"after {before} ({was}), by" if transition.untested else f"from {before} ({was}) to"
    claim = transition.kind if transition.confirmed else f"unconfirmed: {transition.kind}"
    lines = [f"**{claim.capitalize()}** {span} {after} ({now}).", ""]
    if transition.untested:
        lines.append(f"- No evidence between them: {', '.join(map(plain, transition.untested))}.")
    if transition.releases:
        lines.append(
            f"- Narrowed by nightlies from {' to '.join(map(plain, transition.releases))}."
        )
    if not transition.confirmed:
        lines.append("- Too few new processes have repeated both sides.")
    if transition.compare:
        lines.append(f"- Commits: {transition.compare}")
        if transition.compare_is_nightly:
            lines[-1] += " (the nightly branch's copies; each title names its commit of main)"
    if transition.channels:
        lines.append(
            f"- The channel changes here too, from {' to '.join(map(plain, transition.channels))},"
            " which may be the cause."
        )
    if transition.blamed:
        blamed = describe_changes({name: transition.differing[name] for name in transition.blamed})
        lines.append(
            f"- The cause is not torch's own code: swapping {blamed} alone makes the same change."
        )
    if transition.held:
        lines.append(
            "- Ruled out by making them equal:"
            f" {', '.join(plain(f'{n} {v}') for n, v in transition.held.items())}."
        )
    if others := {
        n: both for n, both in transition.differing.items() if n not in transition.blamed
    }:
        lines.append(f"- Packages that still differ: {describe_changes(others)}.")
    return "\n".join(
        lines + (describe_culprit(transition.culprit) if transition.culprit else [])
    ).rstrip()
