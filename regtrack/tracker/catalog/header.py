"""The PEP 723 header of a repro: reading it and writing it."""

import ast
import math
import re
import tomllib
from contextlib import suppress
from typing import Any

import msgspec

from regtrack.support.errors import InputError, did_you_mean
from regtrack.support.settings import parse_size
from regtrack.support.text import plain_spaces
from regtrack.tracker.model import script
from regtrack.tracker.model.header import ENV_NAME, GPU_NEED, Header, SignatureTable, range_texts
from regtrack.tracker.model.measurements import metric_named

_OPEN = re.compile(r"\s*#\s*///\s*script\s*", re.I)
_CLOSE = re.compile(r"\s*#\s*///\s*")
_MAX_HEADER = 64 * 2**10


class HeaderError(InputError):
    """A header that cannot be read, with the file and the reason."""

    def __init__(self, name: str, line: int, cause: str, tip: str = "") -> None:
        tip = tip or "Correct that line; `regtrack new NAME` writes a header to compare with."
        super().__init__(f"{name}:{line}: {cause}", tip)


class _KeyProblem(Exception):
    """Arguments: the key to point at, the cause, and optionally a tip."""


def _in_string(lines: list[str], number: int) -> bool:
    """An indented header may be only an example in a docstring."""
    tree = script.parse("\n".join(lines))
    constants = (node for node in ast.walk(tree or ast.Pass()) if isinstance(node, ast.Constant))
    return any(node.lineno <= number < (node.end_lineno or 0) for node in constants)


def header_span(lines: list[str], name: str) -> range:
    """The lines of the header, fences included. Empty when there is none."""
    fences = (n for n, line in enumerate(lines) if _OPEN.fullmatch(line))
    start = next((n for n in fences if lines[n][0] == "#" or not _in_string(lines, n)), None)
    if start is None:
        return range(0)
    for number in range(start + 1, len(lines)):
        if _CLOSE.fullmatch(lines[number]):
            return range(start, number + 1)
        if lines[number].strip() and not lines[number].lstrip().startswith("#"):
            break
    raise HeaderError(name, start + 1, "the header is never closed", "End it with a `# ///` line.")


def _lower(value: Any) -> Any:
    if isinstance(value, list):
        return [_lower(item) for item in value]
    return value.strip().lower() if isinstance(value, str) else value


def _lower_keys(table: Any) -> Any:
    return {key.lower(): v for key, v in table.items()} if isinstance(table, dict) else table


def _normalise(table: dict[str, Any]) -> dict[str, Any]:
    """Accept any letter case where case means nothing, and one word where a list belongs."""
    table = {key.lower().replace("-", "_"): value for key, value in table.items()}
    for key in table.keys() & {"tags", "devices", "needs", "fixes", "oracle"}:
        table[key] = _lower([table[key]] if isinstance(table[key], str) else table[key])
    for key in table.keys() & {"affected", "fails_otherwise", "reported", "signature"}:
        table[key] = _lower_keys(table[key])
    if "issue_state" in table:
        table["issue_state"] = _lower(table["issue_state"])
    if isinstance(symptom := table.get("symptom"), str):
        table["symptom"] = re.sub(r"[ _]", "-", _lower(symptom))
    if isinstance(reported := table.get("reported"), dict):
        table["reported"] = {key: _lower(value) for key, value in reported.items()}
    if isinstance(env := table.get("env"), dict):
        table["env"] = {k: str(int(v)) if isinstance(v, int) else v for k, v in env.items()}
    if isinstance(args := table.get("args"), list):
        table["args"] = [str(word) if type(word) in (int, float) else word for word in args]
    if isinstance(limits := table.get("limits"), dict):
        table["limits"] = dict(map(_limit, limits.items()))
    return table


def _limit(item: tuple[str, Any]) -> tuple[str, Any]:
    try:
        name = metric_named(item[0])
        value = item[1]
    except InputError as error:
        raise _KeyProblem("limits", str(error), error.tip) from error
    with suppress(ValueError, OverflowError):
        value = parse_size(value) if isinstance(value, str) and "memory" in name else value
    if isinstance(value, float) and not math.isfinite(value):
        raise _KeyProblem("limits", f"the limit on {name} is not a number")
    return name, value


def _check(header: Header, dependencies: tuple[str, ...]) -> None:
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        if header.signature:
            header.signature.parsed()
    except ValueError as error:
        raise _KeyProblem("signature", f"bad signature: {error}") from error
    tables = {"affected": header.affected, "fails_otherwise": header.fails_otherwise}
    ranges = [
        (key, t)
        for key, table in tables.items()
        for each in table.values()
        for t in range_texts(each)
    ]
    for need in header.needs:
        if re.match(r"torch\s*[<>=!~]", need):
            ranges.append(("needs", need.removeprefix("torch")))
        elif need not in ("cuda", "triton") and not GPU_NEED.fullmatch(need):
            tip = 'Needs are "cuda", "triton", "gpus>=2" and ranges such as "torch>=2.10".'
            raise _KeyProblem("needs", f"unknown need {need!r}", tip)
    for key, text in ranges:
        try:
            SpecifierSet(text)
        except InvalidSpecifier as error:
            tip = 'Write a range such as ">=2.10,<2.13".'
            raise _KeyProblem(key, f"{text!r} is not a version range", tip) from error
    for variable, value in header.env.items():
        if not ENV_NAME.fullmatch(variable) or "\0" in value:
            raise _KeyProblem("env", f"{variable!r} cannot be set in an environment")
    if any("\0" in word for word in header.args):
        raise _KeyProblem("args", "an argument cannot hold a null character")
    for dependency in dependencies:
        if dependency != "torch":
            from packaging.requirements import InvalidRequirement, Requirement

            try:
                Requirement(dependency)
            except InvalidRequirement as error:
                raise _KeyProblem("dependencies", f"{dependency!r} is not a requirement") from error


def _convert(document: dict[str, Any]) -> tuple[Header, tuple[str, ...]]:
    document = _lower_keys(document)
    tool = _lower_keys(document.get("tool", {}))
    table = tool.get("regtrack", {}) if isinstance(tool, dict) else None
    if not isinstance(table, dict):
        raise _KeyProblem("tool", "tool.regtrack must be a table")
    for key in document.keys() & set(Header.__struct_fields__):
        raise _KeyProblem(key, f"{key} is outside the table", "Put it under `# [tool.regtrack]`.")
    try:
        dependencies = msgspec.convert(document.get("dependencies", ()), tuple[str, ...])
    except msgspec.ValidationError as error:
        raise _KeyProblem("dependencies", "dependencies must be a list of strings") from error
    try:
        header = msgspec.convert(_normalise(table), Header)
    except msgspec.ValidationError as error:
        if unknown := re.search(r"unknown field `(.*?)`", str(error)):
            keys = Header.__struct_fields__ + SignatureTable.__struct_fields__
            tip = did_you_mean(unknown[1], keys) or f"The keys are {', '.join(keys)}."
            raise _KeyProblem(unknown[1], f"unknown key {unknown[1]!r}", tip) from error
        where = re.search(r"`\$\.(\w+)", str(error))
        raise _KeyProblem(where[1] if where else "", str(error).replace("$.", "")) from error
    _check(header, dependencies)
    return header, dependencies


def read_header(source: str, name: str) -> tuple[Header, tuple[str, ...]]:
    """The header and the dependencies. A script without a header gets the defaults."""
    lines = source.split("\n")
    span = header_span(lines, name)
    if sum(len(lines[number]) for number in span) > _MAX_HEADER:
        raise HeaderError(
            name, span.start + 1, "the header is over the limit of 64 KB", "Cut it down."
        )
    body = [re.sub(r"^\s*# ?", "", plain_spaces(lines[number])) for number in span[1:-1]]
    try:
        return _convert(tomllib.loads("\n".join(body) + "\n"))
    except tomllib.TOMLDecodeError as error:
        cause, _, where = str(error).partition(" (at ")
        found = re.match(r"line (\d+)", where)
        offset = int(found[1]) if found else len(body)
        raise HeaderError(name, span.start + 1 + offset, f"bad TOML: {cause}") from error
    except (RecursionError, ValueError, OverflowError) as error:
        raise HeaderError(
            name, span.start + 1, "a value is too large or too deeply nested"
        ) from error
    except _KeyProblem as problem:
        key, *message = problem.args
        pattern = re.compile(
            rf"(^\s*|[{{,.\[]\s*){re.escape(key)}\s*[=\].]".replace("_", "[-_]"), re.I
        )
        offset = next((n for n, line in enumerate(body, 1) if pattern.search(line)), 0)
        raise HeaderError(name, span.start + 1 + offset, *message) from problem


def write_header(header: Header, dependencies: tuple[str, ...]) -> str:
    """Comment lines. TOML escapes line breaks in values, so no text can end the header."""
    import tomli_w

    table = {"version": header.version, **msgspec.to_builtins(header)}
    document = tomli_w.dumps({"dependencies": dependencies, "tool": {"regtrack": table}})
    document = re.sub(r"\[\n(.*?),\n\]", lambda m: f"[{m[1].strip()}]", document, flags=re.S)
    lines = ["/// script", *document.replace(",\n    ", ", ").rstrip().split("\n"), "///"]
    return "".join(f"# {line}".rstrip(" ") + "\n" for line in lines)


def without_header(source: str) -> str:
    lines = source.split("\n")
    span = header_span(lines, "the script")
    return "\n".join(lines[: span.start] + lines[span.stop :])
