"""`cudadoctor new`."""

import os
import shlex
from enum import StrEnum
from typing import Annotated

import typer

from cudadoctor import kernels
from cudadoctor.cli.options import examples
from cudadoctor.cli.output import show
from cudadoctor.pathfinder.errors import InputError

app = typer.Typer()


class Track(StrEnum):
    simt = "simt"
    tile = "tile"


@app.command(epilog=examples("cudadoctor new simt hello && python hello/main.py"))
def new(
    track: Annotated[Track, typer.Argument(metavar="simt|tile", case_sensitive=False)],
    folder: Annotated[str, typer.Argument(metavar="DIR")],
) -> None:
    """Write a small vector add that runs as it is.

    It is a first program, or a reproducer for a bug report. Nothing is overwritten.
    """
    kernel = "vector_add.cu" if track is Track.simt else "tile_add.py"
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
