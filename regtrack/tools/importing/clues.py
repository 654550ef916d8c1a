"""What the prose and logs of a report say: its version, its command line and its title."""

import re
import shlex
from contextlib import suppress

from regtrack.support.errors import InputError
from regtrack.support.text import printable
from regtrack.tracker.model.header import ENV_NAME, MAX_RANKS
from regtrack.tracker.model.variables import is_setting

_VERSION = r"(\d\.\d+(?:\.\d+)?(?:\.dev\d{8}|a0|rc\d+)?)"
_VERSIONS = (
    rf"PyTorch version: {_VERSION}",
    rf"(?:Py)?Torch(?: version|\.__version__)\W{{1,9}}{_VERSION}",
    rf"(?<![\w-])torch ?==? ?{_VERSION}",
    rf"(?<![\w-])(?:py)?torch[ :`v*]{{1,9}}{_VERSION}",
)
_COMMAND = re.compile(
    r"^(?:[ \t>`]|\(\S{1,60}\) ){0,40}(?:\S{0,200}[$%#] +)?"
    r"((?:export +|env +)?(?:\w{1,80}=|torchrun|python).*)",
    re.M,
)
_QUOTED_COMMAND = re.compile(r"`((?:\w{1,80}=|torchrun )[^`\n]{1,2000})`")
_SUITE = re.compile(r"\bpytest\b|\b(tests?|benchmarks)/\S+\.py")
_MAX_COMMAND = 20_000
_ENVIRONMENT = re.compile(r"(versions|environment)\W*$|collecting environment", re.I)
# These could point the trial at other code.
_LOCAL = re.compile(r"DIR|PATH|FILE|HOME|^TORCH_TRACE$|_OUT$|CXX|LIB|EXEC|COMPILER")


def reported_version(text: str) -> str:
    return next(
        (found[1] for pattern in _VERSIONS if (found := re.search(pattern, text, re.I))), ""
    )


def is_from_rocm(text: str) -> bool:
    return bool(re.search(r"ROCM used to build PyTorch: *\d|\d\+rocm", text))


def _words(command: str) -> list[str]:
    if len(command) > _MAX_COMMAND:
        cause = f"The report has a command line over the limit of {_MAX_COMMAND:,} characters."
        raise InputError(cause, "Save its text without that line, and import the file.")
    return shlex.split(command)


def command_line(text: str, *, is_test: bool) -> tuple[dict[str, str], list[str], int | None]:
    """The variables to adopt, the names of those left out, and torchrun's number of ranks.

    A command that runs a suite or a benchmark is not the script's, unless the script `is_test`.
    """
    variables: dict[str, str] = {}
    ranks = None
    for line in _COMMAND.findall(text.replace("\\\n", " ")) + _QUOTED_COMMAND.findall(text):
        if not re.search(r"^export |\b(python[\d.]*|torchrun|pytest) ", line):
            continue
        if _SUITE.search(line) and not is_test:
            continue
        if count := re.search(r"--nproc[-_]per[-_]node[= ]+(\d+)", line):
            ranks = max(int(count[1][:9]), 1)
            if ranks > MAX_RANKS:
                cause = f"The report runs {ranks} ranks, which is over the limit of {MAX_RANKS}."
                raise InputError(cause, "Save its text with a lower --nproc-per-node.")
        with suppress(ValueError):
            for word in _words(line.rstrip("`")):
                name, equals, value = word.partition("=")
                if equals and ENV_NAME.fullmatch(name):
                    variables[name] = printable(value)
                elif word not in ("export", "env"):
                    break
    adopted = {k: v for k, v in variables.items() if is_setting(k) and not _LOCAL.search(k)}
    return adopted, sorted(variables.keys() - adopted.keys()), ranks


def script_arguments(text: str) -> list[str]:
    for line in _COMMAND.findall(text):
        with suppress(ValueError):
            if found := re.search(r"\bpython[\d.]* +\S+\.py +([^|<>&;#`]+)", line):
                return [*map(printable, _words(found[1].removesuffix(" 2")))]
    return []


def title_of(text: str) -> str:
    """The first line of prose before the environment that is no heading of the issue form."""
    in_code = False
    for line in text.split("\n"):
        in_code ^= line.lstrip().startswith(("```", "~~~"))
        words = line[:1000].strip("# \t")
        if not in_code and _ENVIRONMENT.match(words):
            break
        heading = re.search(r"describe the bug|^(error logs|summary|repro\w*)\W*$", words, re.I)
        is_markup = words.startswith(("<", "~", ">", "|", "```"))
        if len(words.split()) > 1 and not (in_code or heading or is_markup):
            return words.rstrip(":.")
    return ""


def suite_command(text: str) -> str:
    """The first command that runs a file of PyTorch's own tests, or an empty string."""
    commands = _COMMAND.findall(text)
    return next((each.strip("` ") for each in commands if re.search(r" test/\S+\.py", each)), "")
