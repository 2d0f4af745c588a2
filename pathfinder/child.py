"""The child's half of a probe.

This file also runs, by path, in interpreters that have nothing of ours installed. It uses only
the standard library of Python 3.8.
"""

from __future__ import annotations

import fcntl
import os
import pickle
import sys
from _thread import allocate_lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

HEADER = 4
_SIGKILL = 9  # importing `signal` would slow every probe


def frame(message: object) -> bytes:
    data = pickle.dumps(message, protocol=4)
    return len(data).to_bytes(HEADER, "little") + data


class Channel:
    """A probe's line to the process that started it."""

    def __init__(self, requests: int, replies: int) -> None:
        self._requests = os.fdopen(requests, "rb")
        self._replies = os.fdopen(replies, "wb")
        self._lock = allocate_lock()

    def post(self, kind: str, value: object) -> None:
        with self._lock:
            self._replies.write(frame((kind, value)))
            self._replies.flush()

    def send(self, value: object) -> None:
        self.post("value", value)

    def step(self, name: str) -> None:
        """Name what comes next, so that a hang or a crash can be placed."""
        self.post("step", name)

    def fail(self, error: BaseException) -> None:
        self.post("error", f"{type(error).__name__}: {error}")

    def receive(self) -> Any:
        size = int.from_bytes(self._requests.read(HEADER), "little")
        return pickle.loads(self._requests.read(size))


def _load(entry: str) -> Any:
    where, _, function = entry.rpartition(":")
    if not where.endswith(".py"):
        return getattr(__import__(where, fromlist=[function]), function)
    from importlib.util import module_from_spec, spec_from_file_location

    spec = spec_from_file_location("cudadoctor_probe", where)
    assert spec is not None and spec.loader is not None
    sys.modules[spec.name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, function)


def tie(lifeline: int, group: int) -> bool:
    """Have the kernel kill a probe's process group when the parent dies, even by SIGKILL.
    False if it has died already."""
    try:
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -group)
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, _SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
        os.read(lifeline, 1)  # nothing is ever written, so this returns only at the pipe's end
    except OSError:
        return True
    return False


def serve(requests: int, replies: int, lifeline: int, entry: str) -> NoReturn:
    """Run ``module:function`` or ``file.py:function`` with a channel, then exit at once."""
    try:
        if not tie(lifeline, os.getpgrp()):  # the parent may die before it gets to do this
            os._exit(0)
        os.set_inheritable(requests, False)
        os.set_inheritable(replies, False)
        channel = Channel(requests, replies)
        try:
            _load(entry)(channel)
        except BaseException as error:
            channel.fail(error)
        else:
            channel.post("done", None)
    finally:
        os._exit(0)
