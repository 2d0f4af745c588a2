"""The probes that read the disk. Each first receives the target and the components to resolve."""

import json
import os
from contextlib import suppress

from cudadoctor.pathfinder.child import Channel
from cudadoctor.pathfinder.elf import Elf, FormatError, mapped
from cudadoctor.pathfinder.host import read_host
from cudadoctor.pathfinder.search import Place, Search
from cudadoctor.pathfinder.winners import resolve


def components(channel: Channel) -> None:
    target, names = channel.receive()
    search = Search(target)
    for name in names:
        resolve(channel, search, name)


def machine(channel: Channel) -> None:
    """Everything that takes no loading of a library."""
    search = Search(channel.receive())
    related = {name: d.version for name, d in search.distributions.items() if d.gpu_related}
    channel.send({"distributions": dict(sorted(related.items()))})
    driver = resolve(channel, search, "driver").winner
    resolve(channel, search, "nvml")
    unversioned = search.loader.find("libcuda.so")
    channel.send(
        {
            "unversioned": unversioned and search.copy("driver", Place(unversioned.path, "system")),
            "compat_branches": _compat_branches(driver.path) if driver else (),
            "toolkits": search.toolkits,
            "libraries": tuple(sorted(search.wheel_libraries | search.other_libraries)),
        }
    )
    channel.step("reading /proc, /sys and /dev")
    channel.send({"host": read_host(os.environ)})


def _compat_branches(path: str) -> tuple[int, ...]:
    """A forward-compatibility libcuda lists, in a note, the driver branches that it runs on."""
    with suppress(OSError, FormatError, ValueError, KeyError, TypeError), mapped(path) as data:
        note = Elf(data).section(".note.cuda.fwd_compatibility") or b""
        listed = json.loads(note[note.index(b"{") : note.rindex(b"}") + 1].lower())
        return tuple(map(int, listed["driver"]))
    return ()
