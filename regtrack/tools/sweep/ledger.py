"""What the latest sweep found for each issue, and what has been posted to it.

It lies with the user's data and not in a sweep's folder, so that next week's sweep knows it too.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec

from regtrack.support.files import digest, locked, write_whole
from regtrack.tracker.comments.byline import is_regtracks, news_in


def _words(text: str) -> str:
    """GitHub, `gh` and editors change the spacing of a text."""
    return " ".join(text.split())


def fingerprint(comment: str) -> str:
    return digest(_words(comment))


class Entry(msgspec.Struct):
    """One issue in the ledger."""

    stamp: str = ""  # only the lines of post.sh that have it may act
    script: str = ""  # the post.sh that has those lines
    news: str = ""  # what their comment has to tell
    read: list[str] = []  # the posts on which that rests
    was_open: bool = True
    posted: dict[str, str] = {}  # each comment's news by its fingerprint, oldest first
    posted_on: str = ""  # the `thread` that the last one answered
    begun: tuple[str, str] | None = None  # a comment and its news, of which gh gave no word
    closed: bool = False  # under the last comment

    def is_ours(self, comment: str) -> bool:
        return is_regtracks(comment) or fingerprint(comment) in self.posted

    @property
    def thread(self) -> str:
        """A hash of what others had written."""
        return digest([_words(post) for post in self.read if post and not self.is_ours(post)])

    def record_posted(self, comment: str, news: str) -> None:
        """`comment` is a fingerprint."""
        self.posted.pop(comment, None)
        self.posted[comment] = news
        self.posted_on = self.thread
        self.begun = None
        self.closed = False

    def settle_begun(self, comments: Sequence[str]) -> None:
        """A comment may have arrived though gh failed, or was killed."""
        if self.begun and self.begun[0] in map(fingerprint, comments):
            self.record_posted(*self.begun)

    def last_news(self, comments: Sequence[str] = ()) -> str:
        """What the issue was last told, also from another machine."""
        latest = [*self.posted][-1:]
        if latest and latest[0] not in map(fingerprint, comments):  # they are from before it
            return self.posted[latest[0]]
        told = (self.posted.get(fingerprint(each)) or news_in(each) for each in reversed(comments))
        return next(filter(None, told), "")

    def has_read(self, body: str, comments: Sequence[str]) -> bool:
        """Whether the sweep saw all that others have written. It may have seen it as one text."""
        unmatched = _words(" ".join(self.read))
        for post in (body, *(each for each in comments if not self.is_ours(each))):
            if _words(post) not in unmatched:
                return False
            unmatched = unmatched.replace(_words(post), "", 1)
        return True


@dataclass(frozen=True)
class PostLedger:
    """A folder with one file for each issue."""

    folder: Path

    def _file(self, url: str) -> Path:
        return self.folder / f"{digest(url.lower())}.json"

    @contextmanager
    def held(self, url: str) -> Iterator[Entry]:
        """The issue's entry, for this process alone. It is saved afterwards."""
        with locked(self.folder / "lock"):
            file = self._file(url)
            entry = msgspec.json.decode(file.read_bytes(), type=Entry) if file.exists() else Entry()
            try:
                yield entry
            finally:
                self.save(url, entry)

    def save(self, url: str, entry: Entry) -> None:
        write_whole(self._file(url), msgspec.json.encode(entry))
