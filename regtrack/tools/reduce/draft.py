"""The draft: the smallest version of a script that is known to have its bug so far."""

import ast
import itertools
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec

from regtrack.support.budget import Budget
from regtrack.support.outputs import Output
from regtrack.support.progress import Progress
from regtrack.support.syntax import parse_module
from regtrack.tools.reduce.criteria import Criteria
from regtrack.tools.scripts.script import Script
from regtrack.tracker.catalog.header import write_header
from regtrack.tracker.model.header import SignatureTable
from regtrack.tracker.model.posting import ANY_TEXT
from regtrack.tracker.model.signatures import Signature
from regtrack.tracker.model.variables import settings_in

_MAX_REWRITES = 60  # that one step may try


def formatted(source: str) -> str:
    python = [sys.executable, "-P"]  # a ruff.py in the current folder is not ruff
    options = ["--isolated", "--no-cache", "--line-length", "100"]
    command = [*python, "-m", "ruff", "format", *options, "-"]
    done = subprocess.run(command, input=source, capture_output=True, encoding="utf-8")
    return done.stdout if done.returncode == 0 else source + "\n"


class Draft:
    """The best script, the criteria that it meets, and the file in which it is kept."""

    def __init__(
        self, criteria: Criteria, progress: Progress, budget: Budget, output: Output
    ) -> None:
        self.criteria = criteria
        self.progress = progress
        self.budget = budget
        self._output = output
        self.best = Script(ast.unparse(parse_module(criteria.request.repro.source)))
        self.versions = [self.best]  # that meet the criteria as they are now, the best last
        self.notes: list[str] = []
        self.is_minimal = False
        self.lines_with_modules = 0  # of the original, once its own modules are in it
        self.is_reviewed = criteria.request.repro.header.reviewed  # not with a stranger's module

    @property
    def time_to_confirm(self) -> float:
        """The seconds to leave for confirming a script that takes as long as the best one."""
        slowest = self.criteria.good_seconds + self.criteria.bug_seconds
        return min(30 + 2 * slowest, self.budget.seconds / 3)

    def has_time(self, share: float = 1) -> bool:
        """Whether work may go on within this share of the budget."""
        return self.budget.spent < self.budget.seconds * share - self.time_to_confirm

    def text(self, script: Script) -> str:
        """The script with its header. That is fit to post; the code is the user's own."""
        request = self.criteria.request
        posting = self.criteria.posting
        signature = self.criteria.signature
        if signature:
            message = posting.without_secrets(signature.message, ANY_TEXT)
            signature = Signature(signature.type, message)
        env = request.repro.header.env | request.variant.env
        note = request.repro.header.note
        if private := sorted(env.keys() - settings_in(env).keys()):
            note = f"{note} Run it with --env for {', '.join(private)}.".lstrip()
        header = msgspec.structs.replace(
            request.repro.header,
            note=note,
            reviewed=self.is_reviewed,
            signature=SignatureTable.of(signature) if signature else None,
            oracle=tuple(request.oracles),
            args=tuple(map(posting.without_secrets, request.arguments)),
            env=settings_in(env),
            affected={},  # those were measured on the original
            fails_otherwise={},
        )
        packages = ("torch", *request.repro.dependencies, *request.variant.packages)
        needed = dict.fromkeys(map(posting.without_secrets, packages))
        return write_header(header, tuple(needed)) + formatted(script.source)

    def keep(self, script: Script) -> None:
        self.best = script
        self._output.write(self.text(script))

    def adopt(self, sources: Iterable[str], criteria: Criteria, share: float = 1.2) -> bool:
        """Take the first of these rewrites that meets the criteria, which then hold from here on.

        They are tried within a `share` of the budget. Above 1 it eats into the time to confirm.
        """
        pending = itertools.islice(_distinct(sources), _MAX_REWRITES)
        width = criteria.trials.width(criteria.request)
        while self.has_time(share) and self.budget.left:
            scripts = [Script(source) for source in itertools.islice(pending, width)]
            if not scripts:
                break
            threads = ThreadPoolExecutor(width)
            try:
                results = list(threads.map(criteria.shows_bug, scripts))
            finally:
                threads.shutdown(wait=False)
            for script, values in zip(scripts, results, strict=True):
                if values is not None and criteria.passes_on_good(script):
                    self._take(script, values, criteria)
                    return True
        return False

    def _take(self, script: Script, values: Mapping[str, Any], criteria: Criteria) -> None:
        self.criteria = criteria
        self.versions = [Script(script.source, values)]
        self.keep(self.versions[0])
        if not criteria.goods and not criteria.pinned:  # the check may have been rewritten
            criteria.pin_check(script, values, criteria.run(criteria.failing, script.source))


def _distinct(sources: Iterable[str]) -> Iterator[str]:
    """Lazily, since some take trials to make."""
    seen = set()
    for source in sources:
        if source not in seen:
            seen.add(source)
            yield source
