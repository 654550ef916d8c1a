"""The next step for each issue of a sweep, as a comment."""

import re
import shlex
from pathlib import Path

from regtrack.model.devices import Device
from regtrack.model.results.sweep import Swept
from regtrack.report.markup import code, plain, safe_url, table

_ISSUE = re.compile(r"https://github\.com/(\w[\w.-]*/\w[\w.-]*)/issues/(\d+)", re.A)


def name_of(issue: Swept) -> str:
    """For a file, and for a table."""
    if found := _ISSUE.fullmatch(issue.url or issue.source):
        return (
            found[2]
            if found[1] == "pytorch/pytorch"
            else f"{found[1]}-{found[2]}".replace("/", "-")
        )
    place_in_list = "".join(re.findall(r"#\d+$", issue.source))
    name = re.sub(r"[^\w.-]+", "_", Path(issue.source).stem + place_in_list, flags=re.A)
    return name.strip("._-")[:80] or "report"


def _fixed(issue: Swept, newest: str) -> str:
    failing = [build for build, outcome in issue.outcomes.items() if outcome == "bug"][-1]
    fix = f"in {plain(issue.fixed_in)}" if issue.fixed_in else f"by {newest}"
    seen = f"On {issue.device} it fails on {plain(failing)} with {code(issue.detail)}"
    seen += f", and passes on {newest}."
    if issue.closable:
        return f"**Fixed {fix}.** {seen} Please reopen it if you still see it."
    return f"**It may be fixed {fix}.** {seen} Can you confirm that?"


def _opening(issue: Swept) -> str:
    newest = plain([*issue.outcomes][-1]) if issue.outcomes else ""
    where = f"{newest} ({issue.device})"
    if issue.finding == "fixed":
        return _fixed(issue, newest)
    if issue.finding == "reproduces":
        verb = "Seen in simulation" if issue.device == Device.CUDA_SIM else "Reproduced"
        history = f" It regressed {plain(issue.regressed)}." if issue.regressed else ""
        return f"**{verb} on {where}** with {code(issue.detail)}.{history}"
    if issue.finding == "fails differently":
        return f"**It still fails on {where}, but not as reported**, with {code(issue.detail)}."
    if issue.finding == "not reproduced":
        return (
            f"**Not reproduced on {issue.device}**, which does not show that it is fixed. Do you"
            " still see it? If so, with which version of torch, and on which hardware?"
        )
    if issue.finding == "no script":
        return (
            "**Could you add a script that shows this?** One file that needs only torch would"
            f" serve best. {plain(issue.detail, 400)}"
        )
    source = issue.url or Path(issue.source).name
    return (
        f"**It could not be tested here:** {plain(issue.detail, 400)}\n\n"
        f"On a machine that has what it needs: {code(shlex.join(['regtrack', 'triage', source]))}"
    )


def render_draft(issue: Swept) -> str:
    parts = [_opening(issue)]
    if issue.outcomes and issue.finding != "not testable":
        rows = ([plain(build), outcome] for build, outcome in issue.outcomes.items())
        parts.append(table(["torch", f"on {issue.device}"], rows))
    if issue.duplicates:
        others = (safe_url(each) or code(Path(each).name) for each in issue.duplicates)
        parts.append(f"It may be the same bug as {', '.join(others)}.")
    if issue.untested and issue.finding != "not testable":
        parts.append("Not tested:\n\n" + "\n".join(f"- {plain(x, 400)}" for x in issue.untested))
    return "\n\n".join(parts) + "\n"
