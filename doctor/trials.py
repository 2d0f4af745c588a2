"""Proves fixes: runs a failed check again with the variables that a rule proposes."""

from dataclasses import replace

from cudadoctor.examine import Examination
from cudadoctor.facts import Facts, Trial
from cudadoctor.findings import Finding
from cudadoctor.judge import judge
from cudadoctor.pathfinder.runner import Session
from cudadoctor.pathfinder.target import with_changes
from cudadoctor.pathfinder.variables import TOOLKIT, Changes
from cudadoctor.plan import Plan, narrowed
from cudadoctor.report import Report

_STEER_COMPILERS = {*TOOLKIT, "PATH", "LD_LIBRARY_PATH", "PYTHONPATH"}
_DEPTH = 2  # faults hidden one behind another


def with_trials(session: Session, report: Report[Facts], plan: Plan) -> Report[Facts]:
    trials: list[Trial] = []
    for finding in report.findings:
        for remedy in finding.remedies if finding.status in ("fail", "warn") else ():
            if not any((t.code, t.changes) == (finding.code, remedy.changes) for t in trials):
                further = _attempt(session, report, plan, finding, remedy.changes, _DEPTH)
                passed = further is not None
                trials.append(
                    Trial(
                        code=finding.code,
                        changes=remedy.changes,
                        passed=passed,
                        further=further or {},
                    )
                )
            if trials[-1].passed:
                break
    return judge(replace(report.facts, trials=tuple(trials)), plan) if trials else report


def _attempt(
    session: Session,
    report: Report[Facts],
    plan: Plan,
    finding: Finding,
    changes: Changes,
    depth: int,
) -> Changes | None:
    """What it took beyond `changes` for the check to pass, or None if it did not.

    A change that could steer the compilers must also leave each working one working.
    """
    checks = [finding.check]
    if finding.check == "gpu":  # which makes a context only for a kernel to run in
        checks += plan.tracks("run")[:1]
    if _STEER_COMPILERS & changes.keys():
        working = (f.check for f in report.findings if f.status == "pass")
        checks += [name for name in working if plan.checks[name].kind == "build"]
    trial = narrowed(plan, checks, report.facts.archs)
    trial = replace(trial, policy=replace(trial.policy, strict=False))
    target = with_changes(report.facts.target, changes)
    after = judge(Examination(session, target, trial).begin().facts(), trial)
    lingers = any((f.code, f.culprit) == (finding.code, finding.culprit) for f in after.findings)
    new_faults = [fault for fault in after.facts.faults if not report.facts.fault(fault.probe)]
    if after.passed and not (lingers or new_faults):
        return {}
    behind = next((f for f in after.failures if f.check == finding.check and f.remedies), None)
    if behind and depth and not lingers:
        more = behind.remedies[0].changes
        further = _attempt(session, report, plan, finding, changes | more, depth - 1)
        return None if further is None else more | further
    return None
