"""One folder for each trial that was handed to the cluster, which outlives the submitter."""

import itertools
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from regtrack.support import errors, scratch
from regtrack.support.files import digest, locked, write_whole
from regtrack.tracker.model.request import TrialSpec
from regtrack.tracker.model.trial import Trial

_STALE = 7 * 86400


class Outcome(msgspec.Struct):
    """What a job leaves in its ticket: a trial, or the error that kept it from one."""

    trial: Trial | None = None
    log: str = ""
    error: tuple[str, str, str] | None = None  # its class, cause and tip

    def raise_error(self) -> None:
        if self.error:
            kind = getattr(errors, self.error[0], errors.ToolError)
            raise kind(*self.error[1:])


def encode_spec(spec: TrialSpec) -> bytes:
    return msgspec.json.encode(spec, enc_hook=str, order="deterministic")


def decode_spec(data: bytes) -> TrialSpec:
    def path(kind: type, text: Any) -> Path:
        return Path(text)

    return msgspec.json.decode(data, type=TrialSpec, dec_hook=path)


@dataclass(frozen=True)
class Ticket:
    """The folder through which the submitter and a job pass one trial."""

    folder: Path

    def _read(self, name: str) -> bytes:
        with suppress(FileNotFoundError):
            return (self.folder / name).read_bytes()
        return b""

    def note(self, name: str, text: str) -> None:
        write_whole(self.folder / name, text.encode())

    def refresh(self) -> None:
        """Look afresh. NFS remembers that a file was absent until it sees the folder change."""
        self.note("looked", "")

    @property
    def job(self) -> str:
        return self._read("job").decode()

    @property
    def spec(self) -> TrialSpec | None:
        return decode_spec(data) if (data := self._read("spec.json")) else None

    @property
    def outcome(self) -> Outcome | None:
        return (
            msgspec.json.decode(data, type=Outcome)
            if (data := self._read("outcome.json"))
            else None
        )

    def answer(self, outcome: Outcome) -> None:
        if self.folder.is_dir():  # otherwise it was withdrawn
            write_whole(self.folder / "outcome.json", msgspec.json.encode(outcome))

    def abandoned(self) -> bool:
        if not (owner := self._read("owner").decode()):
            return True
        with locked(Path(owner), wait=False) as free:
            return free

    def withdraw(self) -> None:
        scratch.remove(self.folder)


class Tickets:
    """The folder of all tickets. A later command takes over those that were abandoned."""

    def __init__(self, root: Path, owner: Path) -> None:
        """`owner` is a lock that this process holds for as long as it lives."""
        self._root = root
        self._owner = owner
        for folder in (spec.parent for spec in root.glob(f"{'[0-9a-f]' * 16}-*/spec.json")):
            with suppress(OSError):
                if time.time() - folder.stat().st_mtime > _STALE and Ticket(folder).abandoned():
                    scratch.remove(folder)

    def issue(self, specs: list[TrialSpec]) -> Iterator[Ticket]:
        """For each, one that a killed process left for the very same trial, or else a new one."""
        with locked(self._root / "lock"):
            for spec in specs:
                # Why it runs cold depends on what else was asked for with it.
                key = digest(encode_spec(replace(spec, why_cold="")).decode())
                tickets = (Ticket(self._root / f"{key}-{n}") for n in itertools.count())
                ticket = next(each for each in tickets if each.abandoned())
                ticket.note("owner", str(self._owner))
                write_whole(ticket.folder / "spec.json", encode_spec(spec))
                yield ticket
