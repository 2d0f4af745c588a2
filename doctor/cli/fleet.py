"""`cudadoctor diff` and `cudadoctor fleet`."""

from __future__ import annotations

import os
from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from cudadoctor.cli import options
from cudadoctor.cli.options import examples, option
from cudadoctor.cli.output import Output, progress
from cudadoctor.formats.lines import Line, paragraph, row
from cudadoctor.pathfinder.errors import InputError

if TYPE_CHECKING:
    from cudadoctor.fleet import Node
    from cudadoctor.policy import Policy

app = typer.Typer()


@app.command(epilog=examples("cudadoctor diff good.json bad.json"))
def diff(
    first: Annotated[str, typer.Argument(metavar="A.json")],
    second: Annotated[str, typer.Argument(metavar="B.json")],
    form: options.Data = None,
    output: options.OutputFile = None,
) -> None:
    """Show what matters between two saved reports."""
    from cudadoctor.fleet import node_of
    from cudadoctor.saved import read_document
    from cudadoctor.traits import differences

    destination = Output(form, output, (first, second))
    found = differences(*(node_of(read_document(path), path).traits for path in (first, second)))

    def render(width: int | None) -> list[Line]:
        lines: list[Line] = [[("A ", "red"), (first, "")], [("B ", "green"), (second, "")], []]
        for key, (a, b) in found.items():
            lines.append([(key, "bold")])
            lines += row([("  A", "red")], a or "none", width, 4)
            lines += row([("  B", "green")], b or "none", width, 4)
        return lines if found else lines + paragraph("Nothing that matters differs.", width)

    listed = {key: {"a": a, "b": b} for key, (a, b) in found.items()}
    destination.data({"same": not found, "differences": listed}, render)


@app.command(
    epilog=examples("cudadoctor fleet reports/*.json", "cudadoctor fleet --ray auto --profile full")
)
def fleet(
    reports: Annotated[
        list[str] | None,
        typer.Argument(metavar="REPORT.json...", help="Files, or folders of them."),
    ] = None,
    ray: Annotated[
        str | None, option("--ray", "ADDRESS", "Check each GPU node of a Ray cluster.")
    ] = None,
    profile: options.Profiles = None,
    config: options.Config = None,
    timeout: options.Timeout = None,
    strict: options.Strict = None,
    verbose: options.Verbose = False,
    form: options.Verdict = None,
    output: options.OutputFile = None,
) -> None:
    """Group the nodes that are alike, and show the odd ones.

    Saved reports keep their own verdicts, unless --profile or --config has them judged again.
    """
    from cudadoctor.fleet import judge_fleet

    if bool(reports) == (ray is not None):
        raise InputError("give either saved reports or --ray ADDRESS")
    paths = _expanded(reports or ())
    destination, policy = Output(form, output, (*paths, config)), None
    if ray is not None or profile or config:
        from cudadoctor.policy import make_policy

        policy = make_policy(config, profiles=profile, timeout=timeout)
    with progress() as tell:
        if ray is not None and policy:
            from cudadoctor.ray_fleet import check_cluster

            nodes = check_cluster(ray, policy, tell)
        else:
            nodes = []
            for path in paths:
                tell(f"{len(nodes)} of {len(paths)} reports read")
                nodes.append(_read(path, policy))
            names = Counter(node.name for node in nodes)  # containers often share a host name
            nodes = [
                n._replace(name=p) if names[n.name] > 1 else n
                for n, p in zip(nodes, paths, strict=True)
            ]
    destination.verdict(judge_fleet(nodes, strict=bool(strict)), verbose)


def _expanded(names: list[str] | tuple[()]) -> list[str]:
    from cudadoctor.pathfinder.files import names_in

    paths = []
    for name in names:
        inside = [os.path.join(name, file) for file in names_in(name) if file.endswith(".json")]
        if os.path.isdir(name) and not inside:
            raise InputError(f"{name} holds no .json report")
        paths += inside or [name]
    return list(dict.fromkeys(paths))


def _read(path: str, policy: Policy | None) -> Node:
    from cudadoctor.fleet import node_of, silent_node
    from cudadoctor.saved import facts_of, read_document

    if os.path.isfile(path) and not os.path.getsize(path):
        return silent_node(path, "its report is empty, as when a job is killed before it writes")
    document = read_document(path)
    if policy:
        from cudadoctor.api import replay

        document = replay(facts_of(document, path), policy, path).to_dict()
    return node_of(document, path)
