"""A data-dependent error in plain words: whose it is, where it was asked, and what made it."""

from regtrack.tracker.model.dependence import DataDependence
from regtrack.tracker.model.frames import Frame, Owner


def site_of(found: DataDependence) -> str:
    """Installed code goes by its path within its package."""
    if found.owner == "script":
        return str(found.site)
    owner = Owner.TORCH if "/torch/" in found.site.file and found.is_torchs else Owner.LIBRARY
    return f"{Frame.of(owner, found.site.file, 0, '').file}:{found.site.line}"


def whose(found: DataDependence) -> str:
    """One sentence, to lead with."""
    site = site_of(found)
    if found.is_torchs and not found.expression:
        return f"This is torch's to mend: it fails over a data-dependent value at {site}."
    if found.is_torchs:
        within = f", in {found.operator}" if found.operator else ""
        return f"This is torch's to mend: it asks about {found.expression} at {site}{within}."
    who = "The script" if found.owner == "script" else f"The package {found.library}"
    does = "branches, loops or indexes on data"
    if found.operator:
        does = (
            f"calls {found.operator}, whose result depends on data in a way that no graph can hold,"
        )
    guard = f" ({found.expression})" if found.expression else ""
    return f"{who} {does} at {site}{guard}."


def origins(found: DataDependence) -> list[str]:
    """A sentence for each symbol, after one on the user's line that led to the site."""
    lines = [f"It is reached from {found.reached_from}."] if found.reached_from else []
    for each in found.origins:
        lines.append(
            f"{each.symbol} comes from {each.operator or 'an input'} at {each.file}:{each.line}."
        )
    return lines
