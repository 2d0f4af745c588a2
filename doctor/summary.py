"""The last line of a check: exactly what is certified, and what is not."""

from cudadoctor.checks import SIMT_LABELS
from cudadoctor.facts import Facts
from cudadoctor.findings import Finding
from cudadoctor.plan import Plan
from cudadoctor.rules import State
from cudadoctor.words import sm_list

# For these a kernel runs through the toolchain's compiler, but the toolchain itself does not.
_REQUIREMENTS_ONLY = ("cuda-oxide", "cutile-rs")


def certified(plan: Plan, states: dict[str, State]) -> tuple[str, ...]:
    proofs = (*plan.tracks("run"), *plan.tracks("program"))
    return tuple(n for n in proofs if states[n].name == "passed" and n not in _REQUIREMENTS_ONLY)


def last_line(
    facts: Facts,
    plan: Plan,
    states: dict[str, State],
    passed: dict[str, bool],
    findings: list[Finding],
) -> str:
    failed = [name for name, good in passed.items() if not good]
    verdict = f"Not passed ({', '.join(failed)})" if failed else f"Passed ({', '.join(passed)})"
    if failed and not any(finding.status == "fail" for finding in findings):
        verdict += ": warnings fail a strict check"
    good = {name for name, state in states.items() if state.name == "passed"}
    sentences = [verdict, *_proofs(plan, good)]
    if "gpu" not in plan.checks and (builds := plan.tracks("build")):
        built = [plan.checks[f"{t}-build"].label for t in builds if f"{t}-build" in good]
        sentences += [f"{', '.join(built)} compiled for {sm_list(facts.archs)}"] if built else []
        sentences.append("Nothing ran, so nothing is certified")
    return ". ".join(sentences) + "."


def _proofs(plan: Plan, good: set[str]) -> list[str]:
    sentences = []
    if "nvrtc" in plan.checks:
        ran = ", ".join(label for name, label in SIMT_LABELS.items() if name in good)
        rest = "".join(f"; not {label}" for name, label in SIMT_LABELS.items() if name not in good)
        sentences.append(f"SIMT certified ({ran}{rest})" if ran else "SIMT not certified")
    others = [n for n in (*plan.tracks("run"), *plan.tracks("program")) if n not in SIMT_LABELS]
    for name in (name for name in others if name in _REQUIREMENTS_ONLY):
        met = {name, f"{name}-tools"} <= good
        sentences.append(f"{name}: requirements {'met' if met else 'not met'}")
    proofs = [name for name in others if name not in (*_REQUIREMENTS_ONLY, "stream")]
    for word, wanted in (("certified", True), ("not certified", False)):
        if labels := [plan.checks[name].label for name in proofs if (name in good) == wanted]:
            sentences.append(f"{', '.join(labels)} {word}")
    if "stream" in plan.checks and {"simt", "tile"} <= good and "stream" not in good:
        sentences.append("Sharing a stream not certified")
    return sentences
