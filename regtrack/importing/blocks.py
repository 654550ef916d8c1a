"""Finding the pieces of Python in a report."""

import ast
import html
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt

from regtrack.model import script
from regtrack.support.text import plain_spaces

_PROMPT = re.compile(r"\s*(?:>>>|In \[\d+\]:)(?: |$)")
_CONTINUATION = re.compile(r"\s*\.\.\.:?(?: |$)")
_NOT_PYTHON = re.compile(
    r"\s*(?:[$!%] ?[A-Za-z]|(?:[A-Z_]+=\S+ +)*(?:pip3?|python[\d.]*|torchrun) +[\w-])"
)
_HEREDOC = re.compile(r"<<-? ?['\"]?(\w+)")
_OPENING = re.compile(
    r"\s*(?:import \w|from [\w.]+ import |def \w|class \w|@[\w.]+[(\n]|@torch|>>> |\w+ = torch\.)"
)
_OUTPUT = re.compile(
    r"Traceback \(most recent|-{20,}$|(?:\w{1,40}\.){0,8}\w{0,60}(?:Error|Exception): "
)
_QUOTES = str.maketrans({"\u201c": '"', "\u201d": '"', "\u2018": "'", "\u2019": "'"})
_MAX_UNFENCED_LINES, _MAX_BLOCKS = 2000, 300


@dataclass(frozen=True)
class Block:
    number: int  # among all the code blocks of the report, from 1
    post: int  # 0 is the body, then the comments
    text: str
    code: str  # the Python in it; empty when there is none

    @property
    def tree(self) -> ast.Module:
        return parse(self.code) or ast.Module([], [])


_last: dict[str, ast.Module | None] = {}


def parse(code: str) -> ast.Module | None:
    """Keeps the last tree and no other, since one takes a hundred times the room of its text."""
    if code not in _last:
        _last.clear()
        _last[code] = script.parse(code)
    return _last[code]


def _heredoc(text: str) -> str | None:
    lines = text.split("\n")
    ends = {line: number for number, line in enumerate(lines)}
    for number, line in enumerate(lines):
        if (found := _HEREDOC.search(line[:500])) and ends.get(found[1], 0) > number:
            return "\n".join(lines[number + 1 : lines.index(found[1], number + 1)])
    return None


def _is_prose(statement: ast.stmt) -> bool:
    """Words that happen to parse, such as a heading or `NameError: u0`."""
    if isinstance(statement, ast.AnnAssign):
        return statement.value is None
    return isinstance(statement, ast.Expr) and not any(
        isinstance(node, ast.Call) for node in ast.walk(statement)
    )


def _without_prompts(lines: list[str]) -> list[str]:
    kept, typing = [], False
    for line in lines:
        prompt = _PROMPT.match(line) or (typing and _CONTINUATION.match(line))
        if typing := bool(prompt):
            assert prompt
            kept.append(line[prompt.end() :])
    return kept


def _levelled(lines: list[str]) -> list[str]:
    """Pasting often loses, or adds, the margin of the first line alone."""
    rest = textwrap.dedent("\n".join(lines[1:])).split("\n")
    return [line.lstrip() for line in lines[:1]] + rest


def python_in(text: str) -> str:
    """The code of a block, less prompts, echoed output, shell lines and a trailing traceback."""
    if not parse(text) and (heredoc := _heredoc(text)):
        text = heredoc
    lines = text.split("\n")
    plain = plain_spaces(text).split("\n")
    if any(map(_PROMPT.match, plain)) and not parse(text):
        lines = plain = _without_prompts(plain)
    trimmed = [line for line in plain if not _NOT_PYTHON.match(line)]
    end = next((number for number, line in enumerate(trimmed) if _OUTPUT.match(line)), None)
    for attempt in (
        lines,
        plain,
        trimmed[:end],
        [line.translate(_QUOTES) for line in trimmed[:end]],
        _levelled(trimmed[:end]),
    ):
        code = textwrap.dedent("\n".join(attempt)).strip("\n") + "\n"
        if (tree := parse(code)) and not all(map(_is_prose, tree.body)):
            return code
    return ""


def _unfenced(text: str) -> Iterator[str]:
    """Runs of lines that are Python. Markdown rules do not apply: the author ignored them."""
    lines = [line[:1000] for line in plain_spaces(text).split("\n")[:_MAX_UNFENCED_LINES]]
    start = 0
    while start < len(lines):
        end = start
        if _PROMPT.match(lines[start]):
            end = 1 + max(
                n for n, x in enumerate(lines) if _PROMPT.match(x) or _CONTINUATION.match(x)
            )
        elif _OPENING.match(lines[start] + "\n"):
            end = _end_of_code(lines, start)
        if end > start:
            yield "\n".join(lines[start:end])
        start = max(end, start + 1)


def _end_of_code(lines: list[str], start: int) -> int:
    """Take whole statements, one at a time, until prose begins."""
    margin = len(lines[start]) - len(lines[start].lstrip())
    end = begin = start
    for stop in range(start + 1, len(lines) + 1):
        following = lines[stop] if stop < len(lines) else "."
        goes_on = not following.strip() or following[: margin + 1].isspace()
        if goes_on or re.match(r"\s*(else|elif|except|finally)\b", following):
            continue
        chunk = textwrap.dedent("\n".join(lines[begin:stop]))
        tree = parse(chunk) or parse(chunk.translate(_QUOTES))
        if tree is None and stop - begin < 60:
            continue  # an open bracket or a decorator, perhaps
        if tree is None or any(map(_is_prose, tree.body)) or chunk.startswith("##"):
            break
        begin, end = stop, stop if tree.body else end
    return end


def _marked_up(text: str) -> Iterator[tuple[str, bool]]:
    """Each block, and whether it was set apart on purpose."""
    # With HTML off, a fence counts even right after <details>, where authors forget the gap.
    for token in MarkdownIt("commonmark", {"html": False}).disable("inline").parse(text):
        if token.type in ("fence", "code_block"):
            yield token.content, token.type == "fence"
    for piece in text.split("<pre")[1:]:
        yield (
            html.unescape(
                re.sub(
                    r"</?(?:code|span)[^<>]*>", "", piece.partition(">")[2].partition("</pre>")[0]
                )
            ),
            True,
        )


def find_blocks(posts: list[str]) -> list[Block]:
    found: list[tuple[int, str]] = []
    for number, post in enumerate(posts):
        post = re.sub(r"(</summary>|<details>)[ \t]*(?=```|~~~)", "\\1\n", post)
        blocks = list(_marked_up(post))[:_MAX_BLOCKS]
        if not any(apart and python_in(text) for text, apart in blocks):
            outside = "".join(re.split(r"(?m)^(?:```|~~~).*", post)[::2])
            if loose := [(text, True) for text in _unfenced(outside)]:
                blocks = [*(block for block in blocks if block[1]), *loose]
        found += [(number, text) for text, _ in blocks]
    return [
        Block(n, post, text, python_in(text))
        for n, (post, text) in enumerate(found[:_MAX_BLOCKS], 1)
    ]
