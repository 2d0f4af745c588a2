"""`cudadoctor wheel show`, `check`, `lint` and `pick`."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from cudadoctor.cli import options
from cudadoctor.cli.options import examples, option
from cudadoctor.cli.output import Output, progress
from cudadoctor.pathfinder.errors import InputError

if TYPE_CHECKING:
    from cudadoctor.pathfinder.runner import Session
    from cudadoctor.wheel_rules.case import Machine
    from cudadoctor.wheels.facts import Artifact

app = typer.Typer(no_args_is_help=True, help="Look into GPU wheels before installing them.")
Files = Annotated[
    list[str], typer.Argument(metavar="FILE...", help="Wheels, libraries, cubins or PTX.")
]
_FILE_LIKE = re.compile(r"^[./~]|\.(whl|so(\.\d+)*|cubin|ptx|fatbin|txt)$")


def _wheels_in(name: str) -> list[str]:
    from cudadoctor.pathfinder.files import names_in

    if not os.path.isdir(name):
        return [name]
    if not (
        found := [os.path.join(name, file) for file in names_in(name) if file.endswith(".whl")]
    ):
        raise InputError(f"the folder {name} holds no wheel")
    return found


def _read(names: Sequence[str], tell: Callable[[str], None]) -> list[Artifact]:
    from cudadoctor.wheels.files import read_file

    return [
        read_file(path, tell)
        for path in dict.fromkeys(p for name in names for p in _wheels_in(name))
    ]


def _machine(
    session: Session,
    python: str | None,
    saved: str | None,
    arch: list[str] | None,
    cuda: str | None,
) -> Callable[[], tuple[Machine, tuple[str, ...]]]:
    """Starts to probe this machine for what is not described. The result waits for that."""
    from cudadoctor import values
    from cudadoctor.pathfinder.survey import Survey
    from cudadoctor.pathfinder.target import find_target
    from cudadoctor.wheel_rules.case import describe_machine

    archs, driver = values.archs(arch or ()), None if cuda is None else values.cuda_release(cuda)
    if saved:
        from cudadoctor.saved import read_facts

        if python:
            raise InputError("--machine has its own Python, so --python has nothing to add")
        facts = read_facts(saved)
        return lambda: describe_machine(facts, saved, archs, driver)
    survey = Survey(session, find_target(session, python))
    survey.start_machine()
    if not (archs and driver):
        survey.start("driver", "cudadoctor.pathfinder.driver:start")
        survey.start_nvml()
    return lambda: describe_machine(survey.inventory(), None, archs, driver)


@app.command(
    epilog=examples("cudadoctor wheel show dist/*.whl", "cudadoctor wheel show libkernels.so")
)
def show(files: Files, form: options.Data = None, output: options.OutputFile = None) -> None:
    """List the GPU code in a file, and the GPUs that it runs on."""
    from cudadoctor.formats import contents

    destination = Output(form, output, files)
    with progress() as tell:
        shown = [contents.Contents.of(artifact) for artifact in _read(files, tell)]
    destination.data({"files": tuple(shown)}, lambda width: contents.render(shown, width))


@app.command(
    epilog=examples(
        "cudadoctor wheel check wheelhouse/",
        'cudadoctor wheel check "torchvision==0.20.1" --no-deps --arch sm_120 --driver-cuda 12.8',
        "cudadoctor wheel check -r requirements.txt --machine node.json",
    )
)
def check(
    context: typer.Context,
    items: Annotated[list[str] | None, typer.Argument(metavar="FILE|DIR|REQUIREMENT...")] = None,
    requirements: Annotated[
        list[str] | None,
        typer.Option("-r", "--requirement", metavar="FILE", help="A requirements file."),
    ] = None,
    no_deps: Annotated[
        bool, typer.Option("--no-deps", help="Download only what is named.")
    ] = False,
    arch: options.Archs = None,
    driver_cuda: options.DriverCuda = None,
    machine: options.Machine = None,
    python: options.Python = None,
    strict: options.Strict = None,
    verbose: options.Verbose = False,
    form: options.Verdict = None,
    output: options.OutputFile = None,
) -> None:
    """Say whether wheels will run on a GPU. Nothing is installed."""
    items, requirements = items or [], requirements or []
    destination = Output(form, output, (*items, *requirements, machine))
    files = [item for item in items if _is_path(item)]
    wanted = [item.strip() for item in items if item not in files]
    if not (items or requirements):
        raise InputError("give a wheel, a folder, a requirement or -r FILE")
    described = _machine(context.obj, python, machine, arch, driver_cuda)
    with progress() as tell:
        context.obj.on_wait = tell
        artifacts = _read(files, tell)
        found, notes = described()
        if wanted or requirements:
            asked = [*["--no-deps"] * no_deps, *(f"--requirement={name}" for name in requirements)]
            artifacts += _download(context.obj, found, bool(machine), [*asked, "--", *wanted], tell)
    from cudadoctor.wheel_rules.check import judge_wheels

    destination.verdict(judge_wheels(artifacts, found, notes, bool(strict)), verbose)


def _is_path(item: str) -> bool:
    """A folder called `torch` with no wheel in it does not hide the requirement `torch`."""
    if os.path.isdir(item):
        return (
            "/" in item or item[0] == "." or any(name.endswith(".whl") for name in os.listdir(item))
        )
    return os.path.exists(item) or (
        "://" not in item and bool(_FILE_LIKE.search(item) or "/" in item)
    )


def _download(
    session: Session,
    machine: Machine,
    saved: bool,
    arguments: list[str],
    tell: Callable[[str], None],
) -> list[Artifact]:
    from dataclasses import replace

    from cudadoctor.wheels.download import download
    from cudadoctor.wheels.tags import pip_options

    platform = pip_options(machine.target, machine.host) if saved or not machine.target.own else []
    if not (paths := download(session, [*platform, *arguments])):
        raise InputError("the requirements name no package for this machine")
    return [replace(found, path=os.path.basename(found.path)) for found in _read(paths, tell)]


@app.command(epilog=examples("cudadoctor wheel lint dist/*.whl --arch sm_80 --arch sm_90"))
def lint(
    files: Files,
    arch: Annotated[
        list[str] | None, option("--arch", "sm_90", "An architecture that you promise.")
    ] = None,
    strict: options.Strict = None,
    verbose: options.Verbose = False,
    form: options.Verdict = None,
    output: options.OutputFile = None,
) -> None:
    """Gate the release of a GPU wheel."""
    from cudadoctor import values
    from cudadoctor.wheel_rules.lint import lint_wheels

    destination, archs = Output(form, output, files), values.archs(arch or ())
    with progress() as tell:
        artifacts = _read(files, tell)
    destination.verdict(lint_wheels(artifacts, archs, bool(strict)), verbose)


@app.command(
    epilog=examples(
        "cudadoctor wheel pick torch", "cudadoctor wheel pick jax --arch sm_61 --driver-cuda 12.4"
    )
)
def pick(
    context: typer.Context,
    package: Annotated[str, typer.Argument(metavar="torch|jax|cupy|onnxruntime|tile")],
    arch: options.Archs = None,
    driver_cuda: options.DriverCuda = None,
    machine: options.Machine = None,
    python: options.Python = None,
    form: options.Verdict = None,
    output: options.OutputFile = None,
) -> None:
    """Give the install command that fits the driver and the GPUs."""
    destination = Output(form, output, (machine,))
    described = _machine(context.obj, python, machine, arch, driver_cuda)
    from cudadoctor.wheel_rules.pick import pick_build

    destination.verdict(pick_build(package, *described()), verbose=True)
