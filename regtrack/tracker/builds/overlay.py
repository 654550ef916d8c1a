"""Changed Python files laid over a build, which itself stays as it is."""

import hashlib
import os
import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from regtrack.support.files import digest, locked, write_whole
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.sourcetree import BINARY_FOLDERS, Changes, can_overlay

# Each overlay that this process made or found, until it is discarded. No other may delete those.
_held: dict[Path, ExitStack] = {}


def _mirror(source: Path, target: Path, wanted: Callable[[Path], bool]) -> None:
    """Folders that are not `wanted` become symbolic links."""
    for parent, folders, names in os.walk(source):
        ours = target / os.path.relpath(parent, source)
        ours.mkdir(parents=True, exist_ok=True)
        linked = [
            name
            for name in folders
            if (parent == str(source) and name in BINARY_FOLDERS)
            or os.path.islink(f"{parent}/{name}")
            or not (name == "__pycache__" or wanted(ours / name))
        ]
        folders[:] = [name for name in folders if name not in (*linked, "__pycache__")]
        for name in linked:
            os.symlink(f"{parent}/{name}", ours / name)
        for name in names:
            try:
                os.link(f"{parent}/{name}", ours / name)
            except OSError:
                shutil.copy2(f"{parent}/{name}", ours / name, follow_symlinks=False)
        if os.path.isdir(bytecode := f"{parent}/__pycache__"):
            (ours / "__pycache__").mkdir()
            for name in os.listdir(bytecode):
                with suppress(OSError):
                    os.link(f"{bytecode}/{name}", ours / "__pycache__" / name)


def overlaid(
    build: Build, changes: Changes, label: str, commit: str = "", *, rough: bool = False
) -> Build:
    """The same build with these changes. The caller holds the build meanwhile.

    A `rough` one links to unchanged folders. That is quicker, but a path that torch resolves may
    lead out of it, so it is only good for a hint.
    """
    hashes = {
        p: data is not None and hashlib.sha256(data).hexdigest() for p, data in changes.items()
    }
    key = digest(build.key, hashes, commit or ("rough" if rough else ""))
    folder = Path(build.folder) / "overlays" / key
    with locked(folder.with_suffix(".lock")):
        if folder not in _held:
            _held[folder] = ExitStack()
            _held[folder].enter_context(locked(folder.with_suffix(".use"), shared=True))
        if not folder.is_dir():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            changed = {folder for path in changes for folder in (partial / path).parents}
            _mirror(build.torch_folder, partial / "torch", lambda f: not rough or f in changed)
            for path, content in changes.items():
                file = partial / path
                if not can_overlay(path) or not file.parent.resolve().is_relative_to(
                    partial.resolve()
                ):
                    raise ValueError(f"{path} is outside torch's Python tree")
                for stale in (file, *file.parent.glob(f"__pycache__/{file.stem}.*")):
                    stale.unlink(missing_ok=True)
                if content is not None:
                    write_whole(file, content)
            _drop_emptied(partial, changes)
            partial.rename(folder)
    return msgspec.structs.replace(build, key=key, overlay=str(folder), overlay_label=label)


def _drop_emptied(root: Path, changes: Changes) -> None:
    """A deleted package's empty folder would still import, as a namespace package."""
    emptied = {(root / path).parent for path, content in changes.items() if content is None}
    for folder in sorted(emptied, reverse=True):
        if folder.is_dir() and {entry.name for entry in folder.iterdir()} <= {"__pycache__"}:
            shutil.rmtree(folder)


def discard(build: Build) -> None:
    """Delete an overlay that will not be run again, unless another process is using it."""
    if build.overlay:
        folder = Path(build.overlay)
        with locked(folder.with_suffix(".lock")):
            _held.pop(folder, ExitStack()).close()
            with locked(folder.with_suffix(".use"), wait=False) as alone:
                if alone:
                    shutil.rmtree(folder, ignore_errors=True)


def release_all() -> None:
    while _held:
        _held.popitem()[1].close()
