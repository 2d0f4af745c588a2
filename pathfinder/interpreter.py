"""Describes the interpreter that runs it. Standard library only: any target may run this file."""

from __future__ import annotations

import os
import site
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from cudadoctor.pathfinder.child import Channel


def describe() -> dict[str, Any]:
    sites = list(site.getsitepackages())
    if site.ENABLE_USER_SITE:
        sites.append(site.getusersitepackages())
    path = [folder for folder in dict.fromkeys(sys.path) if folder]
    return {
        "python": sys.executable,
        "version": ".".join(map(str, sys.version_info[:3])),
        "free_threaded": "t" in getattr(sys, "abiflags", ""),
        "prefix": sys.prefix,
        "base_prefix": sys.base_prefix,
        "site_dirs": tuple(folder for folder in path if folder in sites and os.path.isdir(folder)),
        "sys_path": tuple(path),
    }


def path_entries(variables: Mapping[str, str]) -> set[str]:
    """The folders that PYTHONPATH puts on sys.path."""
    value = variables.get("PYTHONPATH")
    return set(map(os.path.abspath, value.split(os.pathsep))) if value else set()


def probe(channel: Channel) -> None:
    channel.send(describe())
