"""Runs probes in child processes, side by side, each with a deadline."""

from __future__ import annotations

import _thread
import contextlib
import fcntl
import gc
import os
import pickle
import select
import signal
import sys
import time
from collections import deque

from cudadoctor.pathfinder import child
from cudadoctor.pathfinder.errors import InputError
from cudadoctor.pathfinder.interpreter import path_entries

TYPE_CHECKING = False  # the first probes start before typing and dataclasses are imported
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping
    from typing import Any, Literal, Self

    from cudadoctor.pathfinder.facts import Fault

DEFAULT_TIMEOUT = 60.0
_OUTPUT_KEPT = 4000
_REAP_SECONDS = 3.0  # a process stuck inside the kernel module cannot be killed
_NO_CACHES = {"CUDA_CACHE_DISABLE": "1", "CUDA_TILE_CACHE_DIR": "0"}

# Drops the working folder from the path before any import, then runs child.py.
_BOOTSTRAP = """\
import sys
source, requests, replies, lifeline, entry, *path = sys.argv[1:]
sys.path[:] = [folder for folder in path or sys.path if folder]
import gc; gc.disable()
with open(source) as file: exec(compile(file.read(), source, "exec"))
serve(int(requests), int(replies), int(lifeline), entry)
"""


class Probe:
    """A running child. Iterate over it for what it sends; `fault` says why it stopped early."""

    def __init__(self, session: Session, name: str, pid: int, fds: tuple[int, ...]) -> None:
        self.name = name
        self.fault: Fault | None = None
        self.timeout: float | None = None
        self.instructed = False
        self._session = session
        self._pid = pid
        self._requests, self._replies, self._output, self._lifeline = fds
        self._received = {self._replies: bytearray(), self._output: bytearray()}
        self._open = {self._replies, self._output}
        self._unsent = bytearray()
        self._values: deque[Any] = deque()
        self._step = "start-up"
        self._clock = time.monotonic()
        self._finished = False
        self._status: int | None = None

    def send(self, value: object) -> None:
        """Hand the probe its next job. Its deadline starts again, as it may have been waiting."""
        self._clock, self.instructed = time.monotonic(), True
        self._unsent += child.frame(value)
        self._write()

    def receive(self) -> Any:
        """The next value, or None once the probe has ended."""
        timeout = self.timeout or self._session.timeout
        while not self._values and not self._finished:
            remaining = self._clock + timeout - time.monotonic()
            self._session.pump(min(max(remaining, 0), 0.1))
            if self._values or self._finished:
                break
            self._session.on_wait(f"{self.name}: {self._step}")
            if self._replies not in self._open or self._exited():
                self._crashed()
            elif remaining <= 0:
                self._fail("timeout", f"no answer within {timeout:g} s")
        return self._values.popleft() if self._values else None

    def __iter__(self) -> Iterator[Any]:
        while (value := self.receive()) is not None:
            yield value

    def stop(self) -> None:
        """Kill the probe and whatever it started."""
        self._finished = True
        if self._lifeline >= 0:
            for kill in (os.killpg, os.kill) if self._status is None else (os.killpg,):
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    kill(self._pid, signal.SIGKILL)
            os.close(self._lifeline)
            self._lifeline = -1

    def _write(self) -> None:
        try:
            del self._unsent[: os.write(self._requests, self._unsent)]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self._unsent.clear()

    def _read(self, fd: int) -> None:
        buffer = self._received[fd]
        if not (data := os.read(fd, 1 << 20)):
            self._open.discard(fd)
        buffer += data
        if fd == self._output:
            del buffer[:-_OUTPUT_KEPT]
            return
        while len(buffer) >= (
            end := child.HEADER + int.from_bytes(buffer[: child.HEADER], "little")
        ):
            kind, value = pickle.loads(buffer[child.HEADER : end])
            del buffer[:end]
            if kind == "value":
                self._values.append(value)
            elif kind == "step":
                self._step = value
            elif kind == "error":
                self._fail("error", value)
            else:
                self._finished = True

    def _exited(self) -> bool:
        if self._status is None:
            try:
                pid, status = os.waitpid(self._pid, os.WNOHANG)
            except ChildProcessError:  # the calling program ignores SIGCHLD
                pid, status = self._pid, 0
            if pid:
                self._status = os.waitstatus_to_exitcode(status)
        return self._status is not None

    def _reap(self, deadline: float) -> None:
        while not self._exited() and time.monotonic() < deadline:
            time.sleep(0.001)

    def _crashed(self) -> None:
        self._reap(time.monotonic() + _REAP_SECONDS)
        self._session.pump(0)
        if not self._finished:
            self._fail("crash", describe_exit(self._status or 0))

    def _fail(self, kind: Literal["timeout", "crash", "error"], detail: str) -> None:
        from cudadoctor.pathfinder.facts import Fault

        step, output = self._step, self.output
        self.fault = Fault(probe=self.name, kind=kind, step=step, detail=detail, output=output)
        self.stop()

    @property
    def output(self) -> str:
        """The end of what it has printed."""
        return self._received[self._output].decode(errors="replace").strip()


def describe_exit(status: int) -> str:
    if status < 0:
        return f"killed by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"


class Session:
    """Owns a set of probes and their scratch folder. Closing it leaves neither behind.

    With `fork`, which only a process that has not touched CUDA may ask for, a probe skips
    Python's start-up wherever a fresh process would be no different.
    """

    def __init__(self, timeout: float = DEFAULT_TIMEOUT, *, fork: bool = False) -> None:
        self.timeout = timeout
        self.on_wait: Callable[[str], None] = lambda doing: None
        self._fork = fork
        self._probes: list[Probe] = []
        self._early: dict[str, Probe] = {}
        self._scratch: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def scratch(self) -> str:
        if self._scratch is None:
            import tempfile

            try:
                self._scratch = os.path.abspath(tempfile.mkdtemp(prefix="cudadoctor-"))
            except OSError as error:
                raise InputError(f"cannot make a temporary folder; set TMPDIR ({error})") from None
        return self._scratch

    def start_early(self, name: str, entry: str, *, own_target: bool = False) -> None:
        """Start a probe that a later `start` will probably ask for. With `own_target` it is sent
        None, which stands for our own environment, and need not wait to be told the target."""
        self._early[entry] = probe = self.start(name, entry)
        if own_target:
            probe.send(None)

    def drop_early(self) -> None:
        while self._early:
            self._early.popitem()[1].stop()

    def start(
        self,
        name: str,
        entry: str,
        environ: Mapping[str, str] | None = None,
        python: str | None = None,
    ) -> Probe:
        """Start `entry` (see child.serve) in `python`, or in our own interpreter."""
        if sys.platform != "linux":
            raise InputError("probing a machine needs Linux or WSL2")
        variables = dict(os.environ if environ is None else environ)
        changed = {name for name, _ in variables.items() ^ os.environ.items()}
        if python is None and not changed and entry in self._early:
            return self._early.pop(entry)
        variables |= _NO_CACHES | dict.fromkeys(("TMPDIR", "CUDA_TILE_TEMP_DIR"), self.scratch)
        # The loader and Python read their variables only as a process starts.
        fresh = python or any(name.startswith(("LD_", "PYTHON")) for name in changed)
        requests, replies, output, lifeline = (_pipe() for _ in range(4))
        ours = (requests[1], replies[0], output[0], lifeline[1])
        theirs = (requests[0], replies[1], output[1], lifeline[0])
        try:
            if self._fork and not fresh and not _thread._count():
                pid = self._start_forked(entry, variables, ours, theirs)
            else:
                pid = _spawn(entry, python, variables, theirs)
            self._probes.append(probe := Probe(self, name, pid, ours))
            child.tie(lifeline[0], pid)  # for an interpreter that never reaches `serve`
        except OSError as error:
            raise InputError(f"cannot start {python or sys.executable}: {error.strerror}") from None
        finally:
            for fd in theirs:
                os.close(fd)
        os.set_blocking(requests[1], False)
        return probe

    def _start_forked(
        self, entry: str, variables: dict[str, str], ours: tuple[int, ...], theirs: tuple[int, ...]
    ) -> int:
        if pid := os.fork():
            with contextlib.suppress(OSError):
                os.setpgid(pid, pid)
            return pid
        try:
            os.setpgid(0, 0)
            gc.disable()
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, signal.SIG_DFL)
            for fd in (*ours, *(probe._lifeline for probe in self._probes)):
                if fd >= 0:
                    os.close(fd)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.set_inheritable(0, True)
            os.dup2(theirs[2], 1)
            os.dup2(theirs[2], 2)
            os.environ.clear()
            os.environ.update(variables)
            sys.modules["tempfile"].tempdir = self.scratch  # type: ignore[attr-defined]
            child.serve(theirs[0], theirs[1], theirs[3], entry)
        finally:
            os._exit(1)

    def pump(self, timeout: float) -> None:
        """Move whatever is ready to and from every probe, so that none blocks on a full pipe."""
        poll, owners = select.poll(), {}
        for probe in self._probes:
            for fd in probe._open:
                poll.register(fd, select.POLLIN)
                owners[fd] = probe
            if probe._unsent:
                poll.register(probe._requests, select.POLLOUT)
                owners[probe._requests] = probe
        for fd, _ in poll.poll(timeout * 1000):
            if fd == owners[fd]._requests:
                owners[fd]._write()
            else:
                owners[fd]._read(fd)

    def close(self) -> None:
        for probe in self._probes:
            probe.stop()
        deadline = time.monotonic() + _REAP_SECONDS
        while self._probes:
            probe = self._probes.pop()
            probe._reap(deadline)
            for fd in (probe._requests, probe._replies, probe._output):
                os.close(fd)
        if self._scratch:
            import shutil

            shutil.rmtree(self._scratch, ignore_errors=True)
            self._scratch = None


def _pipe() -> tuple[int, ...]:
    """Never on 0 to 2, which are free in a process whose standard streams were closed."""
    ends = os.pipe()
    try:
        return tuple(fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 3) for end in ends)
    finally:
        for end in ends:
            os.close(end)


def _spawn(entry: str, python: str | None, environ: dict[str, str], fds: tuple[int, ...]) -> int:
    # Numbers above every source, so that no copy overwrites a descriptor still to be copied.
    requests, replies, lifeline = (max(fds) + n for n in (1, 2, 3))
    arguments = ["-c", _BOOTSTRAP, child.__file__, *map(str, (requests, replies, lifeline)), entry]
    if python is None:
        gone = path_entries(os.environ) - path_entries(environ)
        here = os.path.realpath("/proc/self/cwd")  # a caller's script or test runner may add it
        path = (
            f for f in sys.path if f and f not in gone and (f != here or f.endswith("-packages"))
        )
        command = [sys.executable, *arguments, *path]
    else:
        command = [python, "-B", *arguments]
    copies = ((fds[2], 1), (fds[2], 2), (fds[0], requests), (fds[1], replies), (fds[3], lifeline))
    return os.posix_spawn(
        command[0],
        command,
        environ,
        file_actions=[
            *((os.POSIX_SPAWN_DUP2, source, number) for source, number in copies),
            (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
        ],
        setpgroup=0,
    )
