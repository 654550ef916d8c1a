"""Put a report's code and clues together as a repro."""

import ast
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from regtrack.catalog.header import read_header, without_header, write_header
from regtrack.importing import clues, errors, review, rewriting
from regtrack.importing.blocks import Block, find_blocks, parse, python_in
from regtrack.importing.choice import Choice, choose
from regtrack.model.header import Header, Reported, SignatureTable
from regtrack.model.script import can_fail, imported
from regtrack.support.errors import InputError
from regtrack.support.settings import Settings
from regtrack.support.text import (
    MAX_TEXT_BYTES,
    decode,
    one_line,
    plain_spaces,
    printable,
    read_text,
    size,
    visible,
)

WARNING = "warning: "  # begins each note on something that may keep the bug from showing
_MAX_ISSUE = 4 * MAX_TEXT_BYTES  # with all its comments
_LOOKS_LIKE_CODE = re.compile(r"(?m)^(import torch|def \w+\(|class \w+\()")
_TAGS = {
    "unbacked": r"unbacked|data.?dependent|\b(zuf|u)\\d|capture_(scalar_outputs"
    r"|dynamic_output_shape)",
    "export": r"torch\.export",
    "dynamo": r"torch\.compile|_dynamo|dynamo\b",
    "inductor": r"inductor",
    "aotautograd": r"aot_eager|aot_?autograd|aotdispatch",
    "dtensor": r"dtensor|distributed\.tensor",
}


@dataclass(frozen=True)
class Report:
    posts: list[str]
    stem: str  # for the file's name; never taken from the text
    title: str = ""
    url: str = ""
    state: str = ""
    labels: Sequence[str] = ()
    is_script: bool = False


@dataclass
class Draft:
    name: str
    header: Header
    code: str
    packages: list[str]  # become dependencies once the user agrees
    notes: list[str] = field(default_factory=list)

    def source(self, packages: Sequence[str]) -> str:
        """The header keeps the warnings, so that a comment can say what they leave untested."""
        found = (note.removeprefix(WARNING) for note in self.notes if note.startswith(WARNING))
        header = replace(self.header, warnings=tuple(one_line(text, 400) for text in found))
        return write_header(header, ("torch", *packages)) + self.code


def read_report(source: str, settings: Settings) -> Report:
    from regtrack.upstream.github import GitHub, parse_reference

    path = Path(os.path.expanduser(source))
    if source == "-":
        text = decode(sys.stdin.buffer.read(MAX_TEXT_BYTES + 1), "Standard input")
        return Report([text], "imported", is_script=bool(parse(text)))
    if not os.path.exists(path) and (reference := parse_reference(source)):
        issue = GitHub(settings).issue(reference)
        posts = [re.sub(r"\r\n?", "\n", text) for text in issue.texts]
        if sum(map(len, posts)) > _MAX_ISSUE:
            cause = f"{reference.url} is larger than the limit of {size(_MAX_ISSUE)}."
            raise InputError(cause, "Save the post with the script in a file, and import that.")
        return Report(
            posts,
            f"issue_{issue.reference.number}",
            issue.title,
            issue.reference.url,
            issue.state,
            issue.labels,
        )
    if "://" in source:
        raise InputError(f"{source} is not a GitHub issue.", "Save its text, and import that file.")
    text = read_text(path)
    return Report(
        [text], printable(path.stem), is_script=path.suffix.lower() == ".py" or bool(parse(text))
    )


def _nothing_usable(text: str, blocks: Sequence[Block]) -> InputError:
    if any(block.code for block in blocks):
        return InputError(
            "None of the Python in the report uses torch.", "Choose a block with --block N."
        )
    if link := re.search(r"https?://[^\s)>]+", text):
        cause = (
            f"The report has no code; the reproducer seems to be behind a link: {one_line(link[0])}"
        )
        return InputError(cause, "Save the script from there, and import that file.")
    cause = "No block of the report is valid Python." if blocks else "The report has no code."
    return InputError(cause, "Write the script by hand, starting from `regtrack new NAME`.")


def _pick(report: Report, numbers: Sequence[int], notes: list[str]) -> Choice:
    text = "\n".join(report.posts)
    script = python_in(text) if report.is_script else ""
    blocks = [Block(1, 0, text, script)] if script else find_blocks(report.posts)
    choice = choose(blocks, numbers)
    if choice is None:
        raise _nothing_usable(text, blocks)
    taken = " and ".join(str(block.number) for block in choice.blocks)
    if len(blocks) > 1 or choice.blocks[0].post:
        where = f", from comment {post}" if (post := choice.blocks[-1].post) else ""
        notes.append(f"Took block {taken} of {len(blocks)}{where}. --block N takes another.")
    lost = [
        b
        for b in blocks
        if not b.code and b.post == choice.blocks[-1].post and _LOOKS_LIKE_CODE.search(b.text)
    ]
    if lost:
        notes.append(
            f"{WARNING}Block {lost[0].number} looks like code, but is not valid"
            " Python, and was left out."
        )
    if choice.missing:
        names = ", ".join(sorted(choice.missing))
        if not numbers and not script and len(choice.tree.body) < 2:
            cause = f"The report has only a fragment of code, which does not define {names}."
            raise InputError(cause, f"--block {choice.blocks[-1].number} imports it anyway.")
        notes.append(f"{WARNING}The code uses {names} without defining it. Complete it by hand.")
    return choice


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


def _complete(code: str, notes: list[str]) -> tuple[str, bool]:
    """The code made able to run anywhere, and whether it was written for CUDA."""
    code, on_cuda = rewriting.make_device_selectable(rewriting.without_headers(visible(code)))
    code, added = rewriting.add_imports(code)
    notes += [f"Added the missing `{line}`." for line in added if line != "import os"]
    if on_cuda:
        notes.append(
            "The report was on CUDA; the device is selectable now. A CPU pass proves no fix."
        )
    for function in review.uncalled(parse(code) or ast.Module([], []))[-1:]:
        if len(function.args.args) == len(function.args.defaults):
            code += f"\n\n{function.name}()\n"
            notes.append(f"Added a call of {function.name}, which nothing called.")
        else:
            notes.append(
                f"{WARNING}{function.name} is never called, so the script can never fail in it."
                " Add a call at the end."
            )
    return code, on_cuda


def make_draft(report: Report, numbers: Sequence[int]) -> Draft:
    notes: list[str] = []
    choice = _pick(report, numbers, notes)
    name = "repro_" + (
        re.sub(r"\W+", "_", report.stem.lower(), flags=re.A).strip("_").removeprefix("repro_")[:60]
        or "imported"
    )
    if own := _own_header(report, choice.code):
        return Draft(name, replace(own[0], reviewed=False), visible(own[2]), own[1], notes)
    # The post with the code speaks first; a later comment may describe another problem.
    posts = list(dict.fromkeys([report.posts[choice.blocks[-1].post], *report.posts[:1]]))
    text = plain_spaces("\n".join(posts))
    prose = _prose(report, choice, text)
    code, on_cuda = _complete(choice.code, notes)
    signature = None if errors.only_eager_raises(prose) else errors.reported_error(prose)
    env, ignored, ranks = clues.command_line(prose)
    if ignored:
        names = ", ".join(ignored)
        notes.append(f"{WARNING}Left out of the header: {names}. Add them to `env` if they matter.")
    tree, version = parse(code) or choice.tree, clues.reported_version(text)
    triton = "triton" in imported(tree)
    oracles = review.choose_oracles(tree, code, f"{text} {env}", signature)
    notes += [f"Chose the oracle {name}: {why}." for name, why in oracles.items()]
    if not signature and not can_fail(tree):
        hope = "only an oracle can make it fail" if oracles else "it can never fail"
        notes.append(f"{WARNING}The script checks nothing, so {hope} on a wrong result.")
    about = " ".join(
        [
            report.title,
            *report.labels,
            code,
            str(signature),
            *re.findall(r"(?i)unbacked|GuardOnDataDependent", text)[:1],
        ]
    )
    url = report.url or next(
        iter(re.findall(r"\A# (https://github\.com/[\w./-]+/issues/\d+)", text)), ""
    )
    header = Header(
        title=one_line(
            report.title
            or (not report.is_script and clues.title_of(text))
            or report.stem.replace("_", " "),
            120,
        ),
        issue=url,
        issue_state=("closed" if report.state == "closed" else "open") if report.state else None,
        tags=("imported", *(tag for tag, words in _TAGS.items() if re.search(words, about, re.I))),
        needs=("cuda", "triton") if triton else (),
        ranks=ranks or (2 if "torchrun" in text else None),
        reviewed=False,
        oracle=tuple(oracles),
        args=tuple(clues.script_arguments(prose)) if re.search(r"argv|argparse", code) else (),
        env=env,
        reported=Reported(version, "cuda" if on_cuda else None) if version or on_cuda else None,
        signature=SignatureTable.of(signature) if signature else None,
    )
    return Draft(name, header, code, review.other_packages(tree), notes)
