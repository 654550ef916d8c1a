"""A comment for an issue: a verdict, and whichever sections there is something to say in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from regtrack.support.markup import COMMENT_LIMIT, block, code, plain, safe_url
from regtrack.tracker.comments.byline import signed
from regtrack.tracker.model.findings import Duplicate

_ROOM = COMMENT_LIMIT - 2000  # the rest is for the byline, and for the words of whoever posts it


class Folded(NamedTuple):
    """Code that the comment holds if there is room for it."""

    title: str
    text: str
    language: str

    def markdown(self) -> str:
        inner = block(self.text, self.language)
        return f"<details><summary>{self.title}</summary>\n\n{inner}\n\n</details>"


def _fitted(parts: Sequence[str | Folded]) -> str:
    """The parts as one comment within GitHub's limit. The longest code is left out first."""
    texts = [part.markdown() if isinstance(part, Folded) else part for part in parts]
    for number in sorted(range(len(parts)), key=lambda n: -len(texts[n])):
        if len("\n\n".join(texts).encode()) <= _ROOM:
            break
        part = parts[number]
        title = part.title if isinstance(part, Folded) else "This part"
        texts[number] = f"{title} is too long for a comment."
    return "\n\n".join(texts)


def _duplicate(other: Duplicate) -> str:
    name = f"[{plain(other.repro)}]({other.issue})" if safe_url(other.issue) else plain(other.repro)
    return f"- {name}: {plain(other.why, 300)}"


@dataclass
class Comment:
    """The parts are Markdown that is inert already. All else is plain text."""

    parts: list[str | Folded]
    untested: Sequence[str] = ()
    labels: Sequence[str] = ()
    duplicates: Sequence[Duplicate] = ()

    def markdown(self, news: str) -> str:
        """`news` is what it has to tell, for its byline."""
        parts = [part for part in self.parts if part]
        if self.untested:
            gaps = "\n".join(f"- {plain(line, 400)}" for line in self.untested)
            parts += ["#### Not tested", gaps]
        if self.labels:
            parts.append(f"Suggested labels: {', '.join(map(code, self.labels))}.")
        if self.duplicates:
            parts += ["Possible duplicates:", "\n".join(map(_duplicate, self.duplicates))]
        return signed(_fitted(parts), news)
