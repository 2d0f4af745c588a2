"""Starts the probes of a target and gathers what they send into an inventory."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from cudadoctor.pathfinder.catalog import CATALOG
from cudadoctor.pathfinder.codes import driver_status
from cudadoctor.pathfinder.facts import Component, Copy, Driver, Gpu, Host, Inventory, Nvml, Target
from cudadoctor.pathfinder.releases import from_integer
from cudadoctor.pathfinder.runner import DEFAULT_TIMEOUT, Probe, Session
from cudadoctor.pathfinder.target import find_target, start_probe
from cudadoctor.pathfinder.versions import from_name
from cudadoctor.pathfinder.winners import find_copy, with_winner

# Each group has a process to itself, so that a library which crashes on loading loses no other.
GROUPS = {
    "nvrtc": ("nvrtc",),
    "nvvm": ("libdevice", "ptxas", "nvvm", "nvjitlink"),
    "tileiras": ("tileiras",),
    "toolkit": ("headers", "nvcc", "cudart"),
}


class Survey:
    def __init__(self, session: Session, target: Target) -> None:
        self.session = session
        self.target = target
        self.probes: dict[str, Probe] = {}
        self.components: dict[str, Component] = {}
        self.notes: dict[str, Any] = {}  # what probes send as plain dictionaries
        self._nvml: Nvml | None = None
        self._nvml_gpus: list[Gpu] = []

    def start(self, name: str, entry: str, *request: object, inside: bool = False) -> Probe:
        probe = self.probes[name] = start_probe(
            self.session, name, entry, self.target, inside=inside
        )
        for message in () if probe.instructed else request:
            probe.send(message)
        return probe

    def start_machine(self) -> None:
        self.start("machine", "cudadoctor.pathfinder.probes:machine", self.target)

    def start_nvml(self) -> None:
        self.start("nvml", "cudadoctor.pathfinder.nvml:probe")

    def start_group(self, name: str) -> None:
        self.start(name, "cudadoctor.pathfinder.probes:components", (self.target, GROUPS[name]))

    def collect(self, name: str, until: str | None = None) -> None:
        """Take in a probe's messages to its end, or until the note `until` has come."""
        probe = self.probes.get(name)
        while probe and until not in self.notes and (message := probe.receive()) is not None:
            self.absorb(message)

    def absorb(self, message: object) -> None:
        match message:
            case Component():
                self.components[message.name] = message
            case Gpu():
                self._nvml_gpus.append(message)
            case Nvml():
                self._nvml = message
            case dict():
                self.notes |= message

    def gpus(self) -> tuple[Gpu, ...]:
        """CUDA's devices in CUDA's order, filled in from NVML, then those only NVML sees."""
        unmatched = {gpu.uuid[4:]: gpu for gpu in self._nvml_gpus}  # past "GPU-" or "MIG-"
        gpus = []
        for device in self.notes.get("devices", ()):
            if known := unmatched.pop(device["uuid"][4:], None):
                total = known.memory_total or device["memory_total"]
                gpus.append(replace(known, **device | {"uuid": known.uuid, "memory_total": total}))
            else:
                gpus.append(Gpu(**device))
        return (*gpus, *unmatched.values())

    def inventory(self) -> Inventory:
        for name in self.probes:
            self.collect(name)
        notes, components = self.notes, self.components | self._loaded_driver()
        return Inventory(
            target=self.target,
            host=notes.get("host") or Host(),
            driver=self._driver() if "driver" in self.probes else None,
            nvml=self._nvml,
            gpus=self.gpus(),
            toolkits=notes.get("toolkits", ()),
            components={name: components[name] for name in CATALOG if name in components},
            distributions=notes.get("distributions", {}),
            libraries=notes.get("libraries", ()),
            faults=tuple(probe.fault for probe in self.probes.values() if probe.fault),
        )

    def _driver(self) -> Driver:
        notes = self.notes
        return Driver(
            cuda=from_integer(notes["version"]) if notes.get("version") else None,
            init=driver_status(notes["code"], notes["name"]) if "code" in notes else None,
            unversioned=notes.get("unversioned"),
            compat_branches=notes.get("compat_branches", ()),
        )

    def _loaded_driver(self) -> dict[str, Component]:
        """What the loader really did overrules what we worked out that it would do."""
        driver = self.components.get("driver") or Component(name="driver")
        if path := self.notes.get("path"):
            real = os.path.realpath(path)
            loaded = find_copy(driver, path) or Copy(
                path=path, real_path=real, version=from_name(real)
            )
            if loaded != driver.winner:
                driver = with_winner(
                    driver, loaded, "the interpreter's run path or LD_PRELOAD", None
                )
        return {"driver": replace(driver, error=self.notes.get("load_error"))}


def survey(
    session: Session, target: Target, *, start_cuda: bool = True, names: Iterable[str] = CATALOG
) -> Inventory:
    found, names = Survey(session, target), set(names)
    if "driver" in names:
        found.start("driver", f"cudadoctor.pathfinder.driver:{'start' if start_cuda else 'load'}")
    if start_cuda:
        found.start_nvml()
    found.start_machine()
    for group, members in GROUPS.items():
        if names & set(members):
            found.start_group(group)
    return found.inventory()


def resolve(
    python: str | os.PathLike[str] | None = None,
    *,
    start_cuda: bool = True,
    timeout: float = DEFAULT_TIMEOUT,
) -> Inventory:
    """Find the driver, GPUs, toolkits and libraries of our own environment, or of `python`'s.

    Native code loads only in child processes. Without `start_cuda`, no GPU is listed.
    """
    with Session(timeout) as session:
        return survey(session, find_target(session, python), start_cuda=start_cuda)
