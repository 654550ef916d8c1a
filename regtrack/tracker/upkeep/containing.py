"""Which nightly and release first held a commit, allowing for reverts and cherry-picks."""

import re

from packaging.version import Version

from regtrack.support.text import one_line
from regtrack.tracker.upkeep.result import Containing
from regtrack.tracker.upstream.checkout import Checkout, LogEntry


def _events(checkout: Checkout, change: LogEntry, revision: str) -> list[tuple[str, bool]]:
    """The commits up to `revision` that land (True) or revert (False) this change."""
    number = change.pull_request
    marks = [change.sha, *([f"#{number}", f"/pull/{number}"] if number else [])]
    found = checkout.log(
        revision, "--fixed-strings", *(f"--grep={mark}" for mark in (*marks, change.title))
    )
    landings = {change.sha}
    events = []
    for entry in found:
        titled = bool(number) and f"(#{number})" in entry.title
        # On a release branch a revert is titled freely, as in "[cherry-pick] revert #N on release".
        reverts = len(re.findall(r"(?i)\b(?:revert(?:ing|s)?|back out)\b", entry.title))
        reverts -= len(re.findall(r"(?i)\b(?:revert(?:ing|s)?|back out)\b", change.title))
        named = number and re.search(rf"(#|/pull/){number}\b", entry.title)
        is_reverting = any(f"reverts commit {sha}" in entry.body for sha in landings)
        is_picked = any(f"cherry picked from commit {sha}" in entry.body for sha in landings)
        is_same = entry.sha == change.sha or titled or (number and entry.pull_request == number)
        if reverts > 0 and (named or is_reverting):
            events.append((entry.sha, reverts % 2 == 0 or "reland" in entry.title.lower()))
        elif is_same or is_picked:
            landings.add(entry.sha)
            events.append((entry.sha, True))
    return events


def _first_nightly(checkout: Checkout, events: list[tuple[str, bool]]) -> str | None:
    if not events:
        return None
    since = [
        events[0][0],
        *(entry.sha for entry in checkout.log(f"{events[0][0]}..{checkout.main}")),
    ]
    landed = dict(events)
    held = False
    holding = set()
    for sha in since:
        if held := landed.get(sha, held):
            holding.add(sha)
    return next((day for day, sha in checkout.nightlies() if sha in holding), None)


def containing(checkout: Checkout, ref: str) -> Containing:
    change = checkout.entry(checkout.resolve(ref))
    on_main = _events(checkout, change, checkout.main)
    tags = [tag for tag in checkout.tags("v*") if re.fullmatch(r"v\d+\.\d+\.\d+", tag)]
    release = None
    picked = False
    for tag in sorted(tags, key=Version):
        # Leave out the history before the change: old tags then cost next to nothing.
        first = on_main[0][0] if on_main else change.sha
        events = _events(
            checkout, change, f"{first}~1..{tag}" if checkout.sha(f"{first}~1") else tag
        )
        if events and events[-1][1]:
            release = tag[1:]
            picked = events[-1][0] not in dict(on_main)
            break
    missing = [
        what
        for what, there in (("nightly branch", checkout.nightlies()), ("release tags", tags))
        if not there
    ]
    stale = checkout.stale(f"It has no {' and no '.join(missing)}")
    return Containing(
        commit=change.sha,
        title=change.title,
        nightly=_first_nightly(checkout, on_main),
        release=release,
        cherry_picked=picked,
        reverted_by=[sha for sha, lands in on_main if not lands],
        on_main=bool(on_main) and on_main[-1][1],
        notes=[f"{stale} {stale.tip}"] if missing else [],
    )


def describe_containing(found: Containing) -> str:
    unknown = "none that this checkout knows of"
    picked = " (cherry-picked)" if found.cherry_picked else ""
    lines = [
        f"{found.commit[:12]} {one_line(found.title)}",
        f"First nightly: {found.nightly or unknown}",
        f"First release: {found.release or unknown}{picked}",
    ]
    if found.reverted_by:
        now = "it landed again since" if found.on_main else "main no longer holds it"
        lines.append(f"Reverted by {', '.join(sha[:12] for sha in found.reverted_by)}; {now}.")
    return "\n".join(lines + found.notes)
