"""Lanes: pieces of work that run at the same time, each on a thread, and end together."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TypeVar

T = TypeVar("T")
# One event for each call of `together` that the running code is inside.
_cancels: ContextVar[tuple[threading.Event, ...]] = ContextVar("cancels", default=())
_name = ContextVar("name", default="")


def together(*works: Callable[[], T]) -> list[T]:
    """The results of all, in order.

    The first runs on the calling thread, which is the one that Ctrl-C reaches. When the call ends
    by an exception, the other lanes are cancelled and waited for.
    """
    first, *others = works
    cancel = threading.Event()

    def beside(work: Callable[[], T]) -> T:
        _cancels.set((*_cancels.get(), cancel))
        return work()

    with ThreadPoolExecutor(len(works)) as threads:
        try:
            futures = [threads.submit(copy_context().run, beside, work) for work in others]
            return [first(), *(future.result() for future in futures)]
        finally:
            cancel.set()


def end_if_cancelled() -> None:
    """For code that waits for trials to call now and then."""
    if any(cancel.is_set() for cancel in _cancels.get()):
        raise CancelledError


@contextmanager
def named(name: str) -> Iterator[None]:
    """Progress that is shown meanwhile says which lane it is from."""
    token = _name.set(name)
    try:
        yield
    finally:
        _name.reset(token)


def labelled(message: str) -> str:
    return f"{_name.get()}: {message}" if _name.get() else message
