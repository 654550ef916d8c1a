"""With --repo, a BUILD may be a commit: its Python tree over a neighbouring build's binaries."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from regtrack.builds.diffs import needs_rebuild
from regtrack.builds.interpreter import active_interpreter
from regtrack.builds.overlay import overlaid
from regtrack.model.build import Build, Candidate
from regtrack.model.names import Name, day_of, minor, parse_name, parse_selection
from regtrack.support.errors import InputError, UnusableBuildError
from regtrack.support.text import counted
from regtrack.workflows.lab import Lab

if TYPE_CHECKING:
    from regtrack.upstream.checkout import Checkout


def at_commit(checkout: "Checkout", build: Build, sha: str) -> Build:
    laid = overlaid(build, checkout.changes(build.facts.git or "", sha), sha[:12], sha)
    return msgspec.structs.replace(laid, facts=msgspec.structs.replace(build.facts, git=sha))


def _neighbours(lab: Lab, checkout: "Checkout", sha: str) -> list[Candidate]:
    """The first nightlies that hold the commit, else the last before it, else its release."""
    resolver, sources = lab.resolver, lab.resolver.sources()
    base = checkout.on_main(sha, sha[:12])
    later = {base, *(entry.sha for entry in checkout.log(f"{base}..{checkout.main}"))}
    nightlies = resolver.offers(sources, nightly=True) if checkout.nightlies() else {}
    by_day = {str(day_of(version)): offer for version, offer in nightlies.items()}
    known = [(by_day[day], main in later) for day, main in checkout.nightlies() if day in by_day]
    offers = [offer for offer, holds in known if holds][:3] or [offer for offer, _ in known[:-4:-1]]
    if not offers and (found := re.match(r"(\d+)\.(\d+)", checkout.read(sha, "version.txt"))):
        releases = resolver.offers(sources, nightly=False)
        offers = [o for v, o in releases.items() if minor(v) <= (int(found[1]), int(found[2]))][-1:]
    return [*resolver.choose(offers)] or [resolver.default()]


def _commit_build(lab: Lab, checkout: "Checkout", ref: str) -> Build:
    sha = checkout.resolve(ref)
    for candidate in _neighbours(lab, checkout, sha):
        try:
            with lab.provider.use(candidate, retry=False) as build:
                base = checkout.on_main(build.facts.git, build.version)
                between = checkout.log(f"{base}...{sha}", files=True)
                compiled = sum(any(map(needs_rebuild, entry.files)) for entry in between)
                caveat = (
                    f"; {counted(compiled, 'commit')} between them changed compiled code"
                    * bool(compiled)
                )
                lab.progress.say(f"Laying {sha[:12]} over the binaries of {build.version}{caveat}")
                return at_commit(checkout, build, sha)
        except UnusableBuildError as error:
            lab.progress.say(str(error))
    raise UnusableBuildError(f"No build near {ref} can lend its binaries.", "Try another commit.")


def _is_commit(text: str, checkout: "Checkout | None") -> bool:
    try:
        return text.strip().lower() != "installed" and not parse_selection(text)
    except InputError as error:
        if checkout is None:
            if (
                re.fullmatch(r"pr:\d+|[0-9a-f]{7,40}|(viable|trunk)/.*", text)
                and not text.isdigit()
            ):
                raise InputError(
                    f"{text} looks like a commit.", "Add --repo PYTORCH_CHECKOUT."
                ) from error
            raise
        return True


def resolve_bound(lab: Lab, text: str | None, checkout: "Checkout | None") -> Name | Build | None:
    if text is None:
        return None
    return (
        _commit_build(lab, checkout, text)
        if _is_commit(text, checkout) and checkout
        else parse_name(text)
    )


def resolve_many(
    lab: Lab, texts: Sequence[str], checkout: "Checkout | None", *, own_only: bool = False
) -> list[Candidate]:
    """With `own_only` the default is the active environment's torch or nothing."""
    if own_only and not texts and not active_interpreter(lab.settings.home):
        raise UnusableBuildError(
            "The active environment has no torch.", "Build it, or give --torch."
        )
    commits = [text for text in texts if _is_commit(text, checkout)]
    names = [text for text in texts if text not in commits]
    found = lab.resolver.many(names) if names or not commits else []
    return [*found, *(_commit_build(lab, checkout, text) for text in commits if checkout)]
