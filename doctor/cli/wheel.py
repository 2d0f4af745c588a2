"""`cudadoctor wheel show`, `check`, `lint` and `pick`."""

from __future__ import annotations

import os
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from cudadoctor.cli import options
from cudadoctor.cli.output import Output, progress
from cudadoctor.pathfinder.errors import InputError
from cudadoctor.pathfinder.files import names_in

if TYPE_CHECKING:
    from cudadoctor.pathfinder.runner import Session
    from cudadoctor.wheel_rules.case import Machine
    from cudadoctor.wheels.facts import Artifact

_FILE_LIKE = re.compile(r"^[.~]|/|\.(whl|so(\.\d+)*|cubin|ptx|fatbin|txt)$")


def _wheels_in(folder: str) -> list[str]:
    return [os.path.join(folder, file) for file in names_in(folder) if file.endswith(".whl")]


def _read(names: Sequence[str], tell: Callable[[str], None]) -> list[Artifact]:
    from cudadoctor.wheels.files import read_file

    paths = []
    for name in names:
        if os.path.isdir(name) and not _wheels_in(name):
            raise InputError(f"the folder {name} holds no wheel")
        paths += _wheels_in(name) or [name]
    return [read_file(path, tell) for path in dict.fromkeys(paths)]


def _machine(args: Namespace, session: Session) -> Callable[[], tuple[Machine, tuple[str, ...]]]:
    """Starts to probe this machine for what is not described. The result waits for that."""
    from cudadoctor import values
    from cudadoctor.pathfinder.survey import Survey
    from cudadoctor.pathfinder.target import find_target
    from cudadoctor.wheel_rules.case import describe_machine

    archs = values.archs(args.arch)
    driver = None if args.driver_cuda is None else values.cuda_release(args.driver_cuda)
    if args.machine is not None:
        from cudadoctor.saved import read_facts

        if args.python:
            raise InputError("--machine has its own Python, so --python has nothing to add")
        facts = read_facts(args.machine)
        return lambda: describe_machine(facts, args.machine, archs, driver)
    survey = Survey(session, find_target(session, args.python))
    survey.start_machine()
    if not (archs and driver):
        survey.start("driver", "cudadoctor.pathfinder.driver:start")
        survey.start_nvml()
    return lambda: describe_machine(survey.inventory(), None, archs, driver)


def show_options(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="a wheel, library, cubin or PTX")
    options.add_report(parser)


def show(args: Namespace, session: Session) -> None:
    """List the GPU code in a file, and the GPUs that it runs on.

    examples:
      cudadoctor wheel show dist/*.whl
      cudadoctor wheel show libkernels.so
    """
    from cudadoctor.formats import contents

    destination = Output(args.form, args.output, args.files)
    with progress() as tell:
        shown = [contents.Contents.of(artifact) for artifact in _read(args.files, tell)]
    destination.data({"files": tuple(shown)}, lambda width: contents.render(shown, width))


def check_options(parser: ArgumentParser) -> None:
    parser.add_argument("items", nargs="*", metavar="FILE|DIR|REQUIREMENT")
    options.add(parser, "--requirement --no-deps --arch --driver-cuda --machine --python --strict")
    options.add_verdict(parser)


def check(args: Namespace, session: Session) -> None:
    """Say whether wheels will run on a GPU. Nothing is installed.

    examples:
      cudadoctor wheel check wheelhouse/
      cudadoctor wheel check "torchvision==0.20.1" --no-deps --arch sm_120
      cudadoctor wheel check -r requirements.txt --machine node.json
    """
    if not (args.items or args.requirement):
        raise InputError("give a wheel, a folder, a requirement or -r FILE")
    destination = Output(args.form, args.output, (*args.items, *args.requirement, args.machine))
    files = list(filter(_is_path, args.items))
    wanted = [item.strip() for item in args.items if item not in files]
    described = _machine(args, session)
    with progress() as tell:
        session.on_wait = tell
        artifacts = _read(files, tell)
        machine, notes = described()
        if wanted or args.requirement:
            paths = _download(args, session, machine, wanted)
            artifacts += _read(paths, tell)
    from cudadoctor.wheel_rules.check import judge_wheels

    destination.verdict(judge_wheels(artifacts, machine, notes, bool(args.strict)), args.verbose)


def _is_path(item: str) -> bool:
    """A folder called `torch` with no wheel in it does not hide the requirement `torch`."""
    linked = "://" in item or " @ " in item
    return os.path.isfile(item) or bool(
        _wheels_in(item) or (not linked and _FILE_LIKE.search(item))
    )


def _download(args: Namespace, session: Session, machine: Machine, wanted: list[str]) -> list[str]:
    from cudadoctor.wheels.download import download
    from cudadoctor.wheels.tags import pip_options

    elsewhere = args.machine or not machine.target.own
    arguments = pip_options(machine.target, machine.host) if elsewhere else []
    arguments += ["--no-deps"] if args.no_deps else []
    arguments += [f"--requirement={name}" for name in args.requirement]
    if not (paths := download(session, [*arguments, "--", *wanted])):
        raise InputError("the requirements name no package for this machine")
    return paths


def lint_options(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE")
    options.add(parser, "--arch --strict")
    options.add_verdict(parser)


def lint(args: Namespace, session: Session) -> None:
    """Gate the release of a GPU wheel. --arch names what it promises.

    examples:
      cudadoctor wheel lint dist/*.whl --arch sm_80 --arch sm_90
    """
    from cudadoctor import values
    from cudadoctor.wheel_rules.lint import lint_wheels

    destination, archs = Output(args.form, args.output, args.files), values.archs(args.arch)
    with progress() as tell:
        artifacts = _read(args.files, tell)
    destination.verdict(lint_wheels(artifacts, archs, bool(args.strict)), args.verbose)


def pick_options(parser: ArgumentParser) -> None:
    package = parser.add_argument("package", metavar="torch|jax|cupy|onnxruntime|tile")
    options.complete(package, lambda: str(package.metavar).split("|"))
    options.add(parser, "--arch --driver-cuda --machine --python")
    options.add_verdict(parser)


def pick(args: Namespace, session: Session) -> None:
    """Give the install command that fits the driver and the GPUs.

    examples:
      cudadoctor wheel pick torch
      cudadoctor wheel pick jax --arch sm_61 --driver-cuda 12.4
    """
    destination = Output(args.form, args.output, (args.machine,))
    described = _machine(args, session)
    from cudadoctor.wheel_rules.pick import pick_build

    destination.verdict(pick_build(args.package, *described()), verbose=True)
