"""Settings: flags, then the environment, then [tool.regtrack] in the nearest pyproject.toml."""

import math
import os
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from regtrack.support.errors import InputError, did_you_mean
from regtrack.support.text import read_text, require_utf8

OFF = "off"
GRANTS = ("allow_read", "allow_write")  # no project may give these: it may be a stranger's clone


@dataclass(frozen=True)
class Settings:
    """Every setting, with its default. docs/settings.md describes each."""

    home: Path
    db: Path
    data: Path = Path()  # for what is no cache, and so must outlast the cache's cleaners
    project: Path | None = None  # the pyproject.toml that was read
    from_project: tuple[str, ...] = ()  # the settings that only that file gave
    repros: tuple[Path, ...] = ()
    fixes: tuple[Path, ...] = ()
    nightly_index: str | None = None
    release_index: str | None = None
    github_api: str | None = None
    channel: str | None = None
    python: str | None = None
    cache_size: int = 60 * 2**30
    memory: int | None = None
    timeout: float | None = None
    jobs: int | None = None
    gpus: tuple[str, ...] | None = None
    allow_read: tuple[Path, ...] = ()  # what sandboxed trials may read besides
    allow_write: tuple[Path, ...] = ()  # the folders in which trials may change files for good
    executor: str = "local"
    slurm_cluster: str = "slurm"  # or local: submitit then starts the jobs as processes here
    slurm_partition: str | None = None
    slurm_account: str | None = None
    slurm_gpus: int = 0
    slurm_gpu_type: str | None = None
    slurm_time: int = 60  # minutes
    slurm_width: int = 8
    slurm_cpus: int = 2


def parse_size(value: object) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:([kmgt])i?)?b?", str(value).strip().lower())
    if not match:
        raise ValueError("a size such as 500MB or 40GB")
    return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))


def _path(value: object, base: Path) -> Path:
    if not isinstance(value, str | Path):
        raise ValueError("a path")
    path = os.path.abspath(base / os.path.expanduser(value))
    require_utf8(path, "The path")
    return Path(path)


def _folders(value: object, base: Path) -> tuple[Path, ...]:
    items = value if isinstance(value, list | tuple) else str(value).split(os.pathsep)
    return tuple(_path(item, base) for item in items if item)


def _source(value: object, base: Path) -> str:
    text = str(value).strip()
    if text.lower() == OFF:
        return OFF
    if re.match(r"https?://[^/]", text, re.I):
        return text.rstrip("/")
    return str(_path(text.removeprefix("file://"), base))


def _matching(pattern: str, expected: str) -> Callable[[object, Path], str]:
    def convert(value: object, base: Path) -> str:
        text = str(value).strip().lower()
        if isinstance(value, float) or not re.fullmatch(pattern, text):
            raise ValueError(expected)
        return text

    return convert


def _number(least: int, most: int) -> Callable[[object, Path], int]:
    def convert(value: object, base: Path) -> int:
        text = str(value).strip()
        if not (re.fullmatch(r"[0-9]{1,9}", text) and least <= int(text) <= most):
            raise ValueError(f"{least} to {most}")
        return int(text)

    return convert


def _word(value: object, base: Path) -> str:
    if not re.fullmatch(r"\w[\w.,-]*", str(value), re.A):
        raise ValueError("a name of letters, digits, dots and hyphens")
    return str(value)


def _seconds(value: object, base: Path) -> float:
    text = str(value).strip().removesuffix("s")
    if not re.fullmatch(r"[\d.]+", text) or text.count(".") > 1 or not 0 < float(text) < math.inf:
        raise ValueError("a positive number of seconds")
    return float(text)


def _gpus(value: object, base: Path) -> tuple[str, ...]:
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value).replace(" ", "")
    return tuple(_matching(r"\d+(,\d+)*", "GPU numbers such as 2,3")(text, base).split(","))


_CONVERTERS: dict[str, Callable[[object, Path], Any]] = {
    "home": _path,
    "db": _path,
    "repros": _folders,
    "fixes": _folders,
    "nightly_index": _source,
    "release_index": _source,
    "github_api": _source,
    "channel": _matching(r"cpu|xpu|cu\d{3}|rocm\d+(\.\d+)+", "cpu, xpu, cuNNN or rocmX.Y"),
    "python": _matching(r"3\.\d+", 'a Python version such as "3.12"'),
    "cache_size": lambda value, _: parse_size(value),
    "memory": lambda value, _: parse_size(value),
    "timeout": _seconds,
    "jobs": _number(1, 999),
    "gpus": _gpus,
    "allow_read": _folders,
    "allow_write": _folders,
    "executor": _matching("local|slurm", "local or slurm"),
    "slurm_cluster": _matching("local|slurm", "slurm or local"),
    "slurm_partition": _word,
    "slurm_account": _word,
    "slurm_gpus": _number(0, 64),
    "slurm_gpu_type": _word,
    "slurm_time": _number(1, 100_000),
    "slurm_width": _number(1, 999),
    "slurm_cpus": _number(1, 999),
}


def _project_table() -> tuple[Path, dict[str, object]]:
    here = Path.cwd()
    for path in (folder / "pyproject.toml" for folder in (here, *here.parents)):
        if not path.is_file():
            continue
        try:
            tool = tomllib.loads(read_text(path)).get("tool", {})
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{path} is not valid TOML: {error}.", "Correct that line.") from error
        table = tool.get("regtrack", {}) if isinstance(tool, dict) else {}
        if not isinstance(table, dict):
            raise InputError(f"{path}: tool.regtrack is not a table.", "Write [tool.regtrack].")
        values = {key.lower().replace("-", "_"): value for key, value in table.items()}
        for key in values.keys() - _CONVERTERS.keys():
            tip = did_you_mean(key, _CONVERTERS) or f"The settings are {', '.join(_CONVERTERS)}."
            raise InputError(f"{path}: unknown setting {key!r} in [tool.regtrack].", tip)
        return path, values
    return here, {}


def load_settings(flags: Mapping[str, object] | None = None) -> Settings:
    for key in (flags or {}).keys() - _CONVERTERS.keys():
        raise InputError(f"There is no setting called {key!r}.", did_you_mean(key, _CONVERTERS))
    project, table = _project_table()
    values: dict[str, Any] = {}
    from_project = []
    for key, convert in _CONVERTERS.items():
        variable = f"REGTRACK_{key.upper()}"
        if (value := (flags or {}).get(key)) is not None:
            where = f"--{key.replace('_', '-')}"
            base = Path.cwd()
        elif value := os.environ.get(variable):
            where = variable
            base = Path.cwd()
        elif (value := table.get(key)) is not None:
            where = f"{key} in {project}"
            base = project.parent
            from_project.append(key)
        else:
            continue
        try:
            values[key] = convert(value, base)
        except ValueError as error:
            raise InputError(f"{where} cannot be {value!r}.", f"Give {error}.") from error
    for name in set(GRANTS).intersection(from_project):
        del values[name]
    # Results are not a cache, so by default they live where cache cleaners do not look.
    data = values.get("home") or platformdirs.user_data_path("regtrack")
    values.setdefault("db", data / "regtrack.db")
    values.setdefault("home", platformdirs.user_cache_path("regtrack"))
    if odd := re.search(r"[:#\n]", str(values["home"])):
        cause = (
            f"The home {values['home']} has {odd[0]!r} in its path,"
            " which Python's search path and uv read as a separator."
        )
        raise InputError(cause, "Point REGTRACK_HOME at a folder without `:` or `#` in its path.")
    return Settings(
        **values, data=data, project=project if table else None, from_project=tuple(from_project)
    )
