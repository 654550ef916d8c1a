"""The PEP 723 header of a repro: its keys, reading it and writing it."""

import re
import tomllib
from typing import Annotated, Any, Literal

import msgspec

from regtrack.model.failures import Outcome
from regtrack.model.signatures import HANG, Signature, make_signature
from regtrack.support.errors import InputError, did_you_mean
from regtrack.support.text import plain_spaces

Device = Literal["cpu", "cuda"]
Ranges = str | tuple[str, ...]

_OPEN = re.compile(r"#\s*///\s*script\s*", re.I)
_CLOSE = re.compile(r"#\s*///\s*")
ENV_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
GPU_NEED = re.compile(r"gpus\s*>?=\s*([1-9]\d*)")


class _Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class SignatureTable(_Table, frozen=True):
    type: str = ""
    message: str = ""
    signal: str = ""
    hang: bool = False

    def parsed(self) -> Signature:
        return make_signature(HANG if self.hang else self.signal or self.type, self.message)


class Reported(_Table, frozen=True):
    torch: str = ""
    device: Device | None = None


class Header(_Table, frozen=True):
    version: int | str = 1
    title: str = ""
    issue: str = ""
    issue_state: Literal["open", "closed"] | None = None
    tags: tuple[str, ...] = ()
    note: str = ""
    devices: Annotated[tuple[Device, ...], msgspec.Meta(min_length=1)] = ("cpu", "cuda")
    needs: tuple[str, ...] = ()
    ranks: Annotated[int, msgspec.Meta(ge=1, le=64)] | None = None
    timeout: Annotated[float, msgspec.Meta(gt=0, le=7 * 86400)] | None = None
    cold: bool = False
    reviewed: bool = True
    fixes: tuple[str, ...] = ()
    env: dict[str, str] = {}
    affected: dict[Device, Ranges] = {}
    fails_otherwise: dict[Device, Ranges] = {}
    reported: Reported | None = None
    signature: SignatureTable | None = None


class HeaderError(InputError):
    def __init__(self, name: str, line: int, cause: str, tip: str = "") -> None:
        tip = tip or "Correct that line; `regtrack new NAME` writes a header to compare with."
        super().__init__(f"{name}:{line}: {cause}", tip)


class _KeyProblem(Exception):
    """Arguments: the key to point at, the cause, and optionally a tip."""


def header_span(lines: list[str], name: str) -> range:
    """The lines of the header, fences included. Empty when there is none."""
    start = next((n for n, line in enumerate(lines) if _OPEN.fullmatch(line)), None)
    if start is None:
        return range(0)
    for number in range(start + 1, len(lines)):
        if _CLOSE.fullmatch(lines[number]):
            return range(start, number + 1)
        if lines[number].strip() and not lines[number].startswith("#"):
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
    for key in table.keys() & {"tags", "devices", "needs", "fixes"}:
        table[key] = _lower([table[key]] if isinstance(table[key], str) else table[key])
    for key in table.keys() & {"affected", "fails_otherwise", "reported", "signature"}:
        table[key] = _lower_keys(table[key])
    if "issue_state" in table:
        table["issue_state"] = _lower(table["issue_state"])
    if isinstance(reported := table.get("reported"), dict):
        table["reported"] = {key: _lower(value) for key, value in reported.items()}
    if isinstance(env := table.get("env"), dict):
        table["env"] = {k: str(int(v)) if isinstance(v, int) else v for k, v in env.items()}
    return table


def _check(header: Header, dependencies: tuple[str, ...]) -> None:
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        if header.signature:
            header.signature.parsed()
    except ValueError as error:
        raise _KeyProblem("signature", f"bad signature: {error}") from error
    tables = {"affected": header.affected, "fails_otherwise": header.fails_otherwise}
    ranges = [
        (key, t) for key, table in tables.items() for each in table.values() for t in _texts(each)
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
    body = [re.sub(r"^# ?", "", plain_spaces(lines[number])) for number in span[1:-1]]
    try:
        return _convert(tomllib.loads("\n".join(body) + "\n"))
    except tomllib.TOMLDecodeError as error:
        cause, _, where = str(error).partition(" (at ")
        found = re.match(r"line (\d+)", where)
        offset = int(found[1]) if found else len(body)
        raise HeaderError(name, span.start + 1 + offset, f"bad TOML: {cause}") from error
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


def _texts(ranges: Ranges) -> list[str]:
    return [text for text in ([ranges] if isinstance(ranges, str) else ranges) if text]


def expected_outcome(header: Header, device: str, version: str) -> Outcome | None:
    """What the header expects of this version, or None when it does not say."""
    from packaging.specifiers import SpecifierSet

    from regtrack.model.names import order

    if device not in header.affected:
        return None

    def on(release: str) -> Outcome:
        def within(table: dict[Any, Ranges]) -> bool:
            return any(release in SpecifierSet(text) for text in _texts(table.get(device, ())))

        return (
            "bug"
            if within(header.affected)
            else "other"
            if within(header.fails_otherwise)
            else "pass"
        )

    parsed = order(version)
    expected = on(parsed.base_version)
    # A nightly lies between two releases, and a change may fall on either side of it.
    if parsed.is_prerelease and expected != on(f"{parsed.major}.{max(parsed.minor - 1, 0)}.99"):
        return None
    return expected
