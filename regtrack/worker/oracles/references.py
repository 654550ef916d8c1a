"""Where eager runs of a call are made: in a fork if that is safe, and else beside the script.

A fork is a copy of the process as it was just before the call. Nothing that runs there can leave a
trace, and it can be asked for more runs at any later time. It is not safe once CUDA, a process
group or autograd's threads are in use. Then the runs are made beforehand, on twins, and their
effects are undone.
"""

from __future__ import annotations

import contextlib
import glob
import io
import os
import random
import signal
import sys
import warnings
import weakref
from multiprocessing import Pipe
from typing import Any, Callable, Protocol, TypeVar

from ..report import Report
from .isolation import Conditions
from .reach import CannotJudge
from .runs import EagerRun, Gradients, Result, Subject

T = TypeVar("T")
_MAX_FORKS = 32  # each holds on to the memory that the script has changed since
_SMALL = 2**24  # values in reach, up to which extra runs on twins cost little


class Reference(Protocol):
    """Eager runs of one call. Under conditions that it cannot provide, it gives None."""

    def result(self, conditions: Conditions) -> Result | None: ...

    def gradients(self, conditions: Conditions, entered: dict[str, Any]) -> Gradients | None: ...


def _autograd_has_threads() -> bool:
    """A CUDA wheel starts them at the first backward pass, and then refuses autograd in a fork."""
    for task in glob.glob("/proc/self/task/*/comm"):
        with contextlib.suppress(OSError), open(task) as file:
            if file.read().startswith("pt_autograd"):
                return True
    return False


def can_fork(torch: Any, device: str) -> bool:
    distributed: Any = sys.modules.get("torch.distributed")
    grouped = distributed and distributed.is_available() and distributed.is_initialized()
    connected = grouped and distributed.get_backend() != "fake"
    return (
        sys.platform == "linux"
        and device != "cuda"
        and not connected
        and not torch.cuda.is_initialized()
        and not _autograd_has_threads()
    )


def _fork() -> int:
    state = random.getstate()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python warns of any other thread
        pid = os.fork()
    random.setstate(state)  # Python reseeds a child
    return pid


def _end(line: Any, pid: int, owner: int) -> None:
    if os.getpid() == owner:
        line.close()
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def _die() -> None:
    """With no exit handler, and past the worker's own `os._exit`."""
    os.kill(os.getpid(), signal.SIGKILL)


class Forked:
    """A fork that waits. It answers each question in a fork of its own, and so stays as it was."""

    _living: list[weakref.finalize[Any, Any]] = []  # noqa: RUF012

    def __init__(self, subject: Subject, report: Report, seconds: float) -> None:
        self._torch = subject.torch
        self._seconds = seconds
        self._line, theirs = Pipe()
        pid = _fork()
        if pid == 0:
            try:
                report.muted = True
                self._line.close()
                self._serve(theirs, subject)
            finally:
                _die()
        theirs.close()
        with contextlib.suppress(OSError):
            os.setpgid(pid, pid)
        self._living[:] = [each for each in self._living if each.alive]
        self._living.append(weakref.finalize(self, _end, self._line, pid, os.getpid()))
        for oldest in self._living[:-_MAX_FORKS]:
            oldest()

    def _send(self, line: Any, value: Any) -> None:
        buffer = io.BytesIO()
        self._torch.serialization.save(value, buffer)
        line.send_bytes(buffer.getbuffer())

    def _load(self, data: bytes) -> Any:
        return self._torch.serialization.load(io.BytesIO(data), weights_only=False)

    def _answer(self, line: Any, subject: Subject, question: bytes) -> None:
        # No thread came along. This also makes torch's pool anew, as each fork must: left to
        # autograd's threads, they race to do it, and may abort.
        self._torch.set_num_threads(1)
        try:
            function, arguments = self._load(question)
            self._send(line, (function(subject, *arguments), ""))
        except CannotJudge as reason:
            self._send(line, (None, str(reason)))
        except BaseException as error:
            self._send(line, (None, f"{type(error).__name__}: {error}"[:300]))

    def _serve(self, line: Any, subject: Subject) -> None:
        os.setpgid(0, 0)
        for descriptor in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        while True:
            question = line.recv_bytes()
            pid = _fork()
            if pid == 0:
                self._answer(line, subject, question)
                _die()
            status = os.waitpid(pid, 0)[1]
            if not (os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGKILL):
                self._send(line, (None, "the call ends the process in eager"))

    def ask(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call `function` with the subject and these arguments, as things were before the call."""
        if self._line.closed:
            raise CannotJudge(f"over {_MAX_FORKS} calls were made before their backward pass")
        self._send(self._line, (function, arguments))
        if not self._line.poll(self._seconds):
            self._line.close()
            raise CannotJudge(f"the call takes over {self._seconds:.0f} s in eager")
        answer: T
        answer, refusal = self._load(self._line.recv_bytes())
        if refusal:
            raise CannotJudge(refusal)
        return answer

    def result(self, conditions: Conditions) -> Result | None:
        return self.ask(_result, conditions)

    def gradients(self, conditions: Conditions, entered: dict[str, Any]) -> Gradients | None:
        return self.ask(_gradients, conditions, entered)


def _result(subject: Subject, conditions: Conditions) -> Result:
    return EagerRun(subject, conditions, disposable=True).result


def _gradients(
    subject: Subject, conditions: Conditions, entered: dict[str, Any]
) -> Gradients | None:
    run = EagerRun(subject, conditions, disposable=True)
    return None if run.result.error else run.gradients(entered)


def _lacks_room(torch: Any, values: int) -> bool:
    """For weights, activations and gradients in float64, on the GPU."""
    return bool(torch.cuda.is_initialized() and torch.cuda.mem_get_info()[0] < 48 * values)


class OnTwins:
    """All the runs that may be wanted, made at once in the script's own process."""

    def __init__(self, subject: Subject, *, uses_empty: bool) -> None:
        plain = EagerRun(subject, Conditions(), disposable=False)
        self._runs = {Conditions(): plain}
        if plain.result.error:
            return
        data = (getattr(each, "data", None) for each in subject.before.values())
        values = sum(each.numel() for each in data if each is not None)
        wanted = [Conditions(wide=True)]
        if values <= _SMALL:
            wanted.append(Conditions(wide=True, nudge=1))
        if uses_empty:
            wanted.append(Conditions(filled=True))
        if plain.result.drawn:
            wanted.append(Conditions(reseed=1))
        on_cpu = _lacks_room(subject.torch, values)
        for conditions in wanted:
            with contextlib.suppress(Exception):  # such as running out of memory
                run = EagerRun(
                    subject, conditions, disposable=False, on_cpu=on_cpu and conditions.wide
                )
                if not run.result.error:
                    self._runs[conditions] = run

    def result(self, conditions: Conditions) -> Result | None:
        return self._runs[conditions].result if conditions in self._runs else None

    def gradients(self, conditions: Conditions, entered: dict[str, Any]) -> Gradients | None:
        return self._runs[conditions].gradients(entered) if conditions in self._runs else None
