"""The wheel tags that a machine accepts, worked out from its facts, so that it can be another."""

from collections.abc import Iterable
from functools import cache

from packaging.tags import Tag, compatible_tags, cpython_tags, parse_tag

from cudadoctor.pathfinder.facts import Host, Target
from cudadoctor.pathfinder.releases import Release, release

_OLD_NAMES = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


def platforms(host: Host) -> list[str]:
    if host.glibc is None:
        names = [f"musllinux_1_{minor}" for minor in (2, 1, 0)]
    else:
        minors = range(release(host.glibc)[1], 4, -1)
        names = [name for n in minors for name in (f"manylinux_2_{n}", _OLD_NAMES.get(n)) if name]
    return [f"{name}_{host.machine}" for name in (*names, "linux")]


def abi(target: Target) -> str:
    return "cp{}{}".format(*release(target.version)) + "t" * target.free_threaded


@cache
def _accepted(version: Release, abi: str, platforms: tuple[str, ...]) -> frozenset[Tag]:
    interpreter = "cp{}{}".format(*version)
    return frozenset(
        (
            *cpython_tags(version, [abi], platforms),
            *compatible_tags(version, interpreter, platforms),
        )
    )


def accepts(target: Target, host: Host, tags: Iterable[str]) -> bool:
    accepted = _accepted(release(target.version), abi(target), tuple(platforms(host)))
    try:
        return any(accepted & parse_tag(tag.strip()) for tag in tags)
    except ValueError:
        return False


def pip_options(target: Target, host: Host) -> list[str]:
    options = ["--python-version", target.version, "--implementation", "cp", "--abi", abi(target)]
    return [*options, *(f"--platform={name}" for name in platforms(host))]
