"""The machine that wheels are judged for, and what a wheel rule is given."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from cudadoctor.findings import Finding
from cudadoctor.pathfinder.errors import InputError
from cudadoctor.pathfinder.facts import Host, Inventory, Target
from cudadoctor.pathfinder.releases import Release, release
from cudadoctor.registry import Rules
from cudadoctor.report import Report
from cudadoctor.wheels.facts import Artifact
from cudadoctor.words import plural, sm_list


@dataclass(frozen=True, kw_only=True)
class Machine:
    archs: tuple[int, ...] = ()
    driver_cuda: str | None = None
    target: Target
    host: Host
    libraries: tuple[str, ...] = ()
    distributions: dict[str, str] = field(default_factory=dict)

    @property
    def driver(self) -> Release | None:
        return release(self.driver_cuda) if self.driver_cuda else None

    def __str__(self) -> str:
        driver = f"CUDA {self.driver_cuda} driver" if self.driver_cuda else "no driver"
        gpus = sm_list(self.archs) or "no GPU"
        return f"{gpus}, {driver}, Python {self.target.version}, {self.host.machine}"


@dataclass(frozen=True, kw_only=True)
class WheelFacts:
    machine: Machine | None = None
    artifacts: tuple[Artifact, ...] = ()


def describe_machine(
    found: Inventory, saved: str | None, archs: tuple[int, ...], driver_cuda: str | None
) -> tuple[Machine, tuple[str, ...]]:
    """What the options leave out is taken from `found`. The notes list what that was."""
    if fault := found.fault("machine"):
        raise InputError(f"{saved or 'this machine'} could not be read: {fault.detail}")
    gpus = [gpu for gpu in found.gpus if gpu.visible] or found.gpus
    machine = Machine(
        archs=archs or tuple(sorted({gpu.arch for gpu in gpus} - {0})),
        driver_cuda=driver_cuda or found.driver_cuda,
        target=found.target,
        host=found.host,
        libraries=found.libraries,
        distributions=found.distributions,
    )
    taken = [
        *([f"the GPUs ({sm_list(machine.archs)})"] if machine.archs and not archs else []),
        *(
            [f"the driver (CUDA {machine.driver_cuda})"]
            if machine.driver and not driver_cuda
            else []
        ),
        f"Python {found.target.version}, {found.host.machine}, glibc {found.host.glibc}",
        "the CUDA libraries that are installed",
    ]
    notes = [f"Taken from {saved or 'this machine'}: {'; '.join(taken)}."]
    if not machine.driver:
        notes.append(
            "No driver is known, so one that is new enough is assumed; give --driver-cuda."
        )
    return machine, tuple(notes if saved or archs or driver_cuda else notes[1:])


class WheelCase(NamedTuple):
    artifact: Artifact
    others: tuple[Artifact, ...]
    machine: Machine


class LintCase(NamedTuple):
    artifact: Artifact
    promised: tuple[int, ...]


check_rule: Rules[WheelCase] = Rules()
lint_rule: Rules[LintCase] = Rules()


def label(artifact: Artifact) -> str:
    return (
        f"{artifact.name} {artifact.version}" if artifact.name else os.path.basename(artifact.path)
    )


def about(artifact: Artifact, check: str, findings: Iterable[Finding]) -> list[Finding]:
    return [replace(finding, subject=label(artifact), check=check) for finding in findings]


def verdict(
    command: str,
    subject: str,
    facts: WheelFacts,
    findings: list[Finding],
    strict: bool,
    notes: tuple[str, ...] = (),
) -> Report[WheelFacts]:
    failures, warnings = (sum(f.status == status for f in findings) for status in ("fail", "warn"))
    passed = not (failures or (strict and warnings))
    counts = f"{plural(failures, 'failure')}, {plural(warnings, 'warning')}"
    files = f"{plural(len(facts.artifacts), 'file')}: {counts}." if facts.artifacts else ""
    return Report(
        command=command,
        passed=passed,
        subject=subject,
        summary=f"{'Passed' if passed else 'Not passed'}. {files}".strip(),
        assumptions=notes,
        findings=tuple(findings),
        facts=facts,
    )
