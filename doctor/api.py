"""`cudadoctor.check`, and the steps that it shares with the command line."""

from collections.abc import Sequence
from dataclasses import replace

from cudadoctor.examine import Examination, distribution_names
from cudadoctor.facts import Facts
from cudadoctor.pathfinder.errors import InputError
from cudadoctor.pathfinder.facts import Target
from cudadoctor.pathfinder.runner import DEFAULT_TIMEOUT, Session
from cudadoctor.pathfinder.target import find_target
from cudadoctor.plan import make_plan
from cudadoctor.policy import Policy, make_policy
from cudadoctor.report import Report
from cudadoctor.saved import FilePath, read_facts


def check(
    profile: str | Sequence[str] | None = None,
    *,
    python: FilePath | None = None,
    devices: Sequence[int] = (),
    archs: Sequence[str | int] = (),
    timeout: float | None = None,
    min_compute: str | float | None = None,
    cuda: str | None = None,
    toolkit: str | None = None,
    driver: str | None = None,
    min_gpus: int | None = None,
    min_memory: str | None = None,
    strict: bool | None = None,
    config: FilePath | None = None,
    machine: FilePath | None = None,
) -> Report[Facts]:
    """Do what `cudadoctor check` does; each argument is the option of that name.

    Every probe runs in a fresh process, so the caller may have started CUDA already, and is left
    as it was. A broken stack is a report that did not pass. Only bad input raises, InputError.
    """
    policy = make_policy(
        config,
        profiles=profile,
        devices=devices,
        archs=[archs] if isinstance(archs, str) else archs,
        timeout=timeout,
        min_compute=min_compute,
        cuda=cuda,
        toolkit=toolkit,
        driver=driver,
        min_gpus=min_gpus,
        min_memory=min_memory,
        strict=strict,
    )
    with Session() as session:
        return run_check(session, policy, python, machine)


def run_check(
    session: Session, policy: Policy, python: FilePath | None, machine: FilePath | None
) -> Report[Facts]:
    session.timeout = policy.timeout or DEFAULT_TIMEOUT  # for finding the target too
    if machine is None:
        return check_target(session, policy, find_target(session, python))
    if python is not None:
        raise InputError("--machine replays a saved report, so --python has nothing to examine")
    return replay(read_facts(machine), policy, str(machine))


def check_target(session: Session, policy: Policy, target: Target) -> Report[Facts]:
    session.timeout = policy.timeout or DEFAULT_TIMEOUT
    plan = make_plan(policy, distribution_names(target))
    examination = Examination(session, target, plan).begin()
    from cudadoctor.judge import judge  # the rules load while the compilers work
    from cudadoctor.trials import with_trials

    return with_trials(session, judge(examination.facts(), plan), plan)


def replay(facts: Facts, policy: Policy, name: str) -> Report[Facts]:
    from cudadoctor.judge import judge

    report = judge(facts, make_plan(policy, {*facts.distributions, *facts.programs}))
    note = f"A replay of {name}, saved on {facts.host.name or 'another machine'}. Nothing ran now."
    return replace(
        report,
        replay=True,
        assumptions=(note, *report.assumptions),
        summary=f"Replay. {report.summary}",
    )
