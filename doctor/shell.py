"""Changes of variables, as lines that a shell takes literally."""

import os
import re
import shlex

from cudadoctor.pathfinder.variables import Changes


def _fish(value: str) -> str:
    return "'" + re.sub(r"(['\\])", r"\\\1", value) + "'"


def _csh(value: str) -> str:
    return re.sub(r"([!\n])", r"\\\1", shlex.quote(value))


def shell_lines(changes: Changes, shell: str) -> tuple[str, ...]:
    """`shell` is a name or a path. Any that is not fish or csh gets POSIX syntax."""
    name = os.path.basename(shell)
    if name == "fish":
        assign, unset, quote = "set -gx {} {};", "set -e {};", _fish
    elif name in ("csh", "tcsh"):
        assign, unset, quote = "setenv {} {};", "unsetenv {};", _csh
    else:
        assign, unset, quote = "export {}={}", "unset {}", lambda value: shlex.quote(value)
    return tuple(
        unset.format(key) if value is None else assign.format(key, quote(value))
        for key, value in changes.items()
    )
