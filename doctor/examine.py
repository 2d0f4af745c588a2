"""Runs the probes of a plan side by side, and passes each kernel from its compiler to the GPUs."""

import os
from dataclasses import replace
from typing import Any, Self

from cudadoctor import entries, kernels
from cudadoctor.checks import TILE_TRACKS, exporter_of
from cudadoctor.facts import Facts, Outcome
from cudadoctor.kernels.facts import NO_CODE, Build, Compiler, Image, Run
from cudadoctor.pathfinder.distributions import installed
from cudadoctor.pathfinder.facts import Copy, Gpu, Target
from cudadoctor.pathfinder.libraries import family
from cudadoctor.pathfinder.loader import mapped_files
from cudadoctor.pathfinder.runner import Session
from cudadoctor.pathfinder.survey import GROUPS, Survey
from cudadoctor.plan import Plan, build_archs, runnable

PROGRAM_TIMEOUT = 180.0
_PROGRAM_RUNNER = os.path.join(os.path.dirname(__file__), "programs", "runner.py:probe")
_RUST_TRACKS = ("cuda-oxide", "cutile-rs", "rust-nvptx")


def distribution_names(target: Target) -> set[str]:
    return {distribution.name for distribution in installed(target.sys_path)}


class Examination(Survey):
    def __init__(self, session: Session, target: Target, plan: Plan) -> None:
        super().__init__(session, target)
        self._plan = plan
        self._installed = distribution_names(target)
        self._compilers: dict[str, Compiler] = {}
        self._runs: list[Run] = []
        self._archs: tuple[int, ...] = ()
        self._launching = False
        self._held_back: dict[str, object] = {}  # an exclusive GPU takes one process at a time
        self._ptx_sent: set[tuple[str | None, int]] = set()

    def begin(self) -> Self:
        """Start every probe, wait for CUDA to name the GPUs, and set the compilers to work."""
        self._start()
        self.session.drop_early()
        self.collect("driver", until="devices")
        self.collect("nvml")
        gpus = runnable(self.gpus(), self._plan.policy) if "gpu" in self._plan.checks else []
        self._archs = build_archs(self.gpus(), self._plan)
        self._hand_out(gpus, self._archs)
        return self

    def facts(self) -> Facts:
        plan, archs = self._plan, self._archs
        for track in plan.tracks("build"):
            if track in TILE_TRACKS:
                self._finish_tile(track, archs)
            self.collect(track)
        if self._launching:
            self.probes["driver"].send(False)
        programs = {name: self._outcome(name) for name in plan.programs if name in self.probes}
        return Facts(
            **vars(self.inventory()),
            probed=tuple(plan.checks),
            archs=archs,
            compilers=self._compilers,
            runs=tuple(self._runs),
            programs=programs,
            packages=self.notes.get("packages"),
            rust={name: self.notes[name] for name in _RUST_TRACKS if name in self.notes},
        )

    def _start(self) -> None:
        plan, builds = self._plan, self._plan.tracks("build")
        for name, profile in plan.programs.items():
            if profile.program and (
                not profile.distributions or self._installed & set(profile.distributions)
            ):
                request = (os.fspath(profile.program), kernels.__path__[0])
                probe = self.start(name, _PROGRAM_RUNNER, request, inside=True)
                probe.timeout = plan.policy.timeout or PROGRAM_TIMEOUT
        if "driver" in plan.checks or (builds and not plan.policy.archs):
            self.start("driver", entries.DRIVER)
            self.start_nvml()
        for track in builds:
            if track in TILE_TRACKS:
                self.start(
                    exporter_of(track), entries.TILE_EXPORT, inside=self._has_own_tile(track)
                )
            if track in _RUST_TRACKS:
                self.start(track, "cudadoctor.rust.probe:probe", (self.target, track))
            else:
                self.start(track, f"cudadoctor.kernels.{track}:probe", self.target)
        self.start_machine()
        if "packages" in plan.checks or plan.programs:
            self.start("packages", entries.PACKAGES, self.target)
        if "toolkit" in plan.checks:
            covered = {"tileiras" if track == "tile" else track for track in builds}
            for group in GROUPS.keys() - covered:
                self.start_group(group)

    def _has_own_tile(self, track: str) -> bool:
        return track == "tile" and "cuda-tile" in self._installed

    def _hand_out(self, gpus: list[Gpu], archs: tuple[int, ...]) -> None:
        """CUDA has answered: say where to run, and what to build for."""
        if driver := self.probes.get("driver"):
            self._launching = bool(gpus and self._plan.tracks("run"))
            driver.send([(g.ordinal, g.uuid, g.arch) for g in gpus if self._launching])
        all_visible = len(gpus) == sum(gpu.visible for gpu in self.gpus())
        for name in self._plan.programs.keys() & self.probes.keys():
            self._held_back[name] = ([(gpu.ordinal, gpu.uuid) for gpu in gpus], all_visible)
            if not gpus:
                self.probes.pop(name).stop()
            elif not any(gpu.compute_mode == "exclusive" for gpu in gpus):
                self.probes[name].send(self._held_back.pop(name))
        builds = self._plan.tracks("build")
        for track in sorted(builds, key=lambda track: track in TILE_TRACKS):
            if track in TILE_TRACKS:
                self._request_tile(track, archs)
            else:
                self.probes[track].send(archs)

    def absorb(self, message: object) -> None:
        match message:
            case Compiler():
                self._compilers[message.track] = message
            case Run():
                self._runs.append(message)
            case Image():
                if self._launching and not self._is_repeat(message):
                    self.probes["driver"].send(message)
            case _:
                super().absorb(message)

    def _is_repeat(self, image: Image) -> bool:
        """The JIT is tried once for each version of PTX, not once for each compiler."""
        if image.ptx_version is None:
            return False
        repeat = (image.ptx_version, image.arch) in self._ptx_sent and image.track == "nvvm-ptx"
        self._ptx_sent.add((image.ptx_version, image.arch))
        return repeat

    def _request_tile(self, track: str, archs: tuple[int, ...]) -> None:
        while track not in self._compilers and (message := self.probes[track].receive()):
            self.absorb(message)
        compiler = self._compilers.get(track)
        if compiler and compiler.tool:
            output = "cubin" if self._has_own_tile(track) else "tileir_bytecode"
            request = (compiler.tool.path, compiler.tool.release, archs, output)
            self.probes[exporter_of(track)].send(request)
        else:
            self.probes.pop(exporter_of(track)).stop()

    def _finish_tile(self, track: str, archs: tuple[int, ...]) -> None:
        if (exporter := self.probes.get(exporter_of(track))) is None:
            return
        own, compiler = self._has_own_tile(track), self._compilers[track]
        results: list[dict[str, Any]] = []
        for result in exporter:
            results.append(result)
            if own and "data" in result:
                if (image := Image(track, result["arch"], result["data"], "tile")).is_code:
                    self.absorb(image)
                else:
                    result["error"] = NO_CODE
        if own or exporter.fault or not all(result.get("data") for result in results):
            self.probes.pop(track).stop()
            self._compilers[track] = _exported(compiler, results)
            if not own and exporter.fault and "No module named" in exporter.fault.detail:
                self._compilers[track] = replace(compiler, missing="cuda-tile")
                del self.probes[exporter_of(track)]
            return
        self.probes[track].send({result["arch"]: result["data"] for result in results})
        self.probes[track].send(archs)
        self.collect(track)
        note = f"cudadoctor's own cuda-tile {results[0]['cuda_tile']} supplied the bytecode"
        self._compilers[track] = replace(self._compilers[track], note=note)

    def _outcome(self, name: str) -> Outcome:
        if name in self._held_back:
            self.collect("driver")
            self.probes[name].send(self._held_back.pop(name))
        fields: dict[str, Any] = {}
        for message in self.probes[name]:
            fields |= message
        if "error" in fields:  # a compiler's own message often goes straight to the terminal
            self.session.pump(0)
            fields["output"] = self.probes[name].output
        loaded = mapped_files(fields.pop("maps", ""))
        return Outcome(**fields, libraries=tuple(sorted(filter(family, loaded))))


def _exported(compiler: Compiler, results: list[dict[str, Any]]) -> Compiler:
    """What cuda-tile made of the kernel, added to what we know of tileiras."""
    if not results or compiler.tool is None:
        return compiler
    if old := results[0].get("too_old"):
        return replace(compiler, missing="cuda-tile", note=f"cuda-tile {old} cannot export kernels")
    tool, ran = compiler.tool, results[0]["ran"]
    if os.path.realpath(ran) != tool.file:  # this cuda-tile has a search order of its own
        compiler = replace(compiler, tool=Copy(path=ran), targets=(), helpers=())
    builds = (Build(arch=result["arch"], error=result.get("error")) for result in results)
    return replace(compiler, builds=tuple(builds))
