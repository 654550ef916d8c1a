"""The raw record of how a trial failed. `bug` and `other` are derived from it."""

import re
from typing import Literal

import msgspec

from regtrack.support.text import one_line, shortened
from regtrack.tracker.model.conduct import Conduct
from regtrack.tracker.model.frames import Frame, Owner, Places, Stack
from regtrack.tracker.model.symbols import Unbacked
from regtrack.worker.protocol import MISMATCH as MISMATCH

Outcome = Literal["pass", "bug", "other", "skip"]

# The line with which Dynamo wraps a backend's error.
_RAISED = re.compile(r"backend=.* raised:$")
# The words with which torch hands on another error in the same line.
WRAPPER = re.compile(
    r"(?:.{0,80} doesn't work unless it is captured completely with torch\.compile\. Got "
    r"|Consider annotating your code using torch\._check\*\(\)\. "
    r"|(?:Failed running|Dynamo failed to run FX node with fake tensors:) .*?: got \w+\(['\"])+"
    r"(?=\w)"
)
_ASIDE_ON_SYMBOLS = re.compile(r" \(unhinted: .*|\s*\(Size-like symbols: .*")
_WORDED_ALIKE = ("GuardOnDataDependentSymNode", "UserError", "AssertionError")
# Later lines of a message whose first line many bugs share.
_PARTICULAR = re.compile(
    r"(?m)^\s*(?:Developer debug context: |(?=target: |Mismatched elements: |Error in op: ))(\S.*)"
)
# Frames of torch that nearly every traceback passes, and so tell no bug from another.
_COMMON = re.compile(
    r"/(symbolic_shapes|sym_node|recording|_ops|exc|utils|_stats|_compile|fake_tensor|wrappers|proxy_tensor"
    r"|functional_tensor|overrides|eval_frame)\.py:|^torch/__init__|:(<\w+>|wrapp\w+|inner|__\w+__)$"
)
# Frames that only run the user's code. An error raised directly under one is not their own.
_OUTER = re.compile(
    r"/testing/|/nn/modules/|/(symbolic_convert|builder|interpreter|graph_module)\.py"
)
_DIAGNOSTIC = re.compile(r"(?m)^\S+:\d+:(?:\d+:)? (?:fatal )?error: (.+)")
_PACKAGES = re.compile(r"(?<![\w.])/[^\s'\"]*/(site|dist)-packages/")
_TELLING = 20  # characters from which a message is not repeated by chance
_WRAPPERS = 50  # exceptions of a chain that are searched for its root

# How torch.testing and numpy.testing word a difference, in an error or in a signature of one.
_COMPARED = re.compile(rf"^{MISMATCH}\b|are not \(?(close|equal)|Mismatched elements|Greatest ")
UNKNOWN_BASES = "?"  # a plain trial prints an exception's class, but not what that derives from


def tells_of_wrong_value(error: str) -> bool:
    """Whether `TYPE: message` is a comparison's: the eager oracle's, or one of torch's own."""
    return bool(_COMPARED.search(error))


class Link(msgspec.Struct, frozen=True, omit_defaults=True):
    """One exception in a chain of causes."""

    type: str
    message: str = ""
    bases: tuple[str, ...] = ()
    frames: tuple[tuple[str, int, str], ...] = ()  # file, line, function; innermost last
    line: str = ""  # the source line that raised it
    # From the code that ran. Where they are None, as in a plain trial, only the line can tell.
    deliberate: bool | None = None  # by `raise`, `assert` or an exit
    reads_arguments: bool | None = None  # that line reads the command line
    about_tensors: bool = False  # the function that raised it works with torch
    in_worker: bool = False  # the worker's own code went wrong
    lacks_device: str = ""  # one that it names, on which no tensor can be made here
    owners: str = ""  # of the frames, with a letter for each
    unbacked: Unbacked | None = None  # only of a chain's first link, and for the whole chain

    @property
    def stack(self) -> list[Frame]:
        """The frames with their owners, innermost last."""
        return [Frame.of(*frame) for frame in Stack(self.frames, self.owners).whole]

    @property
    def raiser(self) -> Frame | None:
        return self.stack[-1] if self.frames else None

    @property
    def torch_files(self) -> list[str]:
        return [frame.file for frame in self.stack if frame.owner is Owner.TORCH]

    def is_raised_by(self, *owners: Owner) -> bool:
        return self.raiser is not None and self.raiser.owner in owners

    def labelled(self, places: Places) -> "Link":
        owners = Stack(self.frames).labelled(places).owners
        unbacked = self.unbacked and self.unbacked.labelled(places)
        return msgspec.structs.replace(self, owners=owners, unbacked=unbacked)

    @property
    def kinds(self) -> set[str]:
        """The names of its class and of that class's bases."""
        return {self.type, *self.bases}

    @property
    def is_deliberate(self) -> bool:
        """Whether a `raise`, an `assert` or an exit raised it."""
        if self.deliberate is None:
            return bool(re.match(r"(raise|assert)\b|(sys\.)?exit\(", self.line))
        return self.deliberate

    @property
    def is_about_arguments(self) -> bool:
        """Whether the line that raised it reads the command line."""
        return "argv" in self.line if self.reads_arguments is None else self.reads_arguments

    @property
    def first_line(self) -> str:
        """The first line that says something. For a C++ compiler's error, that is its own."""
        # A plain trial prints only the wrapper, whose message begins with the inner type.
        wrapped = "CppCompileError: " if self.message.startswith("CppCompileError: ") else ""
        if (wrapped or self.type == "CppCompileError") and (
            found := _DIAGNOSTIC.search(self.message)
        ):
            return wrapped + found[1].strip()
        lines = (line.strip() for line in self.message[:20_000].splitlines())
        return next((line for line in lines if line and not _RAISED.match(line)), "")


class Aside(msgspec.Struct, frozen=True, omit_defaults=True):
    """An error that did not end the script: one elsewhere, or one that an oracle saw."""

    source: Literal["thread", "child", "exit", "test", "caught", "logged", "eager", "limit"]
    chain: tuple[Link, ...]
    grave: bool = False  # its source said that torch's work was lost, as a log of a fall back does
    natural: bool = False  # the same call raises in eager too
    test: str = ""  # the one that was running


class Failure(msgspec.Struct, frozen=True, omit_defaults=True):
    """All that a trial observed, unless it simply ended well."""

    # With `aside` the script itself ended well. With `idle` it did, but compiled nothing to limit.
    kind: Literal["exception", "signal", "timeout", "memory", "exit", "unmet", "aside", "idle"]
    detail: str = ""  # the signal's name, or a sentence
    chain: tuple[Link, ...] = ()  # outermost first
    limit: float = 0  # the timeout or memory cap that was hit
    rank: int | None = None
    asides: tuple[Aside, ...] = ()
    natural: bool = False  # the same call raises in eager too
    unjudged: str = ""  # why an oracle could not do its work
    status: int = 0  # that the process exited with
    temporary: bool = False  # what kept it from running, or cut it short, may be gone next time
    wants_gpu: bool = False  # the need that was unmet is a GPU
    conduct: Conduct | None = None

    @classmethod
    def of(cls, type_: str, message: str) -> "Failure":
        """A failure by one exception, of which only the type and the message are known."""
        return cls("exception", chain=(Link(type_, message),))

    @property
    def root(self) -> Link | None:
        """The exception inside the wrappers, which repeat its message in their own."""
        if not self.chain or self.chain[0].type == MISMATCH:  # its cause is eager's own error
            return next(iter(self.chain), None)
        pending = [0]
        quoted = {0}
        firsts = [inner.first_line or inner.type for inner in self.chain[:_WRAPPERS]]
        while pending:
            outer = pending.pop()
            for number, words in enumerate(firsts):
                # Further away, a short message may be there by chance.
                telling = number == outer + 1 or len(words) >= _TELLING
                if number not in quoted and telling and words[:60] in self.chain[outer].message:
                    quoted.add(number)
                    pending.append(number)
        return self.chain[min(quoted, key=lambda n: (len(self.chain[n].message), -n))]

    @property
    def is_wrong_value(self) -> bool:
        root = self.root
        return bool(root and tells_of_wrong_value(f"{root.type}: {root.first_line}"))

    @property
    def is_check(self) -> bool:
        """Whether it is a wrong value, or may be: an assertion that is not torch's own."""
        root = self.root
        asserts = root and "AssertionError" in root.kinds and not root.is_raised_by(Owner.TORCH)
        return self.is_wrong_value or bool(asserts)

    @property
    def frame(self) -> str:
        """Torch's innermost function that is particular to it, not one that all bugs pass."""
        root = self.root
        if not (root and root.is_raised_by(Owner.TORCH)):
            return ""
        named = (f"{f.file}:{f.function}" for f in reversed(root.stack) if f.owner is Owner.TORCH)
        place = next((place for place in named if not _COMMON.search(place)), "")
        return "" if _OUTER.search(place) else place

    def labelled(self, places: Places) -> "Failure":
        """With the owner of every frame."""

        def label(chain: tuple[Link, ...]) -> tuple[Link, ...]:
            return tuple(link.labelled(places) for link in chain)

        asides = tuple(msgspec.structs.replace(a, chain=label(a.chain)) for a in self.asides)
        return msgspec.structs.replace(self, chain=label(self.chain), asides=asides)

    def summary(self) -> str:
        """The failure in one line, with what tells it from others that begin alike."""
        root = self.root
        if root is None:
            return one_line(f"killed by {self.detail}" if self.kind == "signal" else self.detail)
        words = WRAPPER.sub("", root.first_line[:20_000], count=1)
        words = _ASIDE_ON_SYMBOLS.sub("", _PACKAGES.sub("", words[:2000]))
        line = shortened(f"{root.type}: {words}" if words else root.type)
        particulars = _PARTICULAR.findall(root.message[:20_000])[:1]
        particulars = [one_line(_PACKAGES.sub("", each), 60) for each in particulars]
        unbacked = self.chain[0].unbacked
        place = (unbacked and unbacked.operator) or self.frame.partition(":")[2]
        if unbacked and unbacked.by_python:  # the frame is only that of the compiler's interpreter
            place = ""
        if place and (root.type in _WORDED_ALIKE or not words):
            particulars.append(f"in {place}")
        return f"{line} [{'; '.join(particulars)}]" if particulars else line
