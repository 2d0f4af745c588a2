"""Standard output, standard error and `-o`: everything that the command line writes."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, NoReturn

from cudadoctor.formats.lines import Line, as_text, plain
from cudadoctor.pathfinder.errors import InputError

if TYPE_CHECKING:
    from cudadoctor.report import Report

_BY_SUFFIX = {".json": "json", ".xml": "junit", ".md": "markdown"}
_ASCII = str.maketrans({"✓": "+", "✗": "x"})
_QUIET_SECONDS = 1.0


def write(data: str | bytes) -> None:
    """To standard output. A reader that has gone away does not change the exit code."""
    if sys.stdout is None:
        return
    try:
        sys.stdout.buffer.write(data if isinstance(data, bytes) else data.encode())
        sys.stdout.buffer.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"cannot write to standard output: {error.strerror}") from None


def note(text: str) -> None:
    from cudadoctor.formats.privacy import secret_filter

    with suppress(OSError):
        print(*map(plain, secret_filter()(text).splitlines()), sep="\n", file=sys.stderr)


def report_error(error: Exception) -> int:
    if isinstance(error, InputError):
        note(f"cudadoctor: {error}")
        return 2
    import traceback

    frame = traceback.extract_tb(error.__traceback__)[-1]
    note(
        f"cudadoctor: this is a bug in cudadoctor, not a verdict on your machine: {error!r} "
        f"at {os.path.basename(frame.filename)}:{frame.lineno}"
    )
    if os.environ.get("CUDADOCTOR_DEBUG"):
        traceback.print_exception(error)
    return 3


def _on_terminal() -> bool:
    return sys.stdout is not None and sys.stdout.isatty()


def show(render: Callable[[int | None], list[Line]]) -> None:
    import shutil

    lines = _scrubbed(render(shutil.get_terminal_size().columns if _on_terminal() else None))
    encoding = sys.stdout.encoding if sys.stdout else "utf-8"
    text = as_text(lines)
    if _on_terminal() or os.environ.get("FORCE_COLOR"):
        from rich.console import Console
        from rich.text import Text

        with (console := Console(soft_wrap=True)).capture() as captured:
            for line in lines:
                console.print(Text.assemble(*((plain(part), style) for part, style in line)))
        text = captured.get()
    if not encoding.lower().startswith("utf"):
        text = text.translate(_ASCII)
    write(text.encode(encoding, "backslashreplace"))


def _scrubbed(lines: list[Line]) -> list[Line]:
    from cudadoctor.formats.privacy import secret_filter

    scrub = secret_filter()
    return [[(scrub(text), style) for text, style in line] for line in lines]


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """A status line on a terminal's standard error, once a job has taken a second."""
    started, shown = time.monotonic(), ""

    def update(doing: str) -> None:
        nonlocal shown
        elapsed = time.monotonic() - started
        if elapsed >= _QUIET_SECONDS and (line := f"{elapsed:.0f} s  {plain(doing)}") != shown:
            shown = line
            room = os.get_terminal_size(2).columns or 80
            print(f"\r\x1b[K{line[: room - 1]}", end="", file=sys.stderr, flush=True)

    try:
        yield update if os.isatty(2) and os.environ.get("TERM") != "dumb" else lambda doing: None
    finally:
        if shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


class Output:
    """Where a command's result goes. Made first, so that a bad `-o` costs no work."""

    def __init__(
        self, form: str | None, path: str | None, inputs: Iterable[str | None] = ()
    ) -> None:
        self.path = None if path == "-" else path and os.path.expanduser(path)
        self.form = form or _BY_SUFFIX.get(os.path.splitext(path or "")[1].lower(), "text")
        if self.path is None:
            return
        if not self.path or os.path.isdir(self.path):
            raise InputError(f"cannot write {path!r}: it is not a file's name")
        real = os.path.realpath(self.path)
        if not os.path.exists(self.path) and not os.path.isdir(os.path.dirname(real)):
            raise InputError(f"cannot write {path}: its folder does not exist")
        if real.endswith(".whl") or any(real == os.path.realpath(name) for name in inputs if name):
            raise InputError(f"{path} is an input, and -o would overwrite it")

    def data(self, value: object, render: Callable[[int | None], list[Line]]) -> None:
        """For a command that reports, and gives no verdict."""
        self._emit(_json(_scrubbed_data(value)) if self.form == "json" else None, render)

    def verdict(self, report: Report[Any], verbose: bool = False) -> NoReturn:
        from cudadoctor.formats import text

        content = None
        if self.form == "json":
            content = _json(report.to_dict())
        elif self.form != "text":
            content = self._shared(report)
        self._emit(content, lambda width: text.render(report, width, verbose))
        raise SystemExit(0 if report.passed else 1)

    def _shared(self, report: Report[Any]) -> str:
        from cudadoctor.formats import ci, markdown, privacy

        report = privacy.for_sharing(report)
        if self.form == "github" and (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
            try:
                with open(summary, "a", encoding="utf-8") as file:
                    file.write(markdown.render(report))
            except OSError as error:
                note(f"cudadoctor: cannot add to the step summary: {error.strerror}")
        return {"junit": ci.junit, "github": ci.github, "markdown": markdown.render}[self.form](
            report
        )

    def _emit(self, content: str | None, render: Callable[[int | None], list[Line]]) -> None:
        if content is not None and self.path is None:
            write(content)
            return
        try:
            if self.path:
                _replace(self.path, content or as_text(_scrubbed(render(None))))
        finally:
            show(render)


def _scrubbed_data(value: object) -> object:
    from cudadoctor.formats.privacy import secret_filter
    from cudadoctor.serial import map_text, to_json

    return to_json(map_text(value, secret_filter()))


def _json(document: object) -> str:
    import json

    return json.dumps(document, indent=2) + "\n"


def _replace(path: str, content: str) -> None:
    """Readers see the old file or the whole new one. A pipe or device is written directly."""
    real = os.path.realpath(path)
    direct = path.startswith(("/dev/std", "/dev/fd/")) or (
        os.path.exists(path) and not os.path.isfile(path)
    )
    draft = os.path.join(os.path.dirname(real), f".cudadoctor-{os.urandom(6).hex()}")
    try:
        with open(path if direct else draft, "a" if direct else "x", encoding="utf-8") as file:
            if not direct and os.path.exists(real):
                os.chmod(draft, os.stat(real).st_mode & 0o777)
            file.write(content)
        if not direct:
            os.replace(draft, real)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            os.unlink(draft)
