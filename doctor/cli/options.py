"""Every option, once. Their values are parsed in `cudadoctor.values`."""

from argparse import ArgumentParser, BooleanOptionalAction
from collections.abc import Callable, Iterable
from typing import Any

_SHELLS = ("sh", "bash", "dash", "ksh", "zsh", "fish", "csh", "tcsh")


def _value(metavar: str, text: str, **more: Any) -> dict[str, Any]:
    return {"metavar": metavar, "help": text, **more}


def _values(metavar: str, text: str) -> dict[str, Any]:
    return _value(metavar, f"{text}; may be repeated", action="append", default=[])


def _switch(text: str) -> dict[str, Any]:
    return {"action": "store_true", "help": text}


def _format(*choices: str) -> dict[str, Any]:
    return _value("FORMAT", ", ".join(choices), choices=choices, type=str.lower, dest="form")


_OPTIONS = {
    "--profile": _values("NAME", "what to prove"),
    "--list-profiles": _switch("list the profiles"),
    "--python": _value("PATH", "an interpreter, venv or conda folder to examine"),
    "--device": _values("N", "a CUDA device"),
    "--arch": _values("sm_90", "a GPU architecture, in place of this machine's"),
    "--driver-cuda": _value("12.4", "a driver's CUDA version, in place of this one's"),
    "--machine": _value("REPORT.json", "judge the machine of a saved report"),
    "--timeout": _value("SECONDS", "each probe's deadline (60; 180 for a framework)"),
    "--min-compute": _value("8.0", "the lowest compute capability allowed"),
    "--cuda": _value("SPEC", "the driver's CUDA version: 12.4 (at least), '<14'"),
    "--toolkit": _value("SPEC", "the compilers' version"),
    "--driver": _value("SPEC", "the driver's version"),
    "--min-gpus": _value("N", "the fewest GPUs allowed"),
    "--min-memory": _value("40GiB", "the least memory that a GPU may have"),
    "--config": _value("FILE", "a policy, in place of pyproject.toml's"),
    "--strict": {"action": BooleanOptionalAction, "help": "fail on warnings too"},
    "--pid": _value("PID", "show what this process has loaded", type=int),
    "--ray": _value("ADDRESS", "check each GPU node of a Ray cluster"),
    "--shell": _value("NAME", "sh, fish or csh (the calling shell)", choices=_SHELLS),
    "-r --requirement": _values("FILE", "a requirements file"),
    "--no-deps": _switch("download only what is named"),
    "-v --verbose": _switch("show every check, with its evidence"),
    "-o --output": _value("FILE", "write the format here, and text to the terminal"),
}
_BY_NAME = {flags.split()[-1]: (flags.split(), settings) for flags, settings in _OPTIONS.items()}


def _profiles() -> Iterable[str]:
    from cudadoctor.profiles import all_profiles

    return all_profiles()


def complete(action: Any, words: Callable[[], Iterable[str]]) -> None:
    action.completer = lambda **_: list(words())


def add(parser: ArgumentParser, names: str) -> None:
    for name in names.split():
        flags, settings = _BY_NAME[name]
        action = parser.add_argument(*flags, **settings)
        if name == "--profile":
            complete(action, _profiles)


def add_report(parser: ArgumentParser) -> None:
    parser.add_argument("--format", **_format("text", "json"))
    add(parser, "--output")


def add_verdict(parser: ArgumentParser) -> None:
    parser.add_argument("--format", **_format("text", "json", "markdown", "junit", "github"))
    add(parser, "--output --verbose")
