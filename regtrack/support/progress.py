"""How long-running work tells the user what it is doing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Progress:
    """Silent by default; the command line shows these on stderr."""

    def say(self, message: str) -> None:
        """Show one line."""

    @contextmanager
    def transfer(self, name: str, total: int | None) -> Iterator[Callable[[int], None]]:
        """Yield a function to call with the number of bytes received so far."""
        yield lambda done: None
