"""Reads a wheel, or a loose binary, into an Artifact."""

import os
import re
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from email.parser import HeaderParser

from cudadoctor.pathfinder.errors import InputError
from cudadoctor.wheels.binary import read_binary
from cudadoctor.wheels.builds import built_for, is_cpu_only
from cudadoctor.wheels.facts import Artifact, Binary
from cudadoctor.wheels.member import Member

MEMBER_LIMIT = 4 << 30
WHEEL_LIMIT = 16 << 30
_RATIO_LIMIT, _RATIO_FROM = 100, 256 << 20
_TEXT_LIMIT = 16 << 20
_MOST_THREADS = 6
_SOURCES = frozenset(
    [
        ".py",
        ".pyi",
        ".pyc",
        ".h",
        ".hpp",
        ".hxx",
        ".cuh",
        ".cu",
        ".c",
        ".cc",
        ".cpp",
        ".inc",
        ".inl",
        ".txt",
        ".json",
        ".md",
        ".cmake",
        ".yaml",
        ".js",
    ]
)


@contextmanager
def _blaming(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def read_wheel(path: str, progress: Callable[[str], None] = lambda doing: None) -> Artifact:
    with _blaming(path), open(path, "rb") as file:
        try:
            members = [
                info for info in zipfile.ZipFile(file).infolist() if not info.filename.endswith("/")
            ]
        except (zipfile.BadZipFile, ValueError, NotImplementedError, OSError) as error:
            raise InputError(f"not a whole zip file; was the download cut off? ({error})") from None
        _refuse_bombs(members)
        fd, by_name = file.fileno(), {info.filename: info for info in members}

        def text(pattern: str) -> str:
            info = next((i for name, i in by_name.items() if re.fullmatch(pattern, name)), None)
            return _text(fd, info) if info else ""

        metadata = HeaderParser().parsestr(text(r"[^/]+\.dist-info/METADATA"))
        if not (metadata["Name"] and metadata["Version"]):
            raise InputError("not a wheel: it has no .dist-info/METADATA with a name and a version")
        name, version = (
            re.sub(r"[-_.]+", "-", metadata["Name"].strip()).lower(),
            metadata["Version"].strip(),
        )
        requires = tuple(metadata.get_all("Requires-Dist") or ())
        version_py = text(r"torch/version\.py") if name == "torch" else ""
        tags = _tags(path) or tuple(
            HeaderParser().parsestr(text(r"[^/]+\.dist-info/WHEEL")).get_all("Tag") or ()
        )
        binaries = _binaries(fd, members, progress)
    cuda, clue = built_for(name, version, requires, binaries, version_py)
    return Artifact(
        path=path,
        name=name,
        version=version,
        tags=tags,
        requires_python=metadata["Requires-Python"],
        requires=requires,
        cuda=cuda,
        cuda_clue=clue,
        cpu_only=is_cpu_only(name, version, binaries, version_py),
        binaries=binaries,
        files={
            _installed_as(i.filename): (i.file_size, i.CRC)
            for i in members
            if ".dist-info/" not in i.filename
        },
    )


def _tags(path: str) -> tuple[str, ...]:
    """Installers go by the file's name. One that was renamed falls back on the WHEEL file."""
    match = re.fullmatch(
        r"[^-]+-[^-]+(?:-\d[^-]*)?-([\w.]+-[\w.]+-[\w.]+)\.whl", os.path.basename(path)
    )
    return (match[1],) if match else ()


def _installed_as(name: str) -> str:
    return re.sub(r"^[^/]+\.data/(purelib|platlib)/", "", name) if ".data/" in name else name


def _refuse_bombs(members: list[zipfile.ZipInfo]) -> None:
    for info in members:
        if info.file_size > MEMBER_LIMIT:
            raise InputError(f"{info.filename} inflates past the limit of 4 GiB for one member")
    total, stored = sum(i.file_size for i in members), sum(i.compress_size for i in members)
    if total > WHEEL_LIMIT:
        raise InputError("it inflates past the limit of 16 GiB for one wheel")
    if total > max(_RATIO_FROM, _RATIO_LIMIT * stored):
        raise InputError("it inflates past the limit of 100 times its size")


def _text(fd: int, info: zipfile.ZipInfo) -> str:
    with _blaming(info.filename):
        if info.file_size > _TEXT_LIMIT:
            raise InputError("it inflates past the limit of 16 MiB for metadata")
        data = (member := Member(fd, info))[0 : len(member)]
        member.verify()
    return data.decode("utf-8-sig", "replace")


def _binaries(
    fd: int, members: list[zipfile.ZipInfo], progress: Callable[[str], None]
) -> tuple[Binary, ...]:
    """zlib releases the interpreter's lock, so threads inflate side by side, the largest first."""

    def read(info: zipfile.ZipInfo) -> Binary | None:
        with _blaming(info.filename):
            binary = read_binary(info.filename, member := Member(fd, info), streaming=True)
            if binary or re.search(r"\.so(\.\d+)*$", info.filename):
                member.verify()
            return binary

    wanted = [i for i in members if i.file_size and os.path.splitext(i.filename)[1] not in _SOURCES]
    wanted.sort(key=lambda info: info.compress_size, reverse=True)
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
    try:
        found = []
        for info, future in [(info, pool.submit(read, info)) for info in wanted]:
            progress(f"reading {info.filename}")
            found.append(future.result())
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return tuple(sorted(filter(None, found), key=lambda binary: binary.name))
