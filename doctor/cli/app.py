"""Finds the command that was asked for. Only its own module is imported."""

from __future__ import annotations

import os
import textwrap
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from importlib import import_module
from typing import TYPE_CHECKING, Any, NoReturn

from cudadoctor import __version__
from cudadoctor.pathfinder.errors import InputError

if TYPE_CHECKING:
    from cudadoctor.pathfinder.runner import Session

# Each is a function of that module, with its help as its docstring, beside NAME_options.
_COMMANDS = {
    "check": "check",
    "fix": "check",
    "which": "which",
    "explain": "explain",
    "wheel show": "wheel",
    "wheel check": "wheel",
    "wheel lint": "wheel",
    "wheel pick": "wheel",
    "diff": "fleet",
    "fleet": "fleet",
    "new": "new",
}
_HELP = """Proves that a CUDA stack works, or names the cause and the fix.

exit codes: 0 passed, 1 not passed, 2 bad usage or input, 3 a bug in cudadoctor

examples:
  cudadoctor check                        does CUDA work here?
  eval "$(cudadoctor fix)"                apply the fixes that were tried
  cudadoctor wheel check torch            will this wheel run on this GPU?
  eval "$(cudadoctor --completion bash)"  complete commands with Tab
"""


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}\nSee `{self.prog} --help`.")


def _settings(text: str | None) -> dict[str, Any]:
    first, _, rest = (text or "").partition("\n")
    description, _, examples = f"{first}\n{textwrap.dedent(rest)}".partition("\nexamples:")
    return {
        "description": description,
        "epilog": examples and f"examples:{examples}",
        "formatter_class": RawDescriptionHelpFormatter,
        "allow_abbrev": False,
    }


def _load(name: str) -> tuple[Any, Any]:
    module, function = import_module(f"cudadoctor.cli.{_COMMANDS[name]}"), name.split()[-1]
    return getattr(module, function), getattr(module, f"{function}_options")


def _whole_parser() -> ArgumentParser:
    root = _Parser(prog="cudadoctor", **_settings(_HELP))
    root.add_argument("--version", action="version", version=f"cudadoctor {__version__}")
    shells = ("bash", "zsh", "fish", "tcsh")
    root.add_argument(
        "--completion", metavar="SHELL", choices=shells, help=f"set-up for {', '.join(shells)}"
    )
    groups = {"": root.add_subparsers(title="commands", metavar="COMMAND")}
    for name in _COMMANDS:
        group, _, leaf = name.rpartition(" ")
        if group not in groups:
            parser = groups[""].add_parser(group, help="Look into GPU wheels before installing.")
            groups[group] = parser.add_subparsers(
                title="commands", metavar="COMMAND", required=True
            )
        command, add_options = _load(name)
        summary = (command.__doc__ or "").partition("\n")[0]
        add_options(groups[group].add_parser(leaf, help=summary, **_settings(command.__doc__)))
    return root


def run(arguments: list[str], session: Session) -> None:
    for name in _COMMANDS:
        if arguments[: len(words := name.split())] == words:
            command, add_options = _load(name)
            add_options(parser := _Parser(prog=f"cudadoctor {name}", **_settings(command.__doc__)))
            rest = arguments[len(words) :]
            command(
                parser.parse_args(rest) if "--" in rest else parser.parse_intermixed_args(rest),
                session,
            )
            return
    root = _whole_parser()
    if "_ARGCOMPLETE" in os.environ:
        import_module("argcomplete").autocomplete(root)
    if shell := root.parse_args(arguments).completion:
        print(import_module("argcomplete").shellcode(["cudadoctor"], shell=shell))
    else:
        root.print_help()
        raise SystemExit(2)
