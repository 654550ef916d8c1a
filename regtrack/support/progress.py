"""How long-running work tells the user what it is doing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from regtrack.support.errors import RegtrackError
from regtrack.support.lanes import labelled


class Progress:
    """Silent by default; the command line shows these on stderr."""

    def __init__(self, listener: Callable[[str], object] | None = None) -> None:
        self._listener = listener

    def say(self, message: str) -> None:
        """Show one line."""
        if self._listener:
            self._listener(labelled(message))

    def warn(self, problem: RegtrackError) -> None:
        self.say(f"warning: {problem}" + (f"\n  {problem.tip}" if problem.tip else ""))

    def ask(self, question: str) -> bool:
        """No, when there is nobody to ask."""
        return False

    @contextmanager
    def transfer(self, name: str, total: int | None) -> Iterator[Callable[[int], None]]:
        """Yield a function to call with the number of bytes received so far."""
        yield lambda done: None
