"""What the prose and logs of a report say: the error, the version and the command line."""

import re
import shlex
from contextlib import suppress

from regtrack.catalog.header import ENV_NAME
from regtrack.model.signatures import Signature, generalise
from regtrack.support.text import printable

_PREFIX = re.compile(
    r"^(?:\s|>|\[rank\d+\]:|E(?=\s{3})|[EW]\d{4} [\d:.]+ \d+ \S+\](?: \[[\d/_!]+\])?)+"
)
_ERROR = re.compile(
    r"(?<![\w.])((?:[A-Za-z_]\w{0,40}\.){0,8}(?:[A-Z]\w{0,60}(?:Error|Exception|Failed|NotFound|SymNode)"
    r"|Exception|Unsupported))`?(?:: +(.*)|$)"
)
# These report that something else failed, which is named elsewhere.
_UNINFORMATIVE = ("ChildFailedError", "ProcessRaisedException", "CalledProcessError")
_CRASHES = {
    "SIGSEGV": r"segmentation fault|segfault|SIGSEGV",
    "SIGABRT": r"Aborted \(core dumped\)|SIGABRT",
}
_VERSION = r"(\d\.\d+(?:\.\d+)?(?:\.dev\d{8}|a0|rc\d+)?)"
_VERSIONS = (
    rf"PyTorch version\W+{_VERSION}",
    rf"(?<![\w-])torch ?==? ?{_VERSION}",
    rf"(?<![\w-])(?:py)?torch[ :`v]+{_VERSION}",
)
_COMMAND = re.compile(
    r"^(?:[\s>`]|\(\S+\) )*(?:\S*[$%#] +)?((?:export +|env +)?(?:\w+=|torchrun|python).*)", re.M
)
# Anything else could point the trial at other code, or be a secret.
_ADOPTED = re.compile(
    r"(TORCH|PYTORCH_|TRITON_|AOT_?|INDUCTOR_|ATEN_|CUDA_LAUNCH_BLOCKING|OMP_|CUBLAS_)\w*"
)
_LOCAL = re.compile(r"DIR|PATH|FILE|HOME|TOKEN|SECRET|^TORCH_TRACE$|_OUT$|CXX|LIB|EXEC|COMPILER")


def _quoted(line: str, start: int, message: str) -> str:
    """An error quoted in prose ends where its quotation marks close."""
    before = line[:start].rstrip()
    if before[-1:] in ("`", '"', "\u201c"):
        message = re.split('"|\u201d' if before[-1] != "`" else "`", message)[0]
    elif before and not before.endswith(":"):
        message = re.split(
            r"\. |, (?:and|but|when|which)\b| when | after | on (?:torch|\d)", message
        )[0]
    return message.removesuffix("...").removesuffix("\u2026")


def reported_error(text: str) -> Signature | None:
    """The last error of the first traceback, or else the first one quoted."""
    found: list[Signature] = []
    chained = True
    for raw in printable(text).split("\n"):
        line = _PREFIX.sub("", raw[:2000]).rstrip()
        if re.match(r"During handling|The above exception", line):
            chained = True
        match = _ERROR.search(line)
        if not match or re.match(r"(raise|except|class|from|import|with|File|#) ", line):
            continue
        name, message = match[1].rpartition(".")[2], _quoted(line, match.start(), match[2] or "")
        bare = not message and (match.start() > 0 or found)
        if name in _UNINFORMATIVE or bare or re.search(r"raised:$", message):
            continue
        exact = match.start() == 0
        if not found or (chained and exact):
            found.append(generalise(name, message))
            chained = not exact
    crashes = (Signature(name) for name, words in _CRASHES.items() if re.search(words, text, re.I))
    return found[-1] if found else next(crashes, None)


def reported_version(text: str) -> str:
    return next(
        (found[1] for pattern in _VERSIONS if (found := re.search(pattern, text, re.I))), ""
    )


def command_line(text: str) -> tuple[dict[str, str], list[str], int | None]:
    """The variables to adopt, the names of those left out, and torchrun's number of ranks."""
    variables: dict[str, str] = {}
    ranks = None
    for line in _COMMAND.findall(text.replace("\\\n", " ")) + re.findall(
        r"`(\w+=[^`\n]+|torchrun [^`\n]+)`", text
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


def title_of(text: str) -> str:
    """The first line of prose that is not a heading of the issue form."""
    in_code = False
    for line in text.split("\n"):
        in_code ^= line.lstrip().startswith(("```", "~~~"))
        words = line.strip("# \t")
        heading = re.search(
            r"describe the bug|^(versions|error logs|summary|repro\w*)\W*$", words, re.I
        )
        if (
            len(words.split()) > 1
            and not in_code
            and not heading
            and words[0] not in "<~>|"
            and not words.startswith("```")
        ):
            return words.rstrip(":.")
    return ""
