"""Put a report's code and clues together as a repro."""

import ast
import re
import textwrap
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from regtrack.support.errors import InputError, ScriptElsewhereError
from regtrack.support.syntax import parse_module
from regtrack.support.text import (
    one_line,
    plain_spaces,
    visible,
)
from regtrack.tools.importing import clues, errors, reruns, review, rewriting, symptoms
from regtrack.tools.importing.blocks import Block, find_blocks, parse, python_in, tree_of
from regtrack.tools.importing.choice import Choice, candidates, choose
from regtrack.tools.importing.reports import Report
from regtrack.tracker.catalog.header import read_header, without_header, write_header
from regtrack.tracker.model.header import Header, Reported, SignatureTable, SymptomName
from regtrack.tracker.model.script import can_fail, imported
from regtrack.tracker.model.signatures import Signature

MOST_SCRIPTS = 5  # of a report that are tried, besides its first
_LOOKS_LIKE_CODE = re.compile(r"(?m)^(import torch|def \w+\(|class \w+\()")
_HOLDS_SCRIPTS = re.compile(r"/user-attachments/files/|//gist\.|//colab\.|\.(py|ipynb|zip)$")
_TAGS = {
    "unbacked": r"unbacked|data.?dependent|\b(zuf|u)\\d|capture_(scalar_outputs"
    r"|dynamic_output_shape)",
    "export": r"torch\.export",
    "dynamo": r"torch\.compile|_dynamo|dynamo\b",
    "inductor": r"inductor",
    "aotautograd": r"aot_eager|aot_?autograd|aotdispatch",
    "dtensor": r"dtensor|distributed\.tensor",
}


@dataclass
class Notes:
    """What the user is told of an import."""

    lines: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # of what may keep the bug from showing

    def append(self, text: str) -> None:
        self.lines.append(text)

    def warn(self, text: str) -> None:
        self.lines.append(f"warning: {text}")
        self.warnings.append(one_line(text, 400))


@dataclass
class ReproDraft:
    """A repro that is not yet written."""

    name: str
    header: Header
    code: str
    packages: list[str]  # become dependencies once the user agrees
    notes: Notes

    def source(self, packages: Sequence[str]) -> str:
        """The header keeps the warnings, so that a comment can say what they leave untested."""
        header = replace(self.header, warnings=tuple(self.notes.warnings))
        return write_header(header, ("torch", *packages)) + self.code


def _syntax_error(block: Block) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            parse_module(textwrap.dedent(block.text))
    except SyntaxError as error:
        return f"{error.msg} (line {error.lineno})"
    except (ValueError, RecursionError, MemoryError):
        pass
    return "it cannot be parsed"


def _broken(blocks: Sequence[Block]) -> list[Block]:
    """Those that look like a script, and are not valid Python."""
    return [block for block in blocks if not block.code and _LOOKS_LIKE_CODE.search(block.text)]


def _nothing_usable(text: str, blocks: Sequence[Block]) -> InputError:
    if broken := _broken(blocks):
        cause = f"Block {broken[0].number} is not valid Python: {_syntax_error(broken[0])}."
        return InputError(cause, "Save the text, correct that line, and import the file.")
    if any(block.code for block in blocks):
        return InputError(
            "None of the Python in the report uses torch.", "Choose a block with --block N."
        )
    if command := clues.suite_command(text):
        cause = f"Its reproducer is a test of PyTorch's own: {one_line(command)}."
        return ScriptElsewhereError(cause, "Give `regtrack run` that file, as FILE::TEST.")
    # A link in a log is torch's own advice, and one into torch's source is no reproducer either.
    text = re.sub(r"https://github\.com/pytorch/pytorch/blob/\w+/torch/\S*", "", text)
    prose = "".join(re.split(r"(?m)^\s*(?:```|~~~).*", text)[::2])
    if link := re.search(r"https?://[^\s<>\[\]()\"'`]*[^\s<>\[\]()\"'`.,;:]", prose):
        cause = (
            f"The report has no code; the reproducer seems to be behind a link: {one_line(link[0])}"
        )
        kind = ScriptElsewhereError if _HOLDS_SCRIPTS.search(link[0]) else InputError
        return kind(cause, "Save the script from there, and import that file.")
    cause = "No block of the report is valid Python." if blocks else "The report has no code."
    return InputError(cause, "Write the script by hand, starting from `regtrack new NAME`.")


def _pick(report: Report, numbers: Sequence[int], notes: Notes) -> tuple[Choice, list[Choice]]:
    """The script, and the programs that the report runs before it on the same compile cache."""
    text = "\n".join(report.posts)
    script = python_in(text) if report.is_script else ""
    blocks = [Block(1, 0, text, script)] if script else find_blocks(report.posts)
    choice = choose(blocks, numbers, report.linked)
    if choice is None:
        raise _nothing_usable(text, blocks)
    post = choice.blocks[-1].post
    earlier = []
    if not numbers and not script and reruns.speaks_of_programs_in_turn(report.posts[post]):
        programs = [c for c in candidates(blocks) if c.is_program and c.blocks[-1].post == post]
        if len(programs) > 1:
            *earlier, choice = programs
            notes.append(f"The {len(programs)} programs run in turn, and share a compile cache.")
    taken = " and ".join(str(block.number) for each in (*earlier, choice) for block in each.blocks)
    if len(blocks) > 1 or post:
        where = f", from comment {post}" if post else ""
        notes.append(f"Took block {taken} of {len(blocks)}{where}. --block N takes another.")
    if report.linked not in (None, post):
        notes.append("The comment that the link names has no script.")
    for block in [block for block in _broken(blocks) if block.post == post][:1]:
        notes.warn(f"Block {block.number} was left out: {_syntax_error(block)}.")
    if choice.missing:
        names = ", ".join(sorted(choice.missing))
        if not numbers and not script and len(choice.tree.body) < 2:
            cause = f"The report has only a fragment of code, which does not define {names}."
            raise InputError(cause, f"--block {choice.blocks[-1].number} imports it anyway.")
        notes.warn(f"The code uses {names} without defining it. Complete it by hand.")
    return choice, earlier


def _own_header(report: Report, code: str) -> tuple[Header, list[str], str] | None:
    """A user's script that has our header already keeps it."""
    if not report.is_script or "tool.regtrack" not in code:
        return None
    header, dependencies = read_header(code, report.stem)
    return header, [d for d in dependencies if d != "torch"], without_header(code)


def _prose(report: Report, choice: Choice, text: str) -> str:
    """The report less its code, of which only the comments speak."""
    code = {line.strip() for line in choice.code.split("\n")}
    lines = []
    for line in text.split("\n"):
        if line.strip() not in code:
            lines.append(line)
        elif "#" in line:
            said = line.partition("#")[2].strip()
            lines.append(
                f"    {said}" if report.is_script and line.startswith("#") else f"# {said}"
            )
    return "\n".join([*lines, "", report.title])


def _complete(code: str, notes: Notes) -> tuple[str, bool]:
    """The code made able to run anywhere, and whether it was written for CUDA."""
    code, on_cuda = rewriting.make_device_selectable(rewriting.without_headers(visible(code)))
    code, added = rewriting.add_imports(code)
    notes.lines += [f"Added the missing `{line}`." for line in added if line != "import os"]
    if on_cuda:
        notes.append(
            "The report was on CUDA; the device is selectable now. A CPU pass proves no fix."
        )
    tree = tree_of(code)
    if name := review.missing_call(tree):
        code += f"\n\n{name}()\n"
        notes.append(f"Added a call of {name}, which nothing called.")
    if lack := review.why_idle(tree):
        code += f"\n\nimport unittest\n\nraise unittest.SkipTest({lack!r})\n"
        notes.warn(f"It is `skip`, since {lack}. Put a call in place of its last line.")
    return code, on_cuda


def _failure(
    title: str, prose: str, code: str, notes: Notes
) -> tuple[SymptomName | None, Signature | None, bool]:
    """The report's symptom and signature, and whether its words speak of wrong values."""
    said = symptoms.said(title, prose, code)
    mention = errors.reported_error(prose)
    signature = mention.signature if mention else None
    lost = errors.only_eager_raises(prose)
    if lost and not (signature and errors.is_compilers(signature)):
        if signature:
            notes.append(f"Took {signature} for eager's own error, since it says: {one_line(lost)}")
        said = "wrong-value"
        signature = None
    elif mention and not mention.printed and said not in (None, "error", "crash"):
        is_aside = symptoms.of_signature(mention.signature) != said
        if is_aside and mention.signature.type not in title:
            notes.append(f"It mentions {signature} in passing, so that is not the signature.")
            signature = None
    symptom = symptoms.of_signature(signature) if signature else said
    if symptom:
        notes.append(f"The symptom is {symptom}. Any other kind of failure will be `other`.")
    else:
        notes.append("The report names no symptom, so any failure will count as the bug.")
    return symptom, signature, said == "wrong-value"


def other_scripts(report: Report) -> list[Choice]:
    """Those besides the one that is taken for the repro. They may be other bugs."""
    blocks = [] if report.is_script else find_blocks(report.posts)
    programs = [choice for choice in candidates(blocks) if choice.may_be_repro]
    built_on = {block.number for choice in programs for block in choice.blocks[:-1]}

    def identity(choice: Choice) -> str:
        post = choice.blocks[-1].post
        is_one_repro = reruns.speaks_of_programs_in_turn(report.posts[post])
        return str(post) if is_one_repro else ast.dump(choice.tree)

    distinct = {identity(each): each for each in programs if each.blocks[-1].number not in built_on}
    if taken := choose(blocks, (), report.linked):
        distinct.pop(identity(taken), None)
    return [*distinct.values()]


def _issue_state(report: Report) -> Literal["open", "closed"] | None:
    if not (report.issue and report.issue.state):
        return None
    return "closed" if report.issue.state == "closed" else "open"


def _tags(report: Report, text: str, script: str) -> tuple[str, ...]:
    """The text names many parts of torch in passing, so it counts only for unbacked symbols."""
    labels = report.issue.labels if report.issue else []
    unbacked = re.findall(r"(?i)unbacked|GuardOnDataDependent", text)[:1]
    about = " ".join([report.title, *labels, script, *unbacked])
    return "imported", *(tag for tag, words in _TAGS.items() if re.search(words, about, re.I))


def make_draft(report: Report, numbers: Sequence[int], *, is_tried: bool = False) -> ReproDraft:
    """With `is_tried`, trials will follow that find out whether it needs a second run."""
    notes = Notes()
    for warning in report.unread:
        notes.warn(warning)
    choice, earlier = _pick(report, numbers, notes)
    stem = re.sub(r"\W+", "_", report.stem.lower(), flags=re.A).strip("_").removeprefix("repro_")
    name = f"repro_{stem[:60] or 'imported'}"
    if own := _own_header(report, choice.code):
        return ReproDraft(name, replace(own[0], reviewed=False), visible(own[2]), own[1], notes)
    # The post with the code speaks first; a later comment may describe another problem.
    posts = list(dict.fromkeys([report.posts[choice.blocks[-1].post], *report.posts[:1]]))
    text = plain_spaces("\n".join(posts))
    prose = _prose(report, choice, text)
    code, on_cuda = _complete(choice.code, notes)
    if is_tried and not numbers and (lack := review.why_idle(choice.tree)):
        cause = f"The report has only a fragment of code: {lack}."
        raise InputError(cause, "`regtrack import` takes it anyway, for you to complete.")
    title = report.title or (not report.is_script and clues.title_of(text)) or ""
    symptom, signature, of_values = _failure(title, prose, code, notes)
    env, ignored, ranks = clues.command_line(prose, is_test="def test" in code)
    ranks = ranks or (2 if "torchrun" in text else None)
    if ignored:
        names = ", ".join(ignored)
        notes.warn(f"Left out of the header: {names}. Add them to `env` if they matter.")
    tree = parse(code) or choice.tree
    version = clues.reported_version(text)
    if clues.is_from_rocm(text):
        notes.warn("It was reported on ROCm, of which a trial on CUDA or a CPU says little.")
    needs = ["cuda", "triton"] if "triton" in imported(tree) else []
    if gpus := review.gpus_needed(choice.code, ranks, on_cuda=on_cuda):
        needs.append(f"gpus>={gpus}")
        notes.append(f"It was written for {gpus} GPUs, and is `skip` on fewer.")
    oracles = review.choose_oracles(
        tree, code, f"{text} {env}", signature, speaks_of_values=of_values
    )
    notes.lines += [f"Added the check `{name}` (--oracle): {why}." for name, why in oracles.items()]
    if not signature and not can_fail(tree):
        hope = "regtrack adds a check of its own" if oracles else "it can never fail"
        notes.warn(f"The script checks nothing, so {hope} on a wrong result.")
    if earlier:
        code = reruns.after_programs([_complete(each.code, Notes())[0] for each in earlier], code)
    elif reruns.speaks_of_second_run(prose) and not (is_tried or ranks or "subprocess" in code):
        code = reruns.as_second_run(code)
        notes.append("It speaks of a second run, so the script first runs once to fill the cache.")
    reported = Reported(version, "cuda" if on_cuda else None, 1 + len(other_scripts(report)))
    header = Header(
        title=one_line(title or report.stem.replace("_", " "), 120),
        issue=report.address,
        issue_state=_issue_state(report),
        tags=_tags(report, text, f"{code} {signature}"),
        needs=tuple(needs),
        ranks=ranks,
        reviewed=False,
        oracle=tuple(oracles),
        args=tuple(clues.script_arguments(prose)) if re.search(r"argv|argparse", code) else (),
        env=env,
        reported=reported if reported != Reported() else None,
        symptom=symptom,
        signature=SignatureTable.of(signature) if signature else None,
    )
    return ReproDraft(name, header, code, review.other_packages(tree), notes)
