"""What a wheel needs from other wheels and from the environment, and where wheels collide."""

import os
from collections.abc import Iterable, Mapping

from cudadoctor.findings import fail, warn
from cudadoctor.pathfinder.libraries import (
    DRIVER_LIBRARIES,
    cuda_major,
    family,
    major_in_name,
    wheel_for,
    wheels_for,
)
from cudadoctor.pathfinder.releases import release
from cudadoctor.registry import Findings
from cudadoctor.wheel_rules.case import WheelCase, label
from cudadoctor.wheel_rules.case import check_rule as rule
from cudadoctor.wheels.builds import choices, is_optional_need, is_torch_library
from cudadoctor.wheels.facts import Artifact, Binary
from cudadoctor.words import plural, some

# What NVIDIA's wheels require in their turn.
_BRINGS = {
    "nvidia-cudnn": ("nvidia-cublas",),
    "nvidia-cufft": ("nvidia-nvjitlink",),
    "nvidia-cusparse": ("nvidia-nvjitlink",),
    "nvidia-cusolver": ("nvidia-cublas", "nvidia-cusparse", "nvidia-nvjitlink"),
}


def holds(artifacts: Iterable[Artifact]) -> set[str]:
    binaries = [binary for artifact in artifacts for binary in artifact.binaries]
    return {name for b in binaries for name in (os.path.basename(b.name), b.soname) if name}


def outside_needs(binary: Binary, supplied: set[str]) -> list[str]:
    """The CUDA libraries that it links, less the driver's and those in `supplied`."""
    wanted = (name for name in binary.needed if family(name) not in (None, *DRIVER_LIBRARIES))
    return [name for name in wanted if name not in supplied]


def promised(
    artifact: Artifact, soname: str, known: Mapping[str, str], *, extras: bool = False
) -> bool:
    """Whether installing the wheel's requirements would bring this library.

    One that a distribution in `known` already meets brings nothing more than is there.
    """
    from packaging.requirements import InvalidRequirement, Requirement
    from packaging.utils import canonicalize_name

    supplier, major = (wheel_for(soname, None) or "").partition("-cu1")[0], cuda_major(soname)
    links_torch = any(is_torch_library(name) for b in artifact.binaries for name in b.needed)
    implied = ["torch"] if links_torch and artifact.name != "torch" else []
    for text in (*artifact.requires, *implied):
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            continue
        name = canonicalize_name(requirement.name)
        met = name in known and requirement.specifier.contains(known[name], prereleases=True)
        if ("extra" in str(requirement.marker) and not extras) or (met and name != "cuda-toolkit"):
            continue
        parts = {extra.lower() for extra in requirement.extras}
        in_toolkit = name == "cuda-toolkit" and parts & {"all", (family(soname) or "").lower()}
        same_major = major is None or (major_in_name(name) or 13) == major
        base = name.partition("-cu1")[0]
        if (
            name == "torch"
            or in_toolkit
            or (supplier in (base, *_BRINGS.get(base, ())) and same_major)
        ):
            return True
    return False


@rule("wheel.missing-library", "wheel")
def missing_library(case: WheelCase) -> Findings:
    """The wheel links a CUDA library that neither it, its requirements, the other wheels nor the
    environment supplies. Its name may not show which CUDA major it needs.

    Install the wheel that holds the library, or use a build for the CUDA that you have."""
    artifact, machine = case.artifact, case.machine
    supplied = holds((artifact, *case.others)) | set(machine.libraries)
    known = machine.distributions | {a.name: a.version or "" for a in case.others if a.name}

    def lacking(binary: Binary) -> list[str]:
        needs = outside_needs(binary, supplied)
        required = (name for name in needs if not is_optional_need(artifact.name or "", name))
        return [name for name in required if not promised(artifact, name, known)]

    best = (
        min(group, key=lambda b: len(lacking(b)))
        for group in choices(artifact.binaries, machine.driver)
    )
    missing = {name: binary.name for binary in best for name in lacking(binary)}
    if missing:
        wheels = wheels_for(missing, release(artifact.cuda)[0])
        in_extra = all(promised(artifact, name, {}, extras=True) for name in missing)
        yield fail(
            f"it needs {some(missing)}, which nothing supplies",
            *(f"{name} is needed by {needer}" for name, needer in list(missing.items())[:4]),
            fix=f"Install {' '.join(wheels)} too"
            + ", or the wheel's extra that names them" * in_extra,
            culprit=next(iter(missing)),
        )


@rule("wheel.shared-files", "wheel")
def shared_files(case: WheelCase) -> Findings:
    """Two wheels would write different contents to one path. The last one installed wins, and
    removing either breaks the other. It fails where the file is a library, and warns otherwise.

    Keep both on one CUDA major, or install only one."""
    mine = case.artifact
    for other in (other for other in case.others if (other.name or "") > (mine.name or "~")):
        common = mine.files.keys() & other.files.keys()
        if clashes := sorted(path for path in common if mine.files[path] != other.files[path]):
            libraries = [path for path in clashes if ".so" in os.path.basename(path)]
            yield (fail if libraries else warn)(
                f"it and {label(other)} would both write {plural(len(clashes), 'file')}",
                some(libraries or clashes),
                fix="Keep both on one CUDA major, or install only one",
                culprit=(libraries or clashes)[0],
            )
