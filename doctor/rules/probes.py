"""A probe hung, crashed or raised an error."""

from dataclasses import replace

from cudadoctor.findings import Finding, Remedy, finding
from cudadoctor.installers import pip
from cudadoctor.pathfinder.facts import Fault
from cudadoctor.registry import Findings
from cudadoctor.rules.case import Case, rule
from cudadoctor.rules.remedies import on_host
from cudadoctor.words import excerpt

_BINDINGS = ["cuda-bindings", "cuda-pathfinder"]
_IMPORTS = {"nvml": ["nvidia-ml-py"], "cuda-tile": ["cuda-tile", "typing-extensions"]}
_EVERY_KIND = ("machine", "build", "run", "program", "rust", "advice")


def _suspect(case: Case, fault: Fault) -> str:
    if fault.probe in ("driver", "nvml"):
        copy = case.facts.component(fault.probe).winner
    elif fault.step.startswith("loading "):
        component = case.facts.component(fault.step.removeprefix("loading "))
        copy = next((c for c in component.copies if c.defect), None) or next(
            iter(component.copies), None
        )
    else:
        copy = case.compiler.tool
    return copy.path if copy else fault.probe


def _report(case: Case, fault: Fault, what: str, fix: str, culprit: str) -> Finding:
    advisory = case.check.kind == "advice" and case.check.name != "jit"
    return finding(
        "warn" if advisory else "fail",
        f"the {fault.probe} probe {what} ({fault.step})",
        fault.detail,
        None if culprit in (fault.probe, fault.detail) else f"using {culprit}",
        excerpt(fault.output),
        fix=fix,
        culprit=culprit,
    )


@rule("probe.timeout", *_EVERY_KIND)
def timeout(case: Case) -> Findings:
    """A probe gave no answer before its deadline, and was killed. A driver call that hangs
    usually means a GPU in a bad state; a slow network disk can hold up any probe.

    Look for Xid lines in `dmesg`. If the machine is only slow, raise --timeout."""
    for fault in case.faults("timeout"):
        fix = "If the machine is only slow, raise --timeout"
        if fault.probe in ("driver", "nvml"):
            fix = on_host(case, f"Look for Xid lines in `dmesg`, and reboot. {fix}")
        yield _report(case, fault, "hung", fix, _suspect(case, fault))


@rule("probe.crash", *_EVERY_KIND)
def crash(case: Case) -> Findings:
    """Native code killed a probe's process. Programs that use the same library die the same way.

    Reinstall the library that the finding names, and check LD_PRELOAD."""
    for fault in case.faults("crash"):
        culprit = _suspect(case, fault)
        yield _report(case, fault, "crashed", f"Reinstall {culprit}", culprit)


@rule("probe.error", *_EVERY_KIND)
def error(case: Case) -> Findings:
    """A probe raised a Python error, most often because a `cuda` package does not import.

    Reinstall the package that the error names."""
    explained = any(
        state.cause in ("package.shadowed", "probe.error") for state in case.states.values()
    )
    for fault in () if explained and case.check.name == "toolkit" else case.faults("error"):
        found = _report(case, fault, "failed", "Mend what the error names", fault.detail)
        commands: tuple[str, ...] = ()
        remedies: tuple[Remedy, ...] = ()
        importing = fault.detail.startswith(("ImportError", "ModuleNotFound"))
        if fault.probe == "cuda-tile":
            names = [name for name in case.variables if name.startswith("CUDA_TILE_")]
            remedies = tuple(Remedy(f"Unset {name}", {name: None}) for name in names)
        if importing and (case.facts.target.own or fault.probe == "cuda-tile"):
            names, have = _IMPORTS.get(fault.probe, _BINDINGS), case.facts.distributions
            pins = [f"{name}=={have[name]}" if name in have else name for name in names]
            commands = (pip(case.facts.target, "--force-reinstall", "--no-deps", *pins),)
        yield replace(found, commands=commands, remedies=remedies)
