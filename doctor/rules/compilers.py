"""Any compiler: absent, damaged, unfit for the GPU, failing, or working."""

import os
import re

from cudadoctor.findings import Remedy, absent, fail, ok
from cudadoctor.installers import pip, reinstall
from cudadoctor.pathfinder.architectures import first_toolkit, last_toolkit
from cudadoctor.pathfinder.catalog import CATALOG
from cudadoctor.pathfinder.facts import Copy
from cudadoctor.pathfinder.files import is_inside
from cudadoctor.pathfinder.releases import dotted
from cudadoctor.registry import Findings
from cudadoctor.rules.case import Case, provenance, rule
from cudadoctor.rules.remedies import (
    FIRST_TILE_FOR_ALL,
    fitting_release,
    install,
    off_library_path,
    tile_fix,
)
from cudadoctor.words import excerpt, plural, sm_list, some


def _reinstall(case: Case, copy: Copy | None) -> tuple[str, tuple[str, ...]]:
    if copy and copy.origin == "wheel" and copy.source:
        return f"Reinstall {copy.source}", (
            reinstall(case.facts.target, copy.source, copy.version),
        )
    return f"Reinstall the toolkit that holds {copy.path if copy else 'it'}", ()


@rule("compiler.damaged", "build")
def damaged(case: Case) -> Findings:
    """The compiler library that CUDA Python would use is there, and does not load.

    Reinstall it, or take its folder off LD_LIBRARY_PATH."""
    component = case.facts.component(case.compiler.missing or "")
    if component.error and (copy := component.winner):
        fix, commands = _reinstall(case, copy)
        yield fail(
            f"{copy.path} {copy.defect or 'does not load'}",
            component.error,
            fix=fix,
            commands=commands,
            culprit=copy.path,
            remedies=off_library_path(case, copy.path),
        )


def _no_simt_at_all(case: Case) -> bool:
    nvvm = case.facts.compilers.get("nvvm")
    return (
        case.check.track == "nvrtc" and "simt" in case.plan.checks and bool(nvvm and nvvm.missing)
    )


@rule("compiler.not-installed", "build")
def not_installed(case: Case) -> Findings:
    """A compiler, or a part that it needs, is not where this environment looks. That fails only
    a profile that requires it; `auto` requires one of NVRTC and NVVM.

    Run the command that the finding gives. If a copy is on disk, name its toolkit in CUDA_HOME."""
    if (part := case.compiler.missing) is None:
        return
    component, label = case.facts.component(part), CATALOG[part].label if part in CATALOG else part
    fix, commands = _adding(case, part)
    unreached = [copy for copy in component.hidden if not copy.defect and not component.winner]
    roots = [
        k.root for copy in unreached for k in case.facts.toolkits if is_inside(copy.file, k.root)
    ]
    variable = (
        "CUDA_PATH" if case.variables.get("CUDA_PATH") and part != "tileiras" else "CUDA_HOME"
    )
    yield (fail if _no_simt_at_all(case) else absent)(
        ("" if label == case.check.label else f"{label} is ") + "not installed, not certified",
        case.compiler.note,
        *(f"on disk, where no search looks: {copy.path}" for copy in unreached[:2]),
        f"sought in {some(component.sought, 3)}" if component.sought else None,
        fix=fix,
        commands=commands,
        culprit=part,
        remedies=tuple(Remedy(f"Set {variable} to {root}", {variable: root}) for root in roots[:1]),
    )


def _adding(case: Case, part: str) -> tuple[str, tuple[str, ...]]:
    tool, cuda = case.compiler.tool, fitting_release(case)
    if part == "tileiras":
        return tile_fix(case)
    if part == "cuda-tile":
        return "Install cuda-tile", (pip(case.facts.target, "cuda-tile>=1.4"),)
    if part == "nvcc" and cuda[0] < 13 and case.facts.target.installer != "conda":
        return f"Install CUDA Toolkit {dotted(cuda)} (its wheels hold no nvcc); set CUDA_HOME", ()
    companions = {"nvvm": ("nvjitlink",), "nvcc": ("nvvm", "crt", "cudart")}.get(part, ())
    release = tool.release if tool and tool.version else cuda
    return "Install it", (install(case, release, part, *companions),)


@rule("compiler.unsupported-gpu", "build")
def unsupported_gpu(case: Case) -> Findings:
    """The compiler's own list of targets lacks this GPU: the GPU is newer than it, or was
    dropped from it. tileiras has a list of its own; sm_90 takes 13.3, and none has sm_75.

    Install the release that the finding names."""
    build, compiler = case.failed_build, case.compiler
    if not (build and compiler.tool):
        return
    refused = re.search(r"-arch=compute_\d+ is an unsupported option", build.error or "")
    if not (refused or (compiler.targets and build.arch not in compiler.targets)):
        return
    arch, last = build.arch, last_toolkit(build.arch)
    targets = f"it targets {sm_list(compiler.targets)}" if compiler.targets else build.error
    if case.check.is_tile and arch < 80:
        yield absent(f"Tile needs compute capability 8.0, and this is sm_{arch}", targets)
        return
    first = first_toolkit(arch)
    if case.check.is_tile:
        first = first and max(first, FIRST_TILE_FOR_ALL if arch == 90 else (13, 2))
        fix, commands = tile_fix(case)
    else:
        release = last or max(first or (0, 0), fitting_release(case))
        fix = f"Install CUDA {dotted(release)}'s {case.check.label}"
        commands = (
            (install(case, release, case.check.track),) if case.check.track in CATALOG else ()
        )
    if last and compiler.tool.release > last:
        need = f"CUDA {dotted(last)} was the last to support it"
    elif first and first > compiler.tool.release:
        need = f"that takes {dotted(first)} or newer"
    else:
        need, fix, commands = "that takes a newer release", "Install the newest CUDA release", ()
    yield fail(
        f"{case.compiler_name} cannot compile for sm_{arch}: {need}",
        provenance(compiler.tool),
        targets,
        fix=fix,
        commands=commands,
        culprit=compiler.tool.path,
    )


@rule("compiler.mixed-releases", "build")
def mixed_releases(case: Case) -> Findings:
    """The build failed, and parts of it come from different releases. A linker or ptxas cannot
    read the PTX of a newer NVVM, and nvcc needs the headers of its own release.

    Install the parts at one release."""
    build, tool = case.failed_build, case.compiler.tool
    if not (build and tool and tool.version):
        return
    parts = [
        h for h in case.compiler.helpers if h.version and "host compiler" not in (h.source or "")
    ]
    needed: tuple[str, ...]
    if case.check.track == "nvcc":
        odd, needed = (
            [h for h in parts if h.release != tool.release],
            ("nvcc", "nvvm", "crt", "cudart"),
        )
    else:
        odd = [h for h in parts[-1:] if build.stage == "link" and h.release < tool.release]
        needed = ("nvjitlink",)
    for part in odd[:1]:
        yield fail(
            f"{case.compiler_name} is paired with {os.path.basename(part.path)} "
            f"from {dotted(part.release)}",
            provenance(tool),
            provenance(part),
            excerpt(build.error or "", 3),
            fix="Install them at one release",
            commands=(install(case, tool.release, *needed),),
            culprit=part.path,
        )


@rule("compiler.failed", "build")
def failed(case: Case) -> Findings:
    """The compiler loads, and cannot compile a vector add. A file of its own, such as NVRTC's
    builtins or libdevice, may be missing or damaged.

    Read its message in the evidence, and reinstall it."""
    if build := case.failed_build:
        compiler = case.compiler
        culprit = (
            compiler.helpers[-1] if build.stage == "link" and compiler.helpers else compiler.tool
        )
        fix, commands = _reinstall(case, culprit)
        yield fail(
            f"{case.compiler_name} cannot {build.stage} a vector add for sm_{build.arch}",
            provenance(culprit) if culprit else None,
            excerpt(build.error or ""),
            fix=fix,
            commands=commands,
            culprit=culprit.path if culprit else None,
        )


@rule("compiler.ok", "build")
def working(case: Case) -> Findings:
    """The compiler built the kernel for every architecture that was asked of it."""
    compiler = case.compiler
    if (tool := compiler.tool) and set(case.archs) <= {build.arch for build in compiler.builds}:
        hidden = case.facts.component("tileiras" if case.check.is_tile else case.check.track).hidden
        hides = f"; hides {plural(len(hidden), 'other copy')}" if hidden else ""
        note = f"; {compiler.note}" if compiler.note else ""
        helpers = (h for h in compiler.helpers if h.source != "another host compiler")
        yield ok(
            f"{tool.version or 'version unknown'}  {provenance(tool)}{hides}{note}",
            f"built for {sm_list(case.archs)} by {tool.path}",
            *(f"with {copy.path} {copy.version or ''}".strip() for copy in helpers),
            *(f"hides {copy.path} {copy.version or ''}".strip() for copy in hidden),
        )
