"""The installed distributions of a target, read from disk without importing anything."""

import csv
import os
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from cudadoctor.pathfinder.files import names_in

_GPU_RELATED = re.compile(
    r"(nvidia|cuda|cupy|torch|jax|triton|pytorch-triton|tensorflow|tf-nightly|onnxruntime|numba"
    r"|nvmath|nccl4py|nvshmem4py|bitsandbytes|flash-attn|xformers|vllm)($|-|lib|vision|audio|ao)"
    r"|.*-cu(da)?1\d"
)


class Distribution(NamedTuple):
    name: str  # normalised
    version: str
    site: str
    info: str  # the .dist-info folder

    def text(self, file: str) -> str:
        try:
            return Path(self.info, file).read_text("utf-8", "surrogateescape")
        except OSError:
            return ""

    def files(self) -> dict[str, tuple[str, str]]:
        """Each installed file, relative to `site`, with its recorded hash and size."""
        return _files(self)

    @property
    def gpu_related(self) -> bool:
        return bool(_GPU_RELATED.match(self.name))


@cache
def _files(distribution: Distribution) -> dict[str, tuple[str, str]]:
    rows = csv.reader(distribution.text("RECORD").splitlines())
    return {row[0]: (row[1], row[2]) for row in rows if len(row) == 3}


def installed(folders: Iterable[str]) -> list[Distribution]:
    """Every distribution, in the order of `folders`. Names come from the folder names, which is
    many times faster than importlib.metadata's parsing of each METADATA file."""
    found = []
    for folder in folders:
        for entry in names_in(folder):
            if match := re.fullmatch(r"([^-~]+)-(.+)\.dist-info", entry):
                name = re.sub(r"[_.]+", "-", match[1]).lower()
                found.append(Distribution(name, match[2], folder, os.path.join(folder, entry)))
    return found


def by_name(distributions: list[Distribution]) -> dict[str, Distribution]:
    """The first of each name, which is the one that Python imports."""
    return {distribution.name: distribution for distribution in reversed(distributions)}
