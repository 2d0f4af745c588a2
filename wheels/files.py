"""Reads whatever file the user names."""

import os
from collections.abc import Callable

from cudadoctor.pathfinder.elf import FormatError, mapped
from cudadoctor.pathfinder.errors import InputError
from cudadoctor.wheels.binary import read_binary
from cudadoctor.wheels.facts import Artifact


def read_file(path: str, progress: Callable[[str], None] = lambda doing: None) -> Artifact:
    try:
        with mapped(path) as data:
            if not len(data):
                raise FormatError("the file is empty")
            binary = None if data[:2] == b"PK" else read_binary(os.path.basename(path), data)
            if binary is None and data[:2] != b"PK":
                page = ": it looks like a web page" if data[:200].lstrip().startswith(b"<") else ""
                raise FormatError(f"not a wheel, a library, a program, a cubin or PTX{page}")
        if binary is None:
            from cudadoctor.wheels.reading import read_wheel

            return read_wheel(path, progress)
    except FormatError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    cuda = str(binary.cuda) if binary.cuda else None
    return Artifact(path=path, binaries=(binary,), cuda=cuda, cuda_clue=cuda and "its contents")
