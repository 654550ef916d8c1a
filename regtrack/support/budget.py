"""The time that a command may take."""

import math
import time
from typing import Literal

Ending = Literal["done", "budget", "interrupted"]


class Budget:
    """A span of time that starts when it is made. Without `seconds` it never runs out."""

    def __init__(self, seconds: float | None = None) -> None:
        self._started = time.monotonic()
        self.seconds = math.inf if seconds is None else seconds
        self.ending: Ending = "done"  # why some work was left undone, if any was

    @property
    def spent(self) -> float:
        return time.monotonic() - self._started

    @property
    def left(self) -> float:
        return max(self.seconds - self.spent, 0)

    def part(self, share: float = 1, most: float = math.inf) -> "Budget":
        """A budget for one step: a share of what is left, up to so many seconds."""
        return Budget(min(self.left * share, most))

    def allows_more(self) -> bool:
        """Whether another piece of work may begin. A refusal is recorded in `ending`."""
        if self.ending == "done" and not self.left:
            self.ending = "budget"
        return self.ending == "done"


class HaltError(Exception):
    """No more trials may run: the time is up, or Ctrl-C came. A search ends with what it knows."""
