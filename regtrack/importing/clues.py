"""What the prose and logs of a report say: its version, its command line and its title."""

import re
import shlex
from contextlib import suppress

from regtrack.model.header import ENV_NAME
from regtrack.support.text import printable

_VERSION = r"(\d\.\d+(?:\.\d+)?(?:\.dev\d{8}|a0|rc\d+)?)"
_VERSIONS = (
    rf"(?:Py)?Torch(?: version|\.__version__)\W{{1,9}}{_VERSION}",
    rf"(?<![\w-])torch ?==? ?{_VERSION}",
    rf"(?<![\w-])(?:py)?torch[ :`v*]{{1,9}}{_VERSION}",
)
_COMMAND = re.compile(
    r"^(?:[ \t>`]|\(\S{1,60}\) ){0,40}(?:\S{0,200}[$%#] +)?"
    r"((?:export +|env +)?(?:\w{1,80}=|torchrun|python).{0,2000})",
    re.M,
)
# Anything else could point the trial at other code, or be a secret.
_ADOPTED = re.compile(
    r"(TORCH|PYTORCH_|TRITON_|AOT_?|INDUCTOR_|ATEN_|CUDA_LAUNCH_BLOCKING|OMP_|CUBLAS_)\w*"
)
_ENVIRONMENT = re.compile(r"(versions|environment)\W*$|collecting environment", re.I)
_LOCAL = re.compile(r"DIR|PATH|FILE|HOME|TOKEN|SECRET|^TORCH_TRACE$|_OUT$|CXX|LIB|EXEC|COMPILER")


def reported_version(text: str) -> str:
    return next(
        (found[1] for pattern in _VERSIONS if (found := re.search(pattern, text, re.I))), ""
    )


def command_line(text: str) -> tuple[dict[str, str], list[str], int | None]:
    """The variables to adopt, the names of those left out, and torchrun's number of ranks."""
    variables: dict[str, str] = {}
    ranks = None
    for line in _COMMAND.findall(text.replace("\\\n", " ")) + re.findall(
        r"`((?:\w{1,80}=|torchrun )[^`\n]{1,2000})`", text
    ):
        if not re.search(r"^export |\b(python[\d.]*|torchrun|pytest) ", line):
            continue
        if count := re.search(r"--nproc[-_]per[-_]node[= ]+(\d+)", line):
            ranks = min(max(int(count[1][:3]), 1), 64)
        with suppress(ValueError):
            for word in shlex.split(line.rstrip("`")):
                name, equals, value = word.partition("=")
                if equals and ENV_NAME.fullmatch(name):
                    variables[name] = printable(value)
                elif word not in ("export", "env"):
                    break
    adopted = {k: v for k, v in variables.items() if _ADOPTED.fullmatch(k) and not _LOCAL.search(k)}
    return adopted, sorted(variables.keys() - adopted.keys()), ranks


def script_arguments(text: str) -> list[str]:
    for line in _COMMAND.findall(text):
        with suppress(ValueError):
            if found := re.search(r"\bpython[\d.]* +\S+\.py +([^|<>&;#`]+)", line):
                return [*map(printable, shlex.split(found[1].removesuffix(" 2")))]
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
        if (
            len(words.split()) > 1
            and not in_code
            and not heading
            and words[0] not in "<~>|"
            and not words.startswith("```")
        ):
            return words.rstrip(":.")
    return ""
