"""A unified diff, such as an upstream pull request's, as an overlay."""

import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from regtrack.support.errors import InputError, ToolError
from regtrack.support.scratch import scratch
from regtrack.support.text import one_line, read_text
from regtrack.tracker.builds.overlay import overlaid
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.sourcetree import Changes, is_packaged, needs_rebuild

MAX_DIFF_BYTES = 16 * 2**20


def _git_apply(folder: Path, text: str, *options: str) -> subprocess.CompletedProcess[str]:
    env = {
        "PATH": os.environ.get("PATH", os.defpath),
        "GIT_CEILING_DIRECTORIES": str(folder.parent),
    }
    try:
        return subprocess.run(
            ["git", "apply", "--whitespace=nowarn", *options],
            input=text,
            cwd=folder,
            env=env,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except FileNotFoundError as error:
        raise ToolError("Applying a diff needs git.", "Install git.") from error


@dataclass(frozen=True)
class Diff:
    """The text of a diff, and the paths in torch that it changes."""

    name: str
    text: str
    paths: tuple[str, ...]  # in torch's Python tree
    strip: str
    reverse: bool = False

    def changes(self, build: Build, home: Path) -> Changes:
        """Apply it to copies of the files that it names."""
        with scratch(home) as folder:
            for path in self.paths:
                if (original := build.torch_folder.parent / path).is_file():
                    (folder / path).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(original, folder / path)
            options = (self.strip, *(f"--include={path}" for path in self.paths))
            way, back = (("--reverse",), ()) if self.reverse else ((), ("--reverse",))
            done = _git_apply(folder, self.text, *options, *way)
            if done.returncode:  # an editor may have added spaces to the ends of lines
                trimmed = re.sub(r"(?m)(?<=[^ \t\n])[ \t]+$|(?<=^ )[ \t]+$", "", self.text)
                done = _git_apply(folder, trimmed, *options, *way)
            if done.returncode:
                held = not _git_apply(folder, self.text, *options, *back, "--check").returncode
                reason = one_line(done.stderr, 400)
                if held:
                    has = "does not have this change" if self.reverse else "has this change already"
                    reason = f"the build {has}"
                cause = f"{self.name} does not apply to torch {build.version}: {reason}"
                raise InputError(cause, "Choose a build closer to the commit that it was made on.")
            if any(path.is_symlink() for path in folder.rglob("*")):
                raise InputError(f"{self.name} makes a symbolic link.", "Take that part out.")
            return {
                p: (folder / p).read_bytes() if (folder / p).is_file() else None for p in self.paths
            }

    def lay_over(self, build: Build, home: Path) -> Build:
        label = " + ".join(filter(None, [build.overlay_label, self.name]))
        return overlaid(build, self.changes(build, home), label)


def read_diff(path: Path) -> Diff:
    return parse_diff(read_text(path, MAX_DIFF_BYTES), one_line(path.name))


def parse_diff(text: str, name: str) -> Diff:
    text = re.sub(
        r"(?m)^((?:diff --git|---|\+\+\+|index|rename|new file|deleted file) .*\S)[ \t]+$",
        r"\1",
        text,
    )
    text = text.removesuffix("\n") + "\n"
    strip = "-p0" if re.search(r"^--- torch/.*\n\+\+\+ torch/", text, re.M) else "-p1"
    with tempfile.TemporaryDirectory() as folder:
        listed = [
            _git_apply(Path(folder), text, strip, "--numstat", "-z", *r) for r in ([], ["-R"])
        ]
    if listed[0].returncode:
        cause = f"{name} is not a unified diff: {one_line(listed[0].stderr)}"
        raise InputError(
            cause, "Save one with `git diff`, or from a pull request's URL plus .diff."
        )
    # Reading it in both directions gives both names of a renamed file.
    paths = sorted({e.split("\t")[-1] for done in listed for e in done.stdout.split("\0") if e})
    if compiled := [path for path in paths if needs_rebuild(path)]:
        cause = f"{name} changes compiled code, which needs a build: {', '.join(compiled[:5])}"
        raise InputError(cause, "Build PyTorch with it and pass that interpreter as --torch.")
    if not (packaged := tuple(filter(is_packaged, paths))):
        tip = "Its paths must start at the root of the PyTorch repository, as in a/torch/..."
        raise InputError(f"{name} changes nothing in torch's Python tree.", tip)
    return Diff(name, text, packaged, strip)
