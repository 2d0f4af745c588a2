"""`cudadoctor which`."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from cudadoctor.cli import options
from cudadoctor.cli.output import Output, progress
from cudadoctor.formats.lines import Line, paragraph, row
from cudadoctor.pathfinder.errors import InputError

if TYPE_CHECKING:
    from cudadoctor.pathfinder.facts import Component, Copy, Inventory
    from cudadoctor.pathfinder.process import LoadedLibraries
    from cudadoctor.pathfinder.runner import Session

_INDENT = 11
_ALIASES = {"cuda": "driver", "nvidia-ml": "nvml", "device": "libdevice", "toolkits": "toolkit"}


def _names() -> list[str]:
    from cudadoctor.pathfinder.catalog import CATALOG

    return [*CATALOG, "toolkit"]


def _component(typed: str) -> str:
    """``NVRTC``, ``libnvrtc`` and ``libnvrtc.so.13`` all name one component."""
    from fnmatch import fnmatch

    from cudadoctor.pathfinder.catalog import CATALOG
    from cudadoctor.values import nearest

    for name, entry in CATALOG.items():
        if typed == entry.file or fnmatch(typed, entry.windows):
            return name
    name = typed.strip().lower().partition(".")[0].removeprefix("lib")
    if (name := _ALIASES.get(name, name)) not in _names():
        raise nearest("component", typed, _names())
    return name


def which_options(parser: ArgumentParser) -> None:
    about = "driver, nvrtc, nvvm, nvcc, tileiras, toolkit..."
    options.complete(
        parser.add_argument("component", nargs="?", metavar="COMPONENT", help=about), _names
    )
    options.add(parser, "--python --pid")
    options.add_report(parser)


def which(args: Namespace, session: Session) -> None:
    """Show every copy of a component, and which one wins.

    It does not start CUDA. It exits 1 if a component that you name is not found.

    examples:
      cudadoctor which
      cudadoctor which nvrtc --python ~/project/.venv
      cudadoctor which --pid 4242
    """
    destination = Output(args.form, args.output)
    names = _names() if args.component is None else [_component(args.component)]
    if args.pid is not None:
        if args.python:
            raise InputError("--pid shows a running process, so --python has nothing to examine")
        _show_process(args.pid, None if args.component is None else names[0], destination)
        return
    from cudadoctor.pathfinder.survey import survey
    from cudadoctor.pathfinder.target import find_target

    with progress() as session.on_wait:
        found = survey(session, find_target(session, args.python), start_cuda=False, names=names)
    components = {name: found.component(name) for name in names if name != "toolkit"}
    toolkits = found.toolkits if "toolkit" in names else ()
    document = {
        "target": found.target,
        "components": components,
        "toolkits": toolkits,
        "faults": found.faults,
    }
    destination.data(document, lambda width: _render(found, names, width))
    if args.component and not (toolkits or any(c.winner for c in components.values())):
        raise SystemExit(1)


def _copy(copy: Copy) -> str:
    origin = " ".join(
        filter(None, (copy.origin if copy.origin in ("wheel", "conda") else "", copy.source))
    )
    defect = f", {copy.defect}" if copy.defect else ""
    return f"{copy.version or '?'}  {copy.path}  ({origin or 'system'}{defect})"


def _render(found: Inventory, names: list[str], width: int | None) -> list[Line]:
    target = found.target
    lines: list[Line] = [
        [("cudadoctor which", "bold"), (f"  {target.prefix}  (Python {target.version})", "")],
        [],
    ]
    for name in names:
        if name != "toolkit":
            lines += _component_lines(found.component(name), width, len(names) == 1)
    for index, toolkit in enumerate(found.toolkits if "toolkit" in names else ()):
        lines += row([("" if index else "toolkit", "bold")], str(toolkit), width, _INDENT)
    if "toolkit" in names and not found.toolkits:
        lines += row([("toolkit", "bold")], "not found", width, _INDENT, "yellow")
    for fault in found.faults:
        lines += paragraph(
            f"The {fault.probe} probe stopped at {fault.step}: {fault.detail}", width, style="red"
        )
    return lines


def _component_lines(component: Component, width: int | None, alone: bool) -> list[Line]:
    from cudadoctor.words import some

    winner, label, other = component.winner, [(component.name, "bold")], component.system_choice
    if winner:
        lines = row(label, _copy(winner), width, _INDENT)
        notes = [f"wins: {component.why}"] if component.hidden or alone else []
    else:
        lines = row(label, "not found", width, _INDENT, "yellow")
        notes = (
            [f"sought in {some(component.sought, 99 if alone else 2)}"] if component.sought else []
        )
    notes += [f"does not load: {component.error}"] if winner and component.error else []
    notes += [
        f"{'hides' if winner else 'out of reach:'} {_copy(copy)}" for copy in component.hidden
    ]
    if other and not (winner and os.path.realpath(other) == winner.file):
        chooser = "the system loader" if ".so" in os.path.basename(other) else "PATH"
        notes.append(f"{chooser} would take {other}")
    return lines + [line for text in notes for line in paragraph(text, width, _INDENT, "dim")]


def _show_process(pid: int, name: str | None, destination: Output) -> None:
    from dataclasses import replace

    from cudadoctor.pathfinder.catalog import CATALOG
    from cudadoctor.pathfinder.libraries import family
    from cudadoctor.pathfinder.process import loaded_by

    found = loaded_by(pid)
    if name in CATALOG:
        wanted = family(CATALOG[name].file)
        found = replace(
            found, libraries=tuple(x for x in found.libraries if family(x.path) == wanted)
        )
    destination.data(found, lambda width: _process_lines(found, width))


def _process_lines(found: LoadedLibraries, width: int | None) -> list[Line]:
    lines: list[Line] = [
        [("cudadoctor which", "bold"), (f"  process {found.pid} ({found.name})", "")],
        [],
    ]
    for library in found.libraries:
        lines += row([(library.version or "?", "")], library.path, width, _INDENT + 2)
        if library.replaced:
            text = "replaced or deleted on disk since it was loaded; restart the process"
            lines += paragraph(text, width, _INDENT + 2, "yellow")
    if not found.libraries:
        lines += paragraph("It has loaded no CUDA library.", width)
    return lines + [
        line for text in found.mixed for line in paragraph(f"Mixed: {text}", width, style="yellow")
    ]
