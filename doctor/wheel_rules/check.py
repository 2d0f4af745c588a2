"""Will this wheel install on that machine, and will its code run on that GPU?"""

from collections.abc import Iterator, Sequence

from cudadoctor.findings import fail, ok, warn
from cudadoctor.installers import another_build
from cudadoctor.pathfinder.architectures import Target
from cudadoctor.pathfinder.releases import (
    dotted,
    first_release_for_ptx,
    minimum_driver,
    numbers,
    paired_driver,
    release,
)
from cudadoctor.registry import Findings
from cudadoctor.report import Report
from cudadoctor.wheel_rules.case import Machine, WheelCase, WheelFacts, about, verdict
from cudadoctor.wheel_rules.case import check_rule as rule
from cudadoctor.wheels.builds import choices
from cudadoctor.wheels.coverage import Coverage, Level, of_package
from cudadoctor.wheels.facts import Artifact
from cudadoctor.words import plural, sm_list, some, targets_of


def judge_wheels(
    artifacts: Sequence[Artifact], machine: Machine, notes: tuple[str, ...], strict: bool
) -> Report[WheelFacts]:
    # A wheelhouse may hold one package for several platforms; an installer takes the one that fits.
    fitting = {a.name for a in artifacts if _fits(a, machine)}
    chosen = tuple(a for a in artifacts if _fits(a, machine) or a.name not in fitting)
    if left := len(artifacts) - len(chosen):
        notes = (*notes, f"Left out: {plural(left, 'wheel')} for other platforms.")
    findings = []
    for artifact in chosen:
        case = WheelCase(artifact, tuple(a for a in chosen if a is not artifact), machine)
        found = list(rule.run(case, "platform")) or list(rule.run(case, "wheel"))
        if not any(finding.status == "fail" for finding in found):
            found += rule.run(case, "verdict")
        findings += about(artifact, "wheel", found)
    first = next((f for f in findings if f.code == "wheel.no-gpu"), None)
    findings = [f for f in findings if f.code != "wheel.no-gpu" or f is first]
    facts = WheelFacts(machine=machine, artifacts=chosen)
    return verdict("wheel check", str(machine), facts, findings, strict, notes)


def _fits(artifact: Artifact, machine: Machine) -> bool:
    if not artifact.tags:
        return True
    from cudadoctor.wheels.tags import accepts

    return accepts(machine.target, machine.host, artifact.tags)


@rule("wheel.wrong-platform", "platform")
def wrong_platform(case: WheelCase) -> Findings:
    """The wheel is for another Python, processor or operating system, or for a newer glibc.

    Get the wheel whose tags fit the machine."""
    artifact, machine = case.artifact, case.machine
    host = machine.host
    here = f"Python {machine.target.version} on {host.machine} Linux, glibc {host.glibc}"
    fix = "Get the wheel that is built for this platform"
    built = {binary.machine for binary in artifact.binaries if binary.machine}
    if not _fits(artifact, machine):
        yield fail(f"its tags do not fit {here}", f"tags: {', '.join(artifact.tags)}", fix=fix)
    elif built and machine.host.machine not in built:
        yield fail(
            f"its binaries are for {some(sorted(built))}, not {machine.host.machine}", fix=fix
        )
    elif artifact.requires_python and not _allows(artifact.requires_python, machine.target.version):
        yield fail(
            f"it requires Python {artifact.requires_python}, not {machine.target.version}", fix=fix
        )


def _allows(specifier: str, version: str) -> bool:
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        return SpecifierSet(specifier).contains(version)
    except InvalidSpecifier:
        return True  # as pip has it


@rule("wheel.system-too-old", "wheel")
def system_too_old(case: WheelCase) -> Findings:
    """A library in the wheel needs newer symbols than the machine's glibc or libstdc++ has,
    whatever the wheel's tag claims.

    Use a newer distribution or container, or a wheel that was built on an older one."""
    host, binaries = case.machine.host, case.artifact.binaries
    have = {v.partition("_")[0]: v for v in (*host.libstdcxx, f"GLIBC_{host.glibc}") if numbers(v)}
    if any(binary.soname == "libstdc++.so.6" for binary in binaries):
        have = {"GLIBC": have["GLIBC"]} if "GLIBC" in have else {}

    def lacking(needs: tuple[str, ...]) -> list[str]:
        return [v for v in needs if numbers(v) > numbers(have.get(v.partition("_")[0], v))]

    for group in choices(binary for binary in binaries if binary.machine == host.machine):
        if all(lacking(binary.versions_needed) for binary in group):
            version = lacking(group[0].versions_needed)[0]
            yield fail(
                f"it needs {version}, and the machine has {have[version.partition('_')[0]]}",
                f"needed by {group[0].name}",
                fix="Use a newer distribution or container, or a wheel built on an older one",
                culprit=group[0].name,
            )
            return


@rule("wheel.cpu-only", "wheel")
def cpu_only(case: WheelCase) -> Findings:
    """This is a build of a GPU framework that has no CUDA support. It installs, and runs on the
    CPU. Where the package's name says so, or a plugin adds CUDA, it is only a warning.

    `cudadoctor wheel pick` names the CUDA build."""
    name = case.artifact.name or ""
    plugins = (*(other.name or "" for other in case.others), *case.machine.distributions)
    bare_jax = name == "jaxlib" and not any(other.startswith("jax-cuda") for other in plugins)
    if case.artifact.cpu_only or bare_jax:
        status = fail if name.startswith("torch") else warn
        yield status(
            "this is a CPU-only build; it will not use the GPU",
            fix=another_build(case.artifact.name),
        )


def _driver_is_too_old(case: WheelCase) -> bool:
    driver = case.machine.driver
    return driver is not None and release(case.artifact.cuda)[0] > driver[0]


@rule("wheel.driver-too-old", "wheel")
def driver_too_old(case: WheelCase) -> Findings:
    """The wheel was built for a newer CUDA major than the driver supports.

    Upgrade the driver, or use a build for the driver's major."""
    if _driver_is_too_old(case):
        branch = minimum_driver(release(case.artifact.cuda)[0])
        yield fail(
            f"it is built for CUDA {case.artifact.cuda}, "
            f"and the driver supports {case.machine.driver_cuda}",
            f"the CUDA version is that of {case.artifact.cuda_clue}",
            fix=f"{another_build(case.artifact.name)}, "
            f"or upgrade the driver{f' to {branch} or newer' if branch else ''}",
        )


def _has_code(artifact: Artifact) -> bool:
    return any(binary.code.sizes for binary in artifact.binaries)


@rule("wheel.no-gpu", "wheel")
def no_gpu(case: WheelCase) -> Findings:
    """There is GPU code to judge, and no GPU to judge it for. That does not pass.

    Describe the machine with --arch and --driver-cuda, or give its report with --machine."""
    if _has_code(case.artifact) and not case.machine.archs:
        fix = (
            "Describe the GPU, as in --arch sm_90 --driver-cuda 12.4, or give --machine REPORT.json"
        )
        yield fail("no GPU was found to judge the code for", fix=fix)


def _at(case: WheelCase, level: Level) -> Iterator[tuple[int, list[Coverage]]]:
    """Each GPU whose worst coverage is `level`, with the libraries concerned."""
    for arch in () if _driver_is_too_old(case) else case.machine.archs:
        found = of_package(case.artifact.binaries, arch, case.machine.driver)
        if found and found[0].level == level:
            yield arch, [coverage for coverage in found if coverage.level == level]


def holdings(found: list[Coverage]) -> str:
    return "\n".join(f"{c.binary.name} has {targets_of(c.binary)}" for c in found[:4])


@rule("wheel.no-kernels", "wheel")
def no_kernels(case: WheelCase) -> Findings:
    """A library holds no code that this GPU can run, so using it ends in "no kernel image is
    available". A cubin runs on its own major only; an `a` target on its own chip only.

    Use a build that lists the GPU's architecture."""
    for arch, found in _at(case, "none"):
        optional = all(coverage.is_optional for coverage in found)
        yield (warn if optional else fail)(
            f"no code for sm_{arch}" + ", but it works without its kernels" * optional,
            holdings(found),
            fix=another_build(case.artifact.name),
            culprit=found[0].binary.name,
        )


@rule("wheel.ptx-too-new", "wheel")
def ptx_too_new(case: WheelCase) -> Findings:
    """The only code that suits this GPU is PTX, of a newer version than the driver can compile.

    Upgrade the driver, or use a build with a cubin for the GPU."""
    for arch, found in _at(case, "old-driver"):
        isa = max(Target.parse(text).isa for text in found[0].binary.code.sizes)
        cuda = first_release_for_ptx(isa)
        yield fail(
            f"sm_{arch} has only PTX {dotted(isa)}, "
            f"which a CUDA {case.machine.driver_cuda} driver cannot compile",
            holdings(found),
            fix=f"Upgrade the driver{f' to {paired_driver(cuda)} or newer' if cuda else ''}",
            culprit=found[0].binary.name,
        )


@rule("wheel.unknown-code", "wheel")
def unknown_code(case: WheelCase) -> Findings:
    """A library holds GPU code that cudadoctor cannot judge: an entry of an unknown kind, or only
    LTO or Tile IR. What is unknown does not pass.

    Upgrade cudadoctor, or try the wheel on the GPU."""
    for arch, found in _at(case, "unknown"):
        fix = "Upgrade cudadoctor, or try the wheel on the GPU"
        yield fail(f"unknown for sm_{arch}", holdings(found), fix=fix, culprit=found[0].binary.name)


@rule("wheel.partial", "wheel")
def partial(case: WheelCase) -> Findings:
    """Some of the wheel's kernels have no code for this GPU. Whatever uses those will fail.

    It may not matter to you; test the features that you need."""
    for arch, found in _at(case, "partial"):
        counts = (f"{c.binary.name}: {c.usable} of {plural(c.total, 'fatbin')}" for c in found[:4])
        yield warn(
            f"only part of its code runs on sm_{arch}", *counts, culprit=found[0].binary.name
        )


@rule("wheel.ok", "verdict")
def fine(case: WheelCase) -> Findings:
    """The wheel fits the machine. Kernels that are compiled at run time, by NVRTC or Triton, leave
    nothing in a wheel to judge."""
    native, jit = ([arch for arch, _ in _at(case, level)] for level in ("native", "jit"))
    parts = [f"native on {sm_list(native)}"] if native else []
    parts += [f"by JIT on {sm_list(jit)}, so its first start is slow"] if jit else []
    if not _has_code(case.artifact):
        parts.append("fits; no compiled GPU code")
    if cuda := case.artifact.cuda:
        branch = minimum_driver(release(cuda)[0])
        parts.append(f"CUDA {cuda}" + (f", driver {branch} or newer" if branch else ""))
    yield ok("; ".join(parts) or "fits")
