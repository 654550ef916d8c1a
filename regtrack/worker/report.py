"""What a trial says of itself, as lines of JSON. Each is written at once, so a crash loses none."""

from __future__ import annotations

import json
import os
from typing import Any


class Report:
    """The file of one rank. The tool reads it as `execution.local.reports.RankReport`."""

    def __init__(self, path: str, *, child: bool = False) -> None:
        self.path = path
        self.muted = False  # in a process that only the worker knows of
        self.test = ""  # the one that is running. What is told once is told once for each test
        self._pid = None if child else os.getpid()

    @property
    def in_child(self) -> bool:
        return os.getpid() != self._pid

    def add(self, **event: Any) -> None:
        """Only the script's own process speaks for the trial."""
        if not self.in_child:
            self.share(**event)

    def share(self, **event: Any) -> None:
        """For what any process of the trial may have to say."""
        if self.muted:
            return
        line = json.dumps(event, ensure_ascii=False, default=str) + "\n"
        descriptor = os.open(
            self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, 0o600
        )
        try:
            os.write(descriptor, line.encode("utf-8", "replace"))
        finally:
            os.close(descriptor)
