"""What --patch and --revert name: a diff in a file or on standard input, or a pull request."""

import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from regtrack.support.errors import InputError
from regtrack.support.settings import Settings
from regtrack.support.text import decode
from regtrack.tracker.builds.diffs import MAX_DIFF_BYTES, Diff, parse_diff, read_diff
from regtrack.tracker.model.build import Build

if TYPE_CHECKING:
    from regtrack.tracker.upstream.checkout import Checkout

_PULL_REQUEST = re.compile(
    r"(?:pr:|https://github\.com/pytorch/pytorch/pull/)([0-9]{1,9})(?:/\w*|\.diff)?", re.I
)


@dataclass(frozen=True)
class Patches:
    """Reads diffs. That of a pull request comes from the checkout if there is one, else GitHub."""

    settings: Settings
    checkout: "Checkout | None"

    def named(self, text: str) -> Diff:
        """The diff for a flag's value. A file wins over a pull request of the same name."""
        if text == "-":
            data = sys.stdin.buffer.read(MAX_DIFF_BYTES + 1)
            return parse_diff(decode(data, "Standard input", MAX_DIFF_BYTES), "stdin")
        pull = _PULL_REQUEST.fullmatch(text)
        if pull and not os.path.exists(text):
            return self._of_pull_request(int(pull[1]))
        return read_diff(Path(text))

    def _of_pull_request(self, number: int) -> Diff:
        name = f"pr:{number}"
        if self.checkout:
            return parse_diff(self.checkout.diff(self.checkout.resolve(name)), name)
        from regtrack.tracker.upstream.github import GitHub, Reference

        try:
            github = GitHub(self.settings)
        except InputError as error:
            tip = "Add --repo PYTORCH_CHECKOUT, or save the pull request's diff and name that file."
            raise InputError(f"{name} cannot be fetched: {error}", tip) from error
        data = github.pull_diff(Reference("pytorch/pytorch", number))
        return parse_diff(decode(data, name, MAX_DIFF_BYTES), name)

    def layer(self, patch: str | None, revert: str | None) -> Callable[[Build], Build] | None:
        """A function that takes `revert` out of a build, and then lays `patch` over it."""
        diffs = []
        if revert:
            undone = self.named(revert)
            diffs.append(replace(undone, name=f"without {undone.name}", reverse=True))
        if patch:
            diffs.append(self.named(patch))

        def lay(build: Build) -> Build:
            for diff in diffs:
                build = diff.lay_over(build, self.settings.home)
            return build

        return lay if diffs else None
