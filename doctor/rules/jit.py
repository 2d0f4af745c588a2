"""The driver's own compiler, which turns PTX into code for the GPU."""

from cudadoctor.findings import Remedy, fail, warn
from cudadoctor.pathfinder import codes
from cudadoctor.pathfinder.releases import dotted, first_release_for_ptx, paired_driver, release
from cudadoctor.pathfinder.variables import DISABLE_JIT, FORCE_JIT
from cudadoctor.registry import Findings
from cudadoctor.rules.case import Case, rule
from cudadoctor.rules.remedies import on_host, upgrade_driver
from cudadoctor.words import excerpt


def _unsetting(case: Case, names: tuple[str, ...]) -> tuple[str, Remedy] | None:
    if not (on := [name for name in names if case.variables.get(name, "0") not in ("", "0")]):
        return None
    return on[0], Remedy(f"Unset {' and '.join(on)}", dict.fromkeys(on))


@rule("env.jit-forced", "jit", "program")
def forced(case: Case) -> Findings:
    """CUDA_FORCE_PTX_JIT makes the driver ignore the compiled code in libraries and use only
    their PTX. torch and others ship none, so they fail with "no kernel image is available".

    Unset it. It is meant for testing whether a build will run on future GPUs."""
    outcome = case.facts.programs.get(case.check.name)
    refused = [run.error for _, run in case.refusals(codes.NO_BINARY_FOR_GPU, "fatbin")]
    if (found := _unsetting(case, FORCE_JIT)) and (refused or (outcome and outcome.error)):
        name, remedy = found
        yield fail(
            f"{name} makes the driver refuse compiled code, so libraries without PTX cannot run",
            f"{name}={case.variables[name]}",
            excerpt(outcome.error or "", 3)
            if outcome
            else f"given a fatbin that holds a good cubin, {refused[0]}",
            fix=remedy.text,
            culprit=name,
            remedies=(remedy,),
        )


@rule("env.jit-disabled", "jit", "rust-nvptx")
def disabled(case: Case) -> Findings:
    """CUDA_DISABLE_PTX_JIT turns the driver's compiler off. Cubins run; PTX does not load.

    Unset it, unless that is what you want."""
    for _, run in case.refusals(codes.JIT_COMPILATION_DISABLED)[:1]:
        name, remedy = _unsetting(case, DISABLE_JIT) or (DISABLE_JIT[0], None)
        yield (warn if case.check.name == "jit" else fail)(
            f"{name} turns the driver's compiler off, so PTX will not load",
            run.error,
            fix=f"Unset {name}",
            culprit=name,
            remedies=(remedy,) if remedy else (),
        )


@rule("jit.ptx-too-new", "jit", "cuda-oxide", "rust-nvptx")
def too_new(case: Case) -> Findings:
    """The compiler is newer than the driver, within one major. Its cubins run, and its PTX does
    not load (error 222). That matters only to programs that hand PTX to the driver.

    Upgrade the driver, or use a compiler no newer than the driver's CUDA version."""
    advice = case.check.name == "jit"
    tracks = () if advice else (case.check.track, f"{case.check.track}-ptx")
    for _, run in case.refusals(codes.UNSUPPORTED_PTX_VERSION, *tracks)[:1]:
        compiler = case.facts.compilers[run.track.removesuffix("-ptx")]
        needs = first_release_for_ptx(release(compiler.ptx))
        maker = f"{compiler.track.upper()} {dotted(compiler.tool.release)}" if compiler.tool else ""
        yield (warn if advice else fail)(
            f"PTX {compiler.ptx}{f' from {maker}' * advice} will not load on this "
            f"CUDA {dotted(case.driver_cuda)} driver{'; cubins do' * advice}",
            run.error,
            fix=upgrade_driver(case, needs and paired_driver(needs))
            + (", if you need PTX" if advice else f", or use CUDA {dotted(case.driver_cuda)}"),
            culprit=compiler.tool.path if compiler.tool else None,
        )


@rule("driver.incomplete", "jit", "run")
def incomplete(case: Case) -> Findings:
    """One of the compiler libraries that come with the driver is missing (error 221):
    libnvidia-ptxjitcompiler for PTX, libnvidia-tileiras for Tile. Old container toolkits and
    partial cuda-compat packages leave them out.

    Install the whole driver, and upgrade the NVIDIA Container Toolkit."""
    for _, run in case.refusals(codes.JIT_COMPILER_NOT_FOUND)[:1]:
        tile = case.check.is_tile
        library = "libnvidia-tileiras.so" if tile else "libnvidia-ptxjitcompiler.so.1"
        mend = (
            "Upgrade the NVIDIA Container Toolkit"
            if case.host.container
            else "Reinstall the driver"
        )
        yield fail(
            f"the driver lacks its {library}",
            run.error,
            f"it belongs beside {case.libcuda_path}, at the same version",
            fix=on_host(case, mend),
            culprit=library,
        )
