"""Installed packages. A fault is a warning, unless a chosen profile depends on the package."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from cudadoctor.findings import Finding, Remedy, fail, ok, warn
from cudadoctor.installers import another_build, pip, reinstall
from cudadoctor.packages.facts import Package, Packages
from cudadoctor.pathfinder.files import is_inside
from cudadoctor.pathfinder.libraries import wheels_for
from cudadoctor.pathfinder.releases import dotted, minimum_driver, numbers, release
from cudadoctor.registry import Findings
from cudadoctor.rules.case import Case, rule
from cudadoctor.rules.remedies import off_library_path, upgrade_driver
from cudadoctor.wheels.coverage import of_package
from cudadoctor.words import plural, some, targets_of

PackageRule = Callable[[Case, str, Package], Findings]
_ALSO_USES = {"triton": "torch$", "cuda-python": "cuda-|numba-cuda|nvmath|nccl4py|nvshmem4py"}


def _packages(case: Case) -> Packages:
    return case.facts.packages or Packages()


def _used_by(case: Case, profile: str) -> set[str]:
    found = _packages(case).found
    names = set(case.plan.programs[profile].distributions) & found.keys()
    names |= {name for name in found if re.match(_ALSO_USES.get(profile, "$"), name)}
    while (
        more := {other for name in names for other in found[name].requires} & found.keys() - names
    ):
        names |= more
    return names


def _concerned(case: Case) -> Iterator[tuple[str, Package]]:
    """Under a profile, its packages; under `packages`, those that no profile has judged."""
    found = _packages(case).found
    if case.check.kind == "program":
        names = _used_by(case, case.check.name)
    else:
        ran = case.states["gpu"].name == "passed" if case.plan.programs else False
        names = found.keys() - {n for p in case.plan.programs if ran for n in _used_by(case, p)}
    return ((name, found[name]) for name in sorted(names))


def package_rule(code: str) -> Callable[[PackageRule], PackageRule]:
    """The rule yields failures, which become warnings where no profile is at stake."""

    def register(judge: PackageRule) -> PackageRule:
        def over_packages(case: Case) -> Findings:
            for name, package in _concerned(case):
                for finding in judge(case, name, package):
                    status = finding.status if case.check.kind == "program" else "warn"
                    yield replace(finding, status=status, culprit=finding.culprit or name)

        over_packages.__doc__ = judge.__doc__
        rule(code, "packages", "program")(over_packages)
        return judge

    return register


def _hiding(case: Case, name: str, path: str) -> Finding:
    entries = case.variables.get("PYTHONPATH", "").split(":")
    folder = os.path.dirname(path.removesuffix("/__init__.py"))
    kept = [entry for entry in entries if os.path.normpath(entry) != folder]
    remedy = Remedy(f"Remove {folder} from PYTHONPATH", {"PYTHONPATH": ":".join(kept) or None})
    return fail(
        f"{path} hides {name}",
        fix="Rename or delete it",
        culprit=path,
        remedies=(remedy,) if kept != entries else (),
    )


@package_rule("package.shadowed")
def shadowed(case: Case, name: str, package: Package) -> Findings:
    """Python imports another file or folder in place of an installed GPU package: a cuda.py, or
    a source checkout, that comes earlier on the path.

    Rename it, or take its folder off PYTHONPATH."""
    first = next(n for n, other in _concerned(case) if other.hidden_by == package.hidden_by)
    told = any(state.cause == "package.shadowed" for state in case.states.values())
    if package.hidden_by and name == first and (case.check.kind == "program" or not told):
        yield _hiding(case, name, package.hidden_by)


@rule("package.shadowed", "gpu", "build")
def bindings_shadowed(case: Case) -> Findings:
    bindings = _packages(case).found.get("cuda-bindings")
    if bindings and bindings.hidden_by and case.faults("error"):
        yield _hiding(case, "cuda-bindings", bindings.hidden_by)


@package_rule("package.shared-files")
def shared_files(case: Case, name: str, package: Package) -> Findings:
    """Two installed distributions own the same file, with different contents. The last one
    installed wrote it, and removing either deletes it for both.

    Uninstall both, then install the one that you need."""
    concerned = [other for other, _ in _concerned(case)]
    for clash in _packages(case).shared:
        losers = [owner for owner in clash.owners if owner != clash.on_disk and owner in concerned]
        if name != next(
            iter(losers or [owner for owner in clash.owners if owner in concerned]), None
        ):
            continue
        target, other = case.facts.target, next(owner for owner in clash.owners if owner != name)
        yield (fail if losers else warn)(
            f"{' and '.join(clash.owners)} both own {plural(clash.count, 'file')}",
            f"{clash.example} on disk is {clash.on_disk or 'neither one'}'s",
            fix=f"Keep one. To keep {name}",
            commands=(
                pip(target, other, verb="uninstall"),
                reinstall(target, name, package.version),
            ),
            culprit=clash.example,
        )


@package_rule("package.missing-files")
def missing_files(case: Case, name: str, package: Package) -> Findings:
    """Code that a distribution installed is gone, often because another that owned the same
    files was uninstalled.

    Reinstall it."""
    if package.missing_files:
        yield fail(
            f"files of {name} are missing",
            some(package.missing_files),
            fix=f"Reinstall {name}",
            commands=(reinstall(case.facts.target, name, package.version),),
        )


@package_rule("package.cpu-only")
def cpu_only(case: Case, name: str, package: Package) -> Findings:
    """This machine has a GPU, and the installed build of a framework has no CUDA support. conda
    picks such builds when it solves on a machine with no driver.

    `cudadoctor wheel pick` names the CUDA build. With conda on a login node, set
    CONDA_OVERRIDE_CUDA."""
    found = _packages(case).found
    bare_jax = name == "jaxlib" and not (
        package.cuda or any(n.startswith("jax-cuda") for n in found)
    )
    # ONNX Runtime and TensorFlow are often there for the CPU on purpose.
    asked = case.check.kind == "program" and f"{name}-gpu" not in found
    if case.facts.gpus and (bare_jax or (package.cpu_only and (name == "torch" or asked))):
        yield fail(f"{name} {package.version} is a CPU-only build", fix=another_build(name))


def _too_new(case: Case, package: Package) -> bool:
    return 0 < case.driver_cuda[0] < release(package.cuda)[0]


@package_rule("package.cuda-too-new")
def cuda_too_new(case: Case, name: str, package: Package) -> Findings:
    """The package was built for a newer CUDA major than the driver supports.

    Upgrade the driver, or install the build for the driver's major."""
    library = name.startswith(("nvidia-", "cuda-", "jax-cuda13-pjrt"))
    if _too_new(case, package) and not library:
        upgrade = upgrade_driver(case, minimum_driver(release(package.cuda)[0]))
        yield fail(
            f"{name} {package.version} is built for CUDA {package.cuda}, "
            f"and the driver supports {dotted(case.driver_cuda)}",
            fix=f"{another_build(name)}. Or: {upgrade}",
        )


@package_rule("package.no-kernels")
def no_kernels(case: Case, name: str, package: Package) -> Findings:
    """A library of the package has no code that this GPU can run with this driver, so using it
    ends in "no kernel image is available".

    Install a build that lists the GPU's architecture."""
    for arch in sorted({gpu.arch for gpu in case.gpus}) if not _too_new(case, package) else ():
        found = of_package(package.binaries, arch, case.driver_cuda)
        if found and found[0].level in ("none", "old-driver") and not found[0].is_optional:
            binary, stale = found[0].binary, found[0].level == "old-driver"
            yield fail(
                f"{name} {package.version} has no kernels for sm_{arch}"
                + " that this driver can compile" * stale,
                f"{binary.name} has {targets_of(binary)}",
                fix=upgrade_driver(case, None) if stale else another_build(name),
            )


def _mismatches(case: Case, name: str, package: Package) -> Iterator[tuple[str, str | None]]:
    """What is wrong, and the requirement that would mend it."""
    found = _packages(case).found
    torch, jaxlib = found.get("torch"), found.get("jaxlib")
    for text in package.unmet:
        other = max((other for other in found if text.startswith(other)), key=len)
        yield (
            f"{name} {package.version} requires {text}, and {found[other].version} is installed",
            text,
        )
    if (
        name.startswith("jax-cuda")
        and jaxlib
        and numbers(jaxlib.version)[:3] != numbers(package.version)[:3]
    ):
        yield (
            f"{name} is {package.version}, and jaxlib is {jaxlib.version}",
            f"{name}=={jaxlib.version}",
        )
    if not (torch and torch.cuda):
        return
    if name in ("torchvision", "torchaudio") and release(package.cuda)[0] not in (
        0,
        release(torch.cuda)[0],
    ):
        yield f"{name} is built for CUDA {package.cuda}, and torch for {torch.cuda}", None
    wanted = case.variables.get("BNB_CUDA_VERSION") or torch.cuda.replace(".", "")
    # From 0.50 it takes another binary of the same major.
    digits = (
        2 if release(package.version) >= (0, 50) and "BNB_CUDA_VERSION" not in case.variables else 3
    )
    if package.builds and wanted[:digits] not in {build[:digits] for build in package.builds}:
        yield f"{name} has no binary for CUDA {torch.cuda} (libbitsandbytes_cuda{wanted}.so)", None


@package_rule("package.mismatched")
def mismatched(case: Case, name: str, package: Package) -> Findings:
    """Packages that are released together are at different versions, or are built for different
    CUDA releases. A profile fails on this if its computation fails too; `cuda-python` always does.

    Install them together, in one command, from one index."""
    outcome = case.facts.programs.get(case.check.name)
    works = outcome and outcome.gpus and not outcome.error and case.check.name != "cuda-python"
    for summary, requirement in _mismatches(case, name, package):
        yield (warn if works else fail)(
            summary,
            fix="Install versions that belong together",
            commands=(pip(case.facts.target, requirement),) if requirement else (),
        )


@package_rule("package.missing-library")
def missing_library(case: Case, name: str, package: Package) -> Findings:
    """A library of the package needs a CUDA library that neither the loader nor any installed
    wheel supplies, often one of another CUDA major.

    Install the wheel that holds it, or a build of the package for the CUDA that you have."""
    needs = {
        problem.library: problem.needed_by for problem in package.unresolved if not problem.found
    }
    if name.startswith("cupy-cuda"):  # it opens NVRTC only when it first compiles
        nvrtc = f"libnvrtc.so.{release(package.cuda)[0]}"
        needs |= {} if nvrtc in case.facts.libraries or nvrtc.endswith("11") else {nvrtc: "cupy"}
    if needs:
        wheels = wheels_for(needs, release(package.cuda)[0])
        yield fail(
            f"{name} needs {some(needs)}, which is not installed",
            *(f"{library} is needed by {file}" for library, file in list(needs.items())[:3]),
            fix="Install what it needs, or a build for the CUDA that you have",
            commands=(pip(case.facts.target, *wheels),) if wheels else (),
        )


@package_rule("package.missing-symbol")
def missing_symbol(case: Case, name: str, package: Package) -> Findings:
    """The library that the loader would give a package lacks a symbol that the package needs:
    an older copy comes first on LD_LIBRARY_PATH, or an extension was built for another torch
    release or C++ ABI.

    Take the older copy off the path, or install the build that matches."""
    for problem in (problem for problem in package.unresolved if problem.found):
        found = problem.found or ""
        remedies = off_library_path(case, found) if problem.route == "LD_LIBRARY_PATH" else ()
        installed = any(is_inside(found, site) for site in case.facts.target.site_dirs)
        fix = f"Install a {problem.library} as new as the one that {name} was built with"
        library = problem.library
        if "/torch/lib/" in found:
            library = "torch"
            fix = f"Install the build of {name} that was made for this torch"
        yield fail(
            f"{name} would be given a {library} that lacks a symbol",
            f"{problem.needed_by} needs {problem.symbol}",
            None if library == "torch" else f"the loader takes {found} ({problem.route})",
            f"that hides {problem.own_copy}" if problem.own_copy else None,
            fix=remedies[0].text if remedies else fix,
            culprit=name if installed else found,
            remedies=remedies,
        )
        return


@package_rule("package.cudnn-mixed")
def cudnn_mixed(case: Case, name: str, package: Package) -> Findings:
    """cuDNN loads its parts by name, and some would come from another installation than its
    wheel. That can end in CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH or an undefined symbol.

    Take the other cuDNN off LD_LIBRARY_PATH, or remove it from the system."""
    cudnn, outcome = _packages(case).cudnn, case.facts.programs.get(case.check.name)
    if cudnn and cudnn.package == name and cudnn.strangers:
        remedies = off_library_path(case, cudnn.strangers[0])
        yield (fail if outcome and outcome.error else warn)(
            f"parts of another cuDNN can be loaded with {name} {package.version}",
            some(cudnn.strangers, 2),
            fix=remedies[0].text if remedies else f"Remove the system's cuDNN, or upgrade {name}",
            culprit=cudnn.strangers[0],
            remedies=remedies,
        )


@package_rule("package.wants-numbers")
def wants_numbers(case: Case, name: str, package: Package) -> Findings:
    """CUDA_VISIBLE_DEVICES holds a UUID, which CUDA accepts. vLLM, up to 0.20 at least, turns each
    entry into a number and fails.

    Use device numbers, or a vLLM that takes UUIDs."""
    uuids = case.variables.get("CUDA_VISIBLE_DEVICES", "").startswith(("GPU-", "MIG-"))
    if name == "vllm" and uuids and release(package.version) <= (0, 20):
        summary = f"vllm {package.version} does not take the UUIDs in CUDA_VISIBLE_DEVICES"
        yield warn(summary, fix="Use device numbers, or upgrade vllm")


@rule("package.ok", "packages")
def read(case: Case) -> Findings:
    """How many distributions were read from disk. None was imported."""
    if (packages := case.facts.packages) and packages.found:
        yield ok(
            f"{packages.count} read, {len(packages.found)} for the GPU", some(packages.found, 40)
        )
