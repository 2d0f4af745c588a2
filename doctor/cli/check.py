"""`cudadoctor check` and `cudadoctor fix`."""

import os
from typing import Annotated

import typer

from cudadoctor.cli import options
from cudadoctor.cli.options import examples, option
from cudadoctor.cli.output import Output, note, progress, show, write
from cudadoctor.formats.lines import Line, row

app = typer.Typer()
_MOST_ROUNDS = 6


@app.command(
    epilog=examples(
        "cudadoctor check",
        "cudadoctor check --profile full --min-gpus 8 --format junit -o gpu.xml",
        "cudadoctor check --python ~/project/.venv --profile torch",
        "cudadoctor check --profile build --arch sm_90      needs no GPU",
    )
)
def check(
    context: typer.Context,
    profile: options.Profiles = None,
    python: options.Python = None,
    device: Annotated[
        list[str] | None, option("--device", "N", "A CUDA device; may be repeated.")
    ] = None,
    arch: options.Archs = None,
    timeout: options.Timeout = None,
    min_compute: Annotated[
        str | None, option("--min-compute", "8.0", "The oldest GPU allowed.")
    ] = None,
    cuda: Annotated[str | None, option("--cuda", "SPEC", "The driver's CUDA version.")] = None,
    toolkit: Annotated[str | None, option("--toolkit", "SPEC", "The compilers' version.")] = None,
    driver: Annotated[str | None, option("--driver", "SPEC", "The driver's version.")] = None,
    min_gpus: Annotated[str | None, option("--min-gpus", "N", "The fewest GPUs allowed.")] = None,
    min_memory: Annotated[
        str | None, option("--min-memory", "40GiB", "The smallest GPU allowed.")
    ] = None,
    config: options.Config = None,
    strict: options.Strict = None,
    machine: options.Machine = None,
    list_profiles: Annotated[
        bool, typer.Option("--list-profiles", help="List the profiles.")
    ] = False,
    verbose: options.Verbose = False,
    form: options.Verdict = None,
    output: options.OutputFile = None,
) -> None:
    """Build and run kernels to prove that CUDA works."""
    destination = Output(form, output, (machine, config))
    if list_profiles:
        _list_profiles(destination)
        return
    from cudadoctor.api import run_check
    from cudadoctor.policy import make_policy

    policy = make_policy(
        config,
        profiles=profile,
        devices=device,
        archs=arch,
        timeout=timeout,
        min_compute=min_compute,
        cuda=cuda,
        toolkit=toolkit,
        driver=driver,
        min_gpus=min_gpus,
        min_memory=min_memory,
        strict=strict,
    )
    with progress() as context.obj.on_wait:
        report = run_check(context.obj, policy, python, machine)
    destination.verdict(report, verbose)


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


@app.command(epilog=examples('eval "$(cudadoctor fix)"', "cudadoctor fix --shell fish | source"))
def fix(
    context: typer.Context,
    profile: options.Profiles = None,
    python: options.Python = None,
    timeout: options.Timeout = None,
    config: options.Config = None,
    shell: Annotated[
        str | None, option("--shell", "NAME", "sh, fish or csh; else the caller's.")
    ] = None,
) -> None:
    """Print the changes of variables that were tried and work.

    It changes nothing itself. It exits 0 if a check passes with those changes.
    """
    from cudadoctor.api import check_target
    from cudadoctor.pathfinder.files import text_of
    from cudadoctor.pathfinder.target import find_target, with_changes
    from cudadoctor.pathfinder.variables import Changes
    from cudadoctor.policy import make_policy
    from cudadoctor.shell import shell_lines

    policy = make_policy(config, profiles=profile, timeout=timeout)
    changes: Changes = {}
    reasons: list[str] = []
    with progress() as context.obj.on_wait:
        target = find_target(context.obj, python)
        # One fault can hide another, so check again after each change.
        while True:
            report = check_target(context.obj, policy, with_changes(target, changes))
            proven = [finding for finding in report.findings if finding.fix_verified]
            if not proven or len(reasons) == _MOST_ROUNDS:
                break
            first = min(proven, key=lambda finding: finding.status != "fail")
            changes |= first.changes
            reasons.append(f"{first.summary} [{first.code}]")
    lines = shell_lines(changes, shell or text_of(f"/proc/{os.getppid()}/comm").strip())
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
