"""`cudadoctor new`."""

from __future__ import annotations

import os
import shlex
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from cudadoctor import kernels
from cudadoctor.cli.output import show
from cudadoctor.pathfinder.errors import InputError

if TYPE_CHECKING:
    from cudadoctor.pathfinder.runner import Session


def new_options(parser: ArgumentParser) -> None:
    parser.add_argument("track", metavar="simt|tile", choices=("simt", "tile"), type=str.lower)
    parser.add_argument("folder", metavar="DIR")


def new(args: Namespace, session: Session) -> None:
    """Write a small vector add that runs as it is.

    It is a first program, or a reproducer for a bug report. Nothing is overwritten.

    examples:
      cudadoctor new simt hello && python hello/main.py
    """
    track, folder = args.track, args.folder
    kernel = "vector_add.cu" if track == "simt" else "tile_add.py"
    sources = {
        "main.py": f"example_{track}.py",
        kernel: kernel,
        "device_array.py": "device_array.py",
    }
    paths = {os.path.join(folder, name): source for name, source in sources.items()}
    if taken := [path for path in paths if os.path.lexists(path)]:
        raise InputError(f"{taken[0]} exists already; nothing was written")
    try:
        os.makedirs(folder, exist_ok=True)
        for path, source in paths.items():
            with (
                open(os.path.join(kernels.__path__[0], source), "rb") as old,
                open(path, "xb") as file,
            ):
                file.write(old.read())
    except OSError as error:
        raise InputError(f"cannot write into {folder!r}: {error.strerror}") from None
    run = f"python {shlex.quote(os.path.join(folder, 'main.py'))}"
    show(
        lambda width: [[(f"Wrote {', '.join(sources)}. Run it with:", "")], [(f"  {run}", "bold")]]
    )
