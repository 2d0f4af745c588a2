"""Options that several commands share. Their values are parsed in `cudadoctor.values`."""

from enum import StrEnum
from typing import Annotated, Any

from typer import Option


class DataFormat(StrEnum):
    text = "text"
    json = "json"


class VerdictFormat(StrEnum):
    text = "text"
    json = "json"
    markdown = "markdown"
    junit = "junit"
    github = "github"


def option(name: str, metavar: str, help: str, **more: Any) -> Any:
    return Option(name, metavar=metavar, help=help, show_default=False, **more)


def examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  {line}" for line in lines)


def _profile_names(incomplete: str) -> list[str]:
    from cudadoctor.profiles import all_profiles

    return [name for name in all_profiles() if name.startswith(incomplete)]


def _format(names: str) -> Any:
    return option("--format", "FORMAT", f"{names}.", case_sensitive=False)


Data = Annotated[DataFormat | None, _format("text or json")]
Verdict = Annotated[VerdictFormat | None, _format("text, json, markdown, junit or github")]
OutputFile = Annotated[
    str | None,
    Option(
        "-o", "--output", metavar="FILE", help="Write the format here, and text to the terminal."
    ),
]
Verbose = Annotated[bool, Option("-v", "--verbose", help="Show every check, with its evidence.")]
Strict = Annotated[
    bool | None, Option("--strict/--no-strict", help="Fail on warnings too.", show_default=False)
]
Profiles = Annotated[
    list[str] | None,
    option("--profile", "NAME", "What to prove; may be repeated.", autocompletion=_profile_names),
]
Python = Annotated[
    str | None, option("--python", "PATH", "An interpreter, venv or conda folder to examine.")
]
Timeout = Annotated[str | None, option("--timeout", "SECONDS", "Each probe's deadline (60).")]
Config = Annotated[
    str | None, option("--config", "FILE", "A policy, in place of pyproject.toml's.")
]
Archs = Annotated[
    list[str] | None,
    option("--arch", "sm_90", "A GPU that is not this machine's; may be repeated."),
]
DriverCuda = Annotated[
    str | None,
    option("--driver-cuda", "12.4", "The CUDA version of a driver that is not this one."),
]
Machine = Annotated[
    str | None, option("--machine", "REPORT.json", "Judge the machine of a saved report.")
]
