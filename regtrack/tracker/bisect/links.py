"""The link to the commits between the two sides of a transition."""

from contextlib import suppress
from typing import TYPE_CHECKING

from regtrack.support.errors import RegtrackError
from regtrack.support.settings import Settings
from regtrack.tracker.bisect.axis import Change
from regtrack.tracker.bisect.timeline import is_nightly
from regtrack.tracker.evidence.point import Point
from regtrack.tracker.model.bisection import GITHUB, Side, Transition

if TYPE_CHECKING:
    from regtrack.tracker.upstream.checkout import Checkout


def _on_main(
    point: Point, side: Side, settings: Settings, checkout: "Checkout | None"
) -> str | None:
    """A nightly's own commit is a copy on a branch of its own. None if main's cannot be found."""
    from regtrack.tracker.upstream.github import GitHub

    if not side.git or side.overlay or not is_nightly(point.build):
        return side.git
    with suppress(RegtrackError):
        if checkout:
            return checkout.on_main(side.git, point.label)
        return GitHub(settings).main_commit(side.git)
    return None


def add_link(change: Change[Transition], settings: Settings, checkout: "Checkout | None") -> None:
    transition = change.result
    old, new = transition.sides
    if not all(side.git and side.git.isalnum() for side in (old, new)):
        return
    first = _on_main(change.before, old, settings, checkout)
    last = _on_main(change.after, new, settings, checkout)
    if not (first and last):  # the titles of the nightly commits name those of main
        first = old.git
        last = new.git
        transition.compare_is_nightly = True
    transition.compare = f"{GITHUB}/compare/{first}...{last}"
