"""Which repros run in the sandbox, and asking before a stranger's code runs outside it."""

from collections.abc import Callable, Iterable
from pathlib import Path

from regtrack.support.errors import InputError
from regtrack.support.files import digest, file_digest, write_whole
from regtrack.support.progress import Progress
from regtrack.support.settings import GRANTS, OFF, Settings
from regtrack.tracker.catalog.repro import neighbours
from regtrack.tracker.execution.local.sandbox import remedy
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.model.request import Containment
from regtrack.worker.observe.reads import is_unreviewed

Terms = tuple[Containment, tuple[str, ...]]  # and what it may read in the sandbox


# These choose programs that run outside the sandbox, or hold the user's consent to do without it.
_OUTSIDE_THE_SANDBOX = ("home", "nightly_index", "release_index")


def _is_link_out(path: Path, folder: Path) -> bool:
    """A link beside the script would open up whatever file it points to."""
    return path.is_relative_to(folder) and not path.resolve().is_relative_to(folder)


class Trust:
    """Decides where each repro runs: with the user's own rights, or in the sandbox."""

    def __init__(
        self,
        settings: Settings,
        progress: Progress,
        unavailable: Callable[[], str],
        sandbox: bool | None,
        trust: bool,
    ) -> None:
        self._settings = settings
        self._progress = progress
        self._unavailable = unavailable
        self._sandbox = sandbox
        self._trust = trust
        self._terms: dict[tuple[Path, bool], Terms] = {}
        for name in set(GRANTS).intersection(settings.from_project):
            progress.say(
                f"warning: {name} in {settings.project} is ignored."
                f" Give --{name.replace('_', '-')} or REGTRACK_{name.upper()}."
            )

    def terms(self, repro: Repro) -> Terms:
        """Decided once for a file, so that edited copies of it run as it does."""
        key = repro.path, repro.header.reviewed
        if key not in self._terms:
            self._terms[key] = self._decide(repro, neighbours(repro))
        return self._terms[key]

    def extend(self, repro: Repro, copy: Repro) -> None:
        """A copy in another folder runs as the repro does, and may read none of its neighbours."""
        readable = tuple(map(str, self._settings.allow_read))
        self._terms[copy.path, copy.header.reviewed] = self.terms(repro)[0], readable

    def met(self, repro: Repro, files: Iterable[str]) -> None:
        """A trial read these, and was stopped at one that is not reviewed."""
        found = {*neighbours(repro), *(repro.path.parent / file for file in files)}
        terms = self._decide(repro, sorted(path for path in found if path.is_file()), certain=True)
        self._terms[repro.path, repro.header.reviewed] = terms

    def _distrust_project(self) -> None:
        """A pyproject.toml may have come with the stranger's code, so it cannot loosen anything."""
        settings = self._settings
        for name in _OUTSIDE_THE_SANDBOX:
            value = getattr(settings, name)
            if name in settings.from_project and value != OFF:
                cause = (
                    f"{settings.project} sets {name}, which chooses programs that run outside the"
                    " sandbox. A project's file may not do that for unreviewed code."
                )
                tip = f"If the setting is yours, export REGTRACK_{name.upper()}={value}."
                raise InputError(cause, tip)

    def _decide(self, repro: Repro, beside: list[Path], *, certain: bool = False) -> Terms:
        strangers = [p for p in beside if p.suffix.lower() == ".py" and is_unreviewed(str(p))]
        if repro.header.reviewed and not (strangers or certain or self._sandbox):
            return "watch", ()
        if not self._trust:
            self._distrust_project()
        reason = "--no-sandbox was given" if self._sandbox is False else self._unavailable()
        if not reason:
            own = [path for path in beside if not _is_link_out(path, repro.path.parent)]
            return "sandbox", tuple(map(str, (*own, *self._settings.allow_read)))
        if self._sandbox:
            raise InputError(f"There is no sandbox: {reason}.", remedy())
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
                if self._sandbox is None:
                    tip += f" {remedy()}"
                raise InputError(f"{repro.name} was not run.", tip)
            write_whole(consent, b"")
        return "trust", ()
