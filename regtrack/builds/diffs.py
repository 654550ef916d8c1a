"""A unified diff, such as an upstream pull request's, as an overlay."""

import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from regtrack.builds.overlay import Changes, can_overlay, overlaid
from regtrack.model.build import Build
from regtrack.support.errors import InputError, ToolError
from regtrack.support.text import one_line, read_text

_MAX_BYTES = 16 * 2**20
_COMPILED_FOLDERS = (
    "aten/ c10/ caffe2/ cmake/ third_party/ torchgen/ tools/autograd/ torch/csrc/ torch/headeronly/"
    " torch/lib/ torch/include/ torch/bin/ torch/share/"
)
TRITON_PIN = ".ci/docker/ci_commit_pins/triton"


def needs_rebuild(path: str) -> bool:
    """Whether a change to this path of the PyTorch repository reaches a wheel only by building."""
    if path.endswith((".md", ".rst")) or "/test/" in path:
        return False
    prefixes = (*_COMPILED_FOLDERS.split(), TRITON_PIN)
    return path.startswith(prefixes) or path in ("CMakeLists.txt", "torch/CMakeLists.txt")


def is_packaged(path: str) -> bool:
    """Whether the path is part of the Python tree that an overlay can change."""
    return (
        can_overlay(path) and not needs_rebuild(path) and not path.endswith((".md", ".in", ".pyi"))
    )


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
        )
    except FileNotFoundError as error:
        raise ToolError("Applying a diff needs git.", "Install git.") from error


@dataclass(frozen=True)
class Diff:
    name: str
    text: str
    paths: tuple[str, ...]  # in torch's Python tree
    strip: str

    def changes(self, build: Build, scratch: Path) -> Changes:
        """Apply it to copies of the files that it names."""
        scratch.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=scratch, prefix=f"{os.getpid()}-") as name:
            folder = Path(name)
            for path in self.paths:
                if (original := build.torch_folder.parent / path).is_file():
                    (folder / path).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(original, folder / path)
            options = (self.strip, *(f"--include={path}" for path in self.paths))
            done = _git_apply(folder, self.text, *options)
            if done.returncode:
                held = not _git_apply(
                    folder, self.text, *options, "--reverse", "--check"
                ).returncode
                reason = "the build has this change already" if held else one_line(done.stderr, 400)
                cause = f"{self.name} does not apply to torch {build.version}: {reason}"
                raise InputError(cause, "Choose a build closer to the commit that it was made on.")
            if any(path.is_symlink() for path in folder.rglob("*")):
                raise InputError(f"{self.name} makes a symbolic link.", "Take that part out.")
            return {
                p: (folder / p).read_bytes() if (folder / p).is_file() else None for p in self.paths
            }

    def lay_over(self, build: Build, home: Path) -> Build:
        return overlaid(build, self.changes(build, home / "work"), self.name)


def read_diff(path: Path) -> Diff:
    text = read_text(path, _MAX_BYTES)
    text += "" if text.endswith("\n") else "\n"
    strip = "-p0" if re.search(r"^--- torch/.*\n\+\+\+ torch/", text, re.M) else "-p1"
    with tempfile.TemporaryDirectory() as folder:
        listed = [
            _git_apply(Path(folder), text, strip, "--numstat", "-z", *r) for r in ([], ["-R"])
        ]
    if listed[0].returncode:
        cause = f"{path} is not a unified diff: {one_line(listed[0].stderr)}"
        raise InputError(
            cause, "Save one with `git diff`, or from a pull request's URL plus .diff."
        )
    # Reading it in both directions gives both names of a renamed file.
    paths = sorted({e.split("\t")[-1] for done in listed for e in done.stdout.split("\0") if e})
    if compiled := [name for name in paths if needs_rebuild(name)]:
        cause = f"{path.name} changes compiled code, which needs a build: {', '.join(compiled[:5])}"
        raise InputError(cause, "Build PyTorch with it and pass that interpreter as --torch.")
    if not (packaged := tuple(filter(is_packaged, paths))):
        tip = "Its paths must start at the root of the PyTorch repository, as in a/torch/..."
        raise InputError(f"{path.name} changes nothing in torch's Python tree.", tip)
    return Diff(path.name, text, packaged, strip)
