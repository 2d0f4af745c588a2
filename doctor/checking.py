"""A whole check, as the command line, the Python API and the pytest plugin all make it."""

from dataclasses import replace

from cudadoctor.examine import Examination, distribution_names
from cudadoctor.facts import Facts
from cudadoctor.pathfinder.errors import InputError
from cudadoctor.pathfinder.facts import Target
from cudadoctor.pathfinder.runner import DEFAULT_TIMEOUT, Session
from cudadoctor.pathfinder.target import find_target
from cudadoctor.plan import make_plan
from cudadoctor.policy import Policy
from cudadoctor.report import Report
from cudadoctor.saved import FilePath, read_facts


def run_check(
    session: Session, policy: Policy, python: FilePath | None, machine: FilePath | None
) -> Report[Facts]:
    if machine is None:
        return check_target(session, policy, open_target(session, policy, python))
    if python is not None:
        raise InputError("--machine replays a saved report, so --python has nothing to examine")
    return replay(read_facts(machine), policy, str(machine))


def open_target(session: Session, policy: Policy, python: FilePath | None) -> Target:
    """Put the session under the policy's deadline first, since finding a target is a probe."""
    session.timeout = policy.timeout or DEFAULT_TIMEOUT
    return find_target(session, python)


def check_target(session: Session, policy: Policy, target: Target) -> Report[Facts]:
    plan = make_plan(policy, distribution_names(target))
    examination = Examination(session, target, plan).begin()
    from cudadoctor.judge import judge  # the rules load while the compilers work
    from cudadoctor.trials import with_trials

    return with_trials(session, judge(examination.facts(), plan), plan)


def replay(facts: Facts, policy: Policy, name: str) -> Report[Facts]:
    from cudadoctor.judge import judge

    report = judge(facts, make_plan(policy, facts.present))
    note = f"A replay of {name}, saved on {facts.host.name or 'another machine'}. Nothing ran now."
    return replace(
        report,
        replay=True,
        assumptions=(note, *report.assumptions),
        summary=f"Replay. {report.summary}",
    )
