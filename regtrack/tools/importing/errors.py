"""The error that a report names: in a traceback, a log, a sentence, a comment or its title."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from regtrack.support.text import printable
from regtrack.tracker.model.signatures import Signature, generalise

_PREFIX = re.compile(
    r"^(?:\s|>|\[rank\d+\]:|E(?=\s{3})|[EW]\d{4} [\d:.]+ \d+ \S+\](?: \[[\d/_!]+\])?)+"
)
_ERROR = re.compile(
    r"(?<![\w.])(?:[A-Za-z_]\w{0,40}\.){0,8}([A-Z]\w{0,60}(?:Error|Exception|Failed|NotFound|SymNode)"
    r"|Exception|Unsupported(?=:|$))\b(?:[`*]{0,2}: +(.*)|\(['\"](.*))?"
)
# These report that something else failed, which is named elsewhere.
_UNINFORMATIVE = ("ChildFailedError", "ProcessRaisedException", "CalledProcessError")
# Without a message these tell no bug from another, so the signature is learned instead.
_VAGUE = re.compile(
    r"(Runtime|Assertion|Value|Type|Inductor|InternalTorchDynamo|TorchRuntime|User)Error"
    r"|BackendCompilerFailed|(Lowering)?Exception"
)
_CRASHES = {
    "SIGSEGV": r"segmentation fault|segfault|SIGSEGV",
    "SIGABRT": r"Aborted \(core dumped\)|SIGABRT",
    "SIGFPE": r"floating point exception|SIGFPE",
}
# Messages that Python itself writes end in a known way.
_WHOLE = re.compile(
    r"name '\w+' is not defined|.{1,80}? has no attribute '\w+'|.{1,40}? index out of range"
    r"|'\w+' object is not \w+|.{0,40}?division (or modulo )?by zero|'[^']*'(?= |$)"
)
_GOES_ON = re.compile(
    r"[.!?;](?: |$)|,| [-\u2013\u2014] | \(| (?:is what|(?:is|was|gets?) (?:raised|thrown|printed"
    r"|shown|reported|the)"
    r"|appears|occurs|happens|shows|comes|pops|keeps|when|whenever|while|after|before|if|but|and|which|that|so"
    r"|because|since|once|only|every|with|without|under|on|in|at|from|during|as|I|we|it|here|instead)\b"
)
_NO_ERROR = re.compile(
    r"(?i)\b(no|not|without|instead of|should|expected?s?|used to|previously)\b[^.:]{0,30}$"
)
_RAISES = r"\b(raises?|throws?|rejects?|errors)\b"
_COMPILED = r"(compil|inductor)"
_EAGER_ALONE = re.compile(
    r"(?i)silently (accept|succeed|pass|ignor|allow)"
    r"|(does ?n[o']t|fails to|no longer) (raise|throw|error|reject)"
    rf"|{_COMPILED}.{{0,40}}\b(raises|throws) (nothing|no )"
    rf"|no (error|exception) is (raised|thrown) (under|with|by|in)\b.{{0,20}}{_COMPILED}"
    rf"|eager.{{0,40}}{_RAISES}.{{0,200}}\b(but|while|whereas|however)\b"
    rf".{{0,40}}{_COMPILED}"
    rf"|{_COMPILED}.{{0,120}}\b(but|while|whereas|that|which)\b.{{0,20}}eager"
    rf".{{0,20}}{_RAISES}"
)
_WORKAROUND = re.compile(
    r"(?i)\b(if|when|once|after|unless) (I|we|you|one|the \w+ is)\b"
    r"|work.?around|^(with|without|using|removing|setting)\b"
    r"|\b(eager|nightly|main|older)( mode)? (does ?n[o']t|no longer)"
)
_OF_THE_COMPILER = re.compile(
    r"SymNode|Inductor|Dynamo|Unsupported\b|ConstraintViolation|Lowering|CompileError|Unbacked|u\\d"
    r"|data-dependent|FakeTensor"
)


def _message(before: str, message: str, verbatim: bool) -> str:
    """Up to where the message ends, which in a sentence is not where the line does."""
    quote = before.rstrip()[-1:]
    if quote in ('"', "\u201c") or before.count("`") % 2 or message.startswith("`"):
        message = re.split('"|\u201d' if quote in ('"', "\u201c") else "`", message.lstrip("`"))[0]
    elif not verbatim:
        if whole := _WHOLE.match(message):
            return whole[0]
        message = " ".join(_GOES_ON.split(message, maxsplit=1)[0].rstrip("*`").split(" ")[:8])
    return re.split(r"\.\.\.|\u2026|\\n", message)[0]


def _lines(text: str) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it is output as against someone's words."""
    fenced = False
    traceback = False
    lines = [line[:2000] for line in printable(text).split("\n")]
    for number, raw in enumerate(lines):
        if raw.lstrip().startswith(("```", "~~~")):
            fenced = not fenced and raw.count("```") < 2
        line = _PREFIX.sub("", raw).rstrip()
        traceback = line.startswith(("Traceback", 'File "')) or (traceback and bool(line))
        # A wrapper may put its cause's message on the next line.
        if line.endswith(("Error:", "Exception:")) and (fenced or traceback):
            line += " " + "".join(_PREFIX.sub("", each) for each in lines[number + 1 : number + 2])
        yield line, (fenced or traceback or raw.startswith("    ")) and not line.startswith("#")


class Mention(NamedTuple):
    """An error that a report names."""

    signature: Signature
    printed: bool  # as Python prints one, as against within a sentence or a line of a log


def reported_error(text: str) -> Mention | None:
    """The last error of the first traceback; else one quoted with its message; else one named."""
    printed: list[Signature] = []
    logged: list[Signature] = []
    quoted: list[Signature] = []
    named: list[Signature] = []
    chained = True
    for line, output in _lines(text):
        chained = chained or bool(re.match(r"During handling|The above exception", line))
        if output and re.match(r"(raise|except|class|from|import|with|File|assert|return) ", line):
            continue
        for match in _ERROR.finditer(line):
            name = match[1]
            before = line[: match.start()]
            said = match[2] or (match[3] or "").rstrip("'\")")
            message = _message(before, said, output)
            if name in _UNINFORMATIVE or message.endswith("raised:") or _NO_ERROR.search(before):
                continue
            if not message:
                alone = output and not before and not printed
                if alone:
                    printed.append(Signature(name))
                elif not _VAGUE.fullmatch(name):
                    named.append(Signature(name))
            elif output and not before and (chained or not printed):
                printed.append(generalise(name, message))
                chained = False
            else:
                (logged if output else quoted).append(generalise(name, message))
    crashes = [Signature(name) for name, words in _CRASHES.items() if re.search(words, text, re.I)]
    asserted = re.findall(r"(?m)^.{0,200}INTERNAL ASSERT FAILED at .{1,600}", text)
    shown = [*printed[-1:], *logged]
    told = [*quoted, *(generalise("", x) for x in asserted[:1]), *crashes, *named]
    if shown or told:
        return Mention([*shown, *told][0], printed=bool(printed or (asserted and not quoted)))
    return None


def quoted_error(text: str) -> str:
    """The same for a reader: its pattern, with the escapes undone."""
    mention = reported_error(text)
    if mention is None:
        return ""
    message = re.sub(r"\\d\+|\\S\+|\.\*|(?<!\\)\[[^]]+\]\+", "*", mention.signature.message)
    return ": ".join(filter(None, [mention.signature.type, re.sub(r"\\(.)", r"\1", message)]))


def only_eager_raises(text: str) -> str:
    """The sentence which says that the error is the right one, and that compiling loses it."""
    for line, output in _lines(text):
        sentences = [] if output else re.split(r"(?<=[.!?]) ", line)
        for sentence in sentences:
            if _EAGER_ALONE.search(sentence) and not _WORKAROUND.search(sentence):
                return sentence
    return ""


def is_compilers(signature: Signature) -> bool:
    """Whether only compiling or exporting could raise it."""
    return bool(_OF_THE_COMPILER.search(f"{signature.type} {signature.message}"))
