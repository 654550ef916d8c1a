"""The answer to one `torch_bug` marker. As a program, it serves pytest under `regtrack exec`."""

import sys

import msgspec

from regtrack.support.errors import RegtrackError
from regtrack.support.settings import load_settings
from regtrack.tracker.catalog.folders import Catalog
from regtrack.tracker.model.failures import Link
from regtrack.tracker.model.marker import Action, action_for


class _Question(msgspec.Struct):
    """A marker's arguments, the installed torch, and the test's error if it had one."""

    repro: str | None
    affected: str | None
    signature: str | None
    version: str
    device: str
    chain: tuple[Link, ...]


def answer(question: str) -> Action:
    """`question` is JSON, as `worker/pytest_marker.py` writes it."""
    asked = msgspec.json.decode(question, type=_Question)
    try:
        known = Catalog(load_settings().repros).find(asked.repro) if asked.repro else None
        return action_for(
            known, asked.affected, asked.signature, asked.version, asked.device, asked.chain
        )
    except RegtrackError as error:
        return "fail", f"{error} {error.tip}"


if __name__ == "__main__":
    print(msgspec.json.encode(answer(sys.stdin.read())).decode())
