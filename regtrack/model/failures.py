"""The raw record of how a trial failed. `bug` and `other` are derived from it."""

import re
from typing import Literal

import msgspec

from regtrack.support.text import one_line

Outcome = Literal["pass", "bug", "other", "skip"]

_RAISED = re.compile(r"backend=.* raised:$")
_TELLING = 20


class Link(msgspec.Struct, frozen=True, omit_defaults=True):
    """One exception in a chain of causes."""

    type: str
    message: str = ""
    bases: tuple[str, ...] = ()
    frames: tuple[tuple[str, int, str], ...] = ()  # file, line, function; innermost last

    @property
    def first_line(self) -> str:
        """The first line that says something."""
        lines = (line.strip() for line in self.message.splitlines())
        return next((line for line in lines if line and not _RAISED.match(line)), "")


class Failure(msgspec.Struct, frozen=True, omit_defaults=True):
    kind: Literal["exception", "signal", "timeout", "memory", "exit", "unmet"]
    detail: str = ""  # the signal's name, or a sentence
    chain: tuple[Link, ...] = ()  # outermost first
    limit: float = 0  # the timeout or memory cap that was hit
    rank: int | None = None

    @property
    def root(self) -> Link | None:
        """The exception inside the wrappers, which repeat its message in their own."""
        if not self.chain:
            return None
        pending, quoted = [0], {0}
        while pending:
            outer = pending.pop()
            for number, inner in enumerate(self.chain):
                words = inner.first_line or inner.type
                # Further away, a short message may be there by chance.
                telling = number == outer + 1 or len(words) >= _TELLING
                if number not in quoted and telling and words[:60] in self.chain[outer].message:
                    quoted.add(number)
                    pending.append(number)
        return self.chain[min(quoted, key=lambda n: (len(self.chain[n].message), -n))]

    def summary(self) -> str:
        if root := self.root:
            return one_line(f"{root.type}: {root.first_line}" if root.first_line else root.type)
        return one_line(f"killed by {self.detail}" if self.kind == "signal" else self.detail)
