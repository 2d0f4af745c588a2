"""`cudadoctor check` and `cudadoctor fix`."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from cudadoctor.cli import options
from cudadoctor.cli.output import Output, note, progress, show, write
from cudadoctor.formats.lines import Line, row

if TYPE_CHECKING:
    from cudadoctor.pathfinder.runner import Session

_MOST_ROUNDS = 6


def check_options(parser: ArgumentParser) -> None:
    options.add(parser, "--profile --list-profiles --python --device --arch --timeout --machine")
    options.add(parser, "--min-compute --cuda --toolkit --driver --min-gpus --min-memory")
    options.add(parser, "--config --strict")
    options.add_verdict(parser)


def check(args: Namespace, session: Session) -> None:
    """Build and run kernels to prove that CUDA works.

    examples:
      cudadoctor check
      cudadoctor check --profile full --min-gpus 8 --format junit -o gpu.xml
      cudadoctor check --python ~/project/.venv --profile torch
      cudadoctor check --profile build --arch sm_90      needs no GPU
    """
    destination = Output(args.form, args.output, (args.machine, args.config))
    if args.list_profiles:
        _list_profiles(destination)
        return
    from cudadoctor.checking import run_check
    from cudadoctor.policy import make_policy

    policy = make_policy(
        args.config,
        profiles=args.profile,
        devices=args.device,
        archs=args.arch,
        timeout=args.timeout,
        min_compute=args.min_compute,
        cuda=args.cuda,
        toolkit=args.toolkit,
        driver=args.driver,
        min_gpus=args.min_gpus,
        min_memory=args.min_memory,
        strict=args.strict,
    )
    with progress() as session.on_wait:
        report = run_check(session, policy, args.python, args.machine)
    destination.verdict(report, args.verbose)


def _list_profiles(destination: Output) -> None:
    from cudadoctor.profiles import all_profiles, plugins

    profiles = {name: profile.description for name, profile in all_profiles().items()}
    broken = plugins()[1]

    def render(width: int | None) -> list[Line]:
        rows = profiles | {name: f"DOES NOT LOAD: {reason}" for name, reason in broken.items()}
        return [
            line for name, text in rows.items() for line in row([(name, "bold")], text, width, 17)
        ]

    destination.data({"profiles": profiles, "broken_plugins": broken}, render)


def fix_options(parser: ArgumentParser) -> None:
    options.add(parser, "--profile --python --timeout --config --shell")


def fix(args: Namespace, session: Session) -> None:
    """Print the changes of variables that were tried and work.

    It changes nothing itself. It exits 0 if a check passes with those changes.

    examples:
      eval "$(cudadoctor fix)"
      cudadoctor fix --profile full --shell fish | source
    """
    from cudadoctor.checking import check_target, open_target
    from cudadoctor.pathfinder.files import text_of
    from cudadoctor.pathfinder.target import with_changes
    from cudadoctor.pathfinder.variables import Changes
    from cudadoctor.policy import make_policy
    from cudadoctor.shell import shell_lines

    policy = make_policy(args.config, profiles=args.profile, timeout=args.timeout)
    changes: Changes = {}
    reasons: list[str] = []
    with progress() as session.on_wait:
        target = open_target(session, policy, args.python)
        # One fault can hide another, so check again after each change.
        while True:
            report = check_target(session, policy, with_changes(target, changes))
            proven = [finding for finding in report.findings if finding.fix_verified]
            if not proven or len(reasons) == _MOST_ROUNDS:
                break
            first = min(proven, key=lambda finding: finding.status != "fail")
            changes |= first.changes
            reasons.append(f"{first.summary} [{first.code}]")
    lines = shell_lines(changes, args.shell or text_of(f"/proc/{os.getppid()}/comm").strip())
    if os.isatty(1):
        show(lambda width: [[(line, "")] for line in lines])
    else:
        write(os.fsencode("".join(f"{line}\n" for line in lines)))
    for reason in reasons:
        note(f"# mends: {reason}")
    for finding in report.failures:
        note(f"# not mended: {finding.summary} [{finding.code}]. {finding.fix or ''}")
    if report.passed and not reasons:
        note("# nothing to fix")
    raise SystemExit(0 if report.passed else 1)
