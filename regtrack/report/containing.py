"""What `builds containing` found."""

from regtrack.model.results.containing import Containing
from regtrack.support.text import one_line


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
