"""Which repros run in the sandbox, and asking before a stranger's code runs outside it."""

from collections.abc import Callable, Iterable
from pathlib import Path

from regtrack.catalog.repro import neighbours
from regtrack.model.repro import Repro
from regtrack.model.request import Containment
from regtrack.support.errors import InputError
from regtrack.support.files import digest, file_digest, write_whole
from regtrack.support.progress import Progress
from regtrack.support.settings import Settings
from regtrack.worker.reads import is_unreviewed

Terms = tuple[Containment, tuple[str, ...]]  # and what it may read in the sandbox


class Trust:
    def __init__(
        self,
        settings: Settings,
        progress: Progress,
        unavailable: Callable[[], str],
        sandbox: bool | None,
        trust: bool,
    ) -> None:
        self._settings, self._progress, self._unavailable = settings, progress, unavailable
        self._sandbox, self._trust = sandbox, trust
        self._terms: dict[tuple[Path, bool], Terms] = {}

    def terms(self, repro: Repro) -> Terms:
        """Decided once for a file, so that edited copies of it run as it does."""
        key = repro.path, repro.header.reviewed
        if key not in self._terms:
            self._terms[key] = self._decide(repro, neighbours(repro))
        return self._terms[key]

    def met(self, repro: Repro, files: Iterable[str]) -> None:
        """A trial read these, and was stopped at one that is not reviewed."""
        found = {*neighbours(repro), *(repro.path.parent / file for file in files)}
        terms = self._decide(repro, sorted(path for path in found if path.is_file()), certain=True)
        self._terms[repro.path, repro.header.reviewed] = terms

    def _decide(self, repro: Repro, beside: list[Path], *, certain: bool = False) -> Terms:
        strangers = [p for p in beside if p.suffix.lower() == ".py" and is_unreviewed(str(p))]
        if repro.header.reviewed and not (strangers or certain or self._sandbox):
            return "watch", ()
        reason = "--no-sandbox was given" if self._sandbox is False else self._unavailable()
        if not reason:
            return "sandbox", tuple(map(str, (*beside, *self._settings.allow_read)))
        if self._sandbox:
            raise InputError(
                f"There is no sandbox: {reason}.", "Install bubblewrap, or drop --sandbox."
            )
        what = f"imports {strangers[0].name}, which" if strangers else "was imported and"
        self._progress.say(
            f"{repro.name} {what} is not reviewed, and it would run uncontained: {reason}."
        )
        consent = (
            self._settings.home / "trusted" / digest(repro.revision, [*map(file_digest, strangers)])
        )
        if not (self._trust or consent.exists()):
            if not self._progress.ask(f"Run {repro.path} with your own rights?"):
                tip = "Read it and delete `reviewed = false` from its header, or pass --trust."
                raise InputError(f"{repro.name} was not run.", tip)
            write_whole(consent, b"")
        return "trust", ()
