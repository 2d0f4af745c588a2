"""`cudadoctor explain`."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from cudadoctor.cli import options
from cudadoctor.cli.output import Output
from cudadoctor.formats.lines import Line, paragraph

if TYPE_CHECKING:
    from cudadoctor.pathfinder.runner import Session


def _codes() -> list[str]:
    from cudadoctor.registry import explanations

    return list(explanations())


def explain_options(parser: ArgumentParser) -> None:
    words = parser.add_argument(
        "words", nargs="*", metavar="CODE|ERROR-TEXT|-", help="- reads standard input"
    )
    options.complete(words, _codes)
    options.add_report(parser)


def explain(args: Namespace, session: Session) -> None:
    """Say what a finding code or a CUDA error means.

    It exits 1 if the text holds no error that cudadoctor knows.

    examples:
      cudadoctor explain driver.stub-library
      cudadoctor explain 803
      python train.py 2>&1 | cudadoctor explain -
    """
    from cudadoctor.explain import LIMIT, explain

    destination, text = Output(args.form, args.output), " ".join(args.words)
    if sys.stdin and (text == "-" or not (args.words or os.isatty(0))):
        # Dropping NULs lets through the ASCII of a log that PowerShell saved as UTF-16.
        text = sys.stdin.buffer.read(LIMIT + 1).decode(errors="replace")
        text = text if len(text) > LIMIT else text.replace("\0", "").replace("\ufffd", "")
    answers = explain(text)

    def render(width: int | None) -> list[Line]:
        lines: list[Line] = []
        for answer in answers:
            lines += [[], [(answer.title, "bold")]]
            causes = answer.codes and f"It can turn out to be: {', '.join(answer.codes)}"
            for part in filter(None, (answer.meaning, answer.advice, causes)):
                lines += paragraph(str(part), width, 2)
            lines += [[("  Next: ", "cyan"), (answer.run, "bold")]] if answer.run else []
        unknown = (
            "cudadoctor knows no error in this text. `cudadoctor check` tests the stack itself."
        )
        return lines[1:] or paragraph(unknown, width)

    destination.data({"answers": answers}, render)
    raise SystemExit(0 if answers else 1)
