"""What --patch and --revert name: a diff in a file, or a pull request."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from regtrack.builds.diffs import MAX_DIFF_BYTES, Diff, parse_diff, read_diff
from regtrack.model.build import Build
from regtrack.support.errors import InputError
from regtrack.support.settings import Settings
from regtrack.support.text import decode

if TYPE_CHECKING:
    from regtrack.upstream.checkout import Checkout


def named_diff(text: str, settings: Settings, checkout: "Checkout | None") -> Diff:
    pull = re.fullmatch(
        r"(?:pr:|https://github\.com/pytorch/pytorch/pull/)([0-9]{1,9})(?:/\w*|\.diff)?", text, re.I
    )
    if not pull or os.path.exists(text):
        return read_diff(Path(text))
    name = f"pr:{pull[1]}"
    if checkout:
        return parse_diff(checkout.diff(checkout.resolve(name)), name)
    from regtrack.upstream.github import GitHub, Reference

    try:
        github = GitHub(settings)
    except InputError as error:
        tip = "Add --repo PYTORCH_CHECKOUT, or save the pull request's diff and name that file."
        raise InputError(f"{name} cannot be fetched: {error}", tip) from error
    data = github.pull_diff(Reference("pytorch/pytorch", int(pull[1])))
    return parse_diff(decode(data, name, MAX_DIFF_BYTES), name)


def patcher(
    patch: str | None, revert: str | None, settings: Settings, checkout: "Checkout | None"
) -> Callable[[Build], Build] | None:
    """Takes the one out of a build, then lays the other over it."""
    diffs = [named_diff(text, settings, checkout) for text in (revert, patch) if text]
    if revert:
        diffs[0] = replace(diffs[0], name=f"without {diffs[0].name}", reverse=True)

    def lay(build: Build) -> Build:
        for diff in diffs:
            build = diff.lay_over(build, settings.home)
        return build

    return lay if diffs else None
