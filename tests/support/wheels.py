"""Tiny stand-in wheels, and a real wheel repacked under other versions."""

import base64
import copy
import hashlib
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import platformdirs

BEHAVIOURS = {
    "pass": "pass",
    "bug": "raise ValueError('size u3 is unknown')",
    "other": "raise KeyError('something else')",
    "flaky": "if __import__('random').random() < 0.5: raise ValueError('size u3 is unknown')",
}
_WHEEL = "Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: true\nTag: {}\n"


def _record(name, data):
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def _finish(archive, info, files, record=""):
    for name, text in files.items():
        archive.writestr(name, text)
        record += _record(name, text if isinstance(text, bytes) else text.encode())
    archive.writestr(f"{info}/RECORD", f"{record}{info}/RECORD,,\n")


def make_wheel(folder, name, version, files, requires=(), tag="py3-none-any"):
    folder.mkdir(parents=True, exist_ok=True)
    path, info = folder / f"{name}-{version}-{tag}.whl", f"{name}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    metadata += "".join(f"Requires-Dist: {line}\n" for line in requires)
    with zipfile.ZipFile(path, "w") as archive:
        about = {f"{info}/METADATA": metadata, f"{info}/WHEEL": _WHEEL.format(tag)}
        _finish(archive, info, files | about)
    return path


def torch_files(version, behaviour="pass", git=None):
    """A package whose `work()` passes, shows the bug or fails otherwise."""
    git = git or hashlib.sha1(version.encode()).hexdigest()
    start = "raise ImportError('no libtorch')\n" if behaviour == "unimportable" else ""
    return {
        "torch/__init__.py": f"{start}from .version import __version__\nfrom .core import work\n",
        "torch/core.py": f"def work():\n    {BEHAVIOURS.get(behaviour, behaviour)}\n",
        "torch/version.py": f"__version__ = {version!r}\ngit_version = {git!r}\ncuda = None\n",
    }


def torch_wheel(folder, version, behaviour="pass", files=None, **options):
    files = torch_files(version, behaviour) | (files or {})
    return make_wheel(folder, "torch", version, files, **options)


def package_index(folder):
    """A file index with what every build installs beside torch, so that tests need no network."""
    for name in ("numpy", "setuptools", "sidecar"):
        wheel = make_wheel(folder / name, name, "1.0", {f"{name}/__init__.py": "VALUE = 7\n"})
        (folder / name / "index.html").write_text(f'<a href="{wheel.name}">{wheel.name}</a>')
    return folder.as_uri()


def real_wheel():
    """The wheel in REGTRACK_TEST_WHEEL, or else torch 2.13.0 as pip finds it."""
    if given := os.environ.get("REGTRACK_TEST_WHEEL"):
        return Path(given)
    folder = platformdirs.user_cache_path("regtrack") / "test-wheels"
    if not any(folder.glob("torch-2.13.0*.whl")):
        command = ["download", "--quiet", "--no-deps", "--dest", folder, "torch==2.13.0"]
        subprocess.run([sys.executable, "-m", "pip", *command], check=True)
    return next(folder.glob("torch-2.13.0*.whl"))


class Repacker:
    """Copies a real wheel once without the files that will vary, then appends those to copies."""

    def __init__(self, wheel, folder, varying):
        self.wheel, self._base = wheel, folder / "base.zip"
        folder.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(wheel) as old, zipfile.ZipFile(self._base, "w") as new:
            entries = sorted(old.infolist(), key=lambda entry: entry.header_offset)
            ends = [entry.header_offset for entry in entries[1:]] + [old.start_dir]
            self.originals = {}
            for entry, end in zip(entries, ends, strict=True):
                if entry.filename in (*varying, "torch/version.py") or "-info/" in entry.filename:
                    self.originals[entry.filename] = old.read(entry)
                    continue
                moved = copy.copy(entry)
                moved.header_offset = new.fp.tell()
                old.fp.seek(entry.header_offset)
                new.fp.write(old.fp.read(end - entry.header_offset))
                new.filelist.append(moved)
            new.start_dir = new.fp.tell()

    def filename(self, version):
        return "-".join(["torch", version, *self.wheel.name.split("-")[2:]])

    def repack(self, folder, version, files, git="0" * 40):
        folder.mkdir(parents=True, exist_ok=True)
        path, info = folder / self.filename(version), f"torch-{version}.dist-info"
        contents, record = {}, ""
        for name, data in self.originals.items():
            if name.endswith("/RECORD"):
                lines = data.decode().splitlines(keepends=True)
                record = "".join(x for x in lines if x.split(",")[0] not in self.originals)
            elif not name.endswith("/"):
                contents[re.sub(r"^torch-[^/]+-info", info, name)] = data
        text = contents["torch/version.py"].decode()
        text = re.sub(r"(?m)^__version__ = .*", f"__version__ = {version!r}", text)
        contents["torch/version.py"] = re.sub(
            r"(?m)^git_version = .*", f"git_version = {git!r}", text
        )
        metadata = contents[f"{info}/METADATA"].decode()
        contents[f"{info}/METADATA"] = re.sub(
            r"(?m)^Version: .*", f"Version: {version}", metadata, count=1
        )
        shutil.copyfile(self._base, path)
        with zipfile.ZipFile(path, "a") as archive:
            _finish(archive, info, contents | files, record)
        return path
