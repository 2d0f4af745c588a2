"""What a rule is given: the facts, the plan, and the check that is being decided."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from cudadoctor.checks import Check, exporter_of
from cudadoctor.facts import Facts
from cudadoctor.kernels.facts import Build, Compiler, Run
from cudadoctor.pathfinder.facts import Component, Copy, Fault, Gpu, Host
from cudadoctor.pathfinder.releases import Release, dotted, release
from cudadoctor.plan import Plan, selected
from cudadoctor.registry import Rules


class State(NamedTuple):
    name: Literal["passed", "failed", "absent"]
    cause: str | None = None


@dataclass(frozen=True)
class Case:
    facts: Facts
    plan: Plan
    check: Check
    states: dict[str, State]  # of the checks before this one

    @property
    def host(self) -> Host:
        return self.facts.host

    @property
    def variables(self) -> dict[str, str]:
        return self.facts.target.variables

    @property
    def libcuda(self) -> Component:
        return self.facts.component("driver")

    @property
    def libcuda_path(self) -> str | None:
        return self.libcuda.winner.path if self.libcuda.winner else None

    @property
    def init_code(self) -> int | None:
        """What cuInit returned, or None if it was never reached or never came back."""
        return self.facts.driver.init.code if self.facts.driver and self.facts.driver.init else None

    @property
    def cuda_is_down(self) -> bool:
        return self.init_code != 0 or not any(gpu.visible for gpu in self.facts.gpus)

    @property
    def driver_cuda(self) -> Release:
        return release(self.facts.driver_cuda)

    @property
    def module_version(self) -> str | None:
        return self.facts.module_version

    @property
    def symptoms(self) -> str:
        """Which libcuda was loaded, and what came of it."""
        lines = []
        if copy := self.libcuda.winner:
            lines.append(f"loaded {describe(copy)}" if not self.libcuda.error else "")
        if self.facts.driver and self.facts.driver.init and self.init_code:
            lines.append(f"cuInit returned {self.facts.driver.init}")
        return "\n".join([*lines, self.libcuda.error or ""])

    @property
    def gpus(self) -> list[Gpu]:
        return selected(self.facts.gpus, self.plan.policy)

    @property
    def archs(self) -> tuple[int, ...]:
        floor = self.plan.policy.min_compute
        return tuple(a for a in self.plan.policy.archs if a >= floor) or self.facts.archs

    @property
    def compiler(self) -> Compiler:
        return self.facts.compilers.get(self.check.track) or Compiler(track=self.check.track)

    @property
    def compiler_name(self) -> str:
        tool = self.compiler.tool
        name = "tileiras" if self.check.track == "cutile-rs" else self.check.label
        return f"{name} {dotted(tool.release)}" if tool and tool.version else name

    @property
    def failed_build(self) -> Build | None:
        return next((b for b in self.compiler.builds if b.error and b.arch in self.archs), None)

    def runs(self, *tracks: str) -> list[tuple[Gpu, Run]]:
        """The runs of this check's tracks, or of others, on the selected GPUs."""
        runs = [run for run in self.facts.runs if run.track in (tracks or self.check.run_tracks)]
        return [(gpu, run) for gpu in self.gpus for run in runs if run.gpu == gpu.uuid]

    def refusals(self, code: int, *tracks: str) -> list[tuple[Gpu, Run]]:
        return [(g, run) for g, run in self.runs(*tracks) if run.status and run.status.code == code]

    def faults(self, kind: str) -> list[Fault]:
        """The first fault of this kind that concerns this check, if there is one."""
        faults = (self.facts.fault(name) for name in self._probes())
        return [fault for fault in faults if fault and fault.kind == kind][:1]

    def _driver_unless_done(self, *tracks: str) -> tuple[str, ...]:
        fault, done = self.facts.fault("driver"), {gpu.uuid for gpu, _ in self.runs(*tracks)}
        ended_here = fault and any(f" {track} " in fault.step for track in tracks)
        return ("driver",) if ended_here or len(done) < len(self.gpus) else ()

    def _probes(self) -> tuple[str, ...]:
        """The probes whose end leaves this check without its facts."""
        check, track = self.check, self.check.track
        match check.name, check.kind:
            case "driver", _:
                return ("driver",) if self.init_code is None else ()
            case "gpu", _:
                return self._driver_unless_done("context") if self.plan.tracks("run") else ()
            case "cuda-oxide", _:
                return self._driver_unless_done(f"{track}-ptx")
            case "toolkit", _:
                return ("machine", "toolkit", "tileiras")
            case ("nvml" | "packages", _) | (_, "program"):
                return (check.name,)
            case ("jit", _) | (_, "run"):
                return self._driver_unless_done(*check.run_tracks)
            case _, "build":
                return (track, exporter_of(track))
            case _, "rust":
                return () if track in self.facts.rust else (track,)
        return ()


def describe(copy: Copy) -> str:
    route = f" through {copy.source}" if copy.source and copy.origin != "wheel" else ""
    return copy.path + route + (f", a link to {copy.real_path}" if copy.real_path else "")


def provenance(copy: Copy) -> str:
    if copy.origin == "wheel":
        return f"wheel {copy.source or copy.path}"
    return f"{copy.path} ({'conda' if copy.origin == 'conda' else copy.source or 'system'})"


rule: Rules[Case] = Rules()
