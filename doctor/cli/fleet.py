"""`cudadoctor diff` and `cudadoctor fleet`."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from collections import Counter
from typing import TYPE_CHECKING

from cudadoctor.cli import options
from cudadoctor.cli.output import Output, progress
from cudadoctor.formats.lines import Line, paragraph, row
from cudadoctor.pathfinder.errors import InputError

if TYPE_CHECKING:
    from cudadoctor.fleet import Node
    from cudadoctor.pathfinder.runner import Session
    from cudadoctor.policy import Policy


def diff_options(parser: ArgumentParser) -> None:
    parser.add_argument("first", metavar="A.json")
    parser.add_argument("second", metavar="B.json")
    options.add_report(parser)


def diff(args: Namespace, session: Session) -> None:
    """Show what matters between two saved reports.

    examples:
      cudadoctor diff good.json bad.json
    """
    from cudadoctor.fleet import node_of
    from cudadoctor.saved import read_document
    from cudadoctor.traits import differences

    destination = Output(args.form, args.output, (args.first, args.second))
    found = differences(
        *(node_of(read_document(path), path).traits for path in (args.first, args.second))
    )

    def render(width: int | None) -> list[Line]:
        lines: list[Line] = [
            [("A ", "red"), (args.first, "")],
            [("B ", "green"), (args.second, "")],
            [],
        ]
        for key, (a, b) in found.items():
            lines.append([(key, "bold")])
            lines += row([("  A", "red")], a or "none", width, 4)
            lines += row([("  B", "green")], b or "none", width, 4)
        return lines if found else lines + paragraph("Nothing that matters differs.", width)

    listed = {key: {"a": a, "b": b} for key, (a, b) in found.items()}
    destination.data({"same": not found, "differences": listed}, render)


def fleet_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "reports", nargs="*", metavar="REPORT.json", help="files, or folders of them"
    )
    options.add(parser, "--ray --profile --config --timeout --strict")
    options.add_verdict(parser)


def fleet(args: Namespace, session: Session) -> None:
    """Group the nodes that are alike, and show the odd ones.

    Saved reports keep their verdicts, unless --profile or --config is given.

    examples:
      cudadoctor fleet reports/*.json
      cudadoctor fleet --ray auto --profile full
    """
    from cudadoctor.fleet import judge_fleet

    if bool(args.reports) == (args.ray is not None):
        raise InputError("give either saved reports or --ray ADDRESS")
    paths = _expanded(args.reports)
    destination, policy = Output(args.form, args.output, (*paths, args.config)), None
    if args.ray is not None or args.profile or args.config:
        from cudadoctor.policy import make_policy

        policy = make_policy(args.config, profiles=args.profile, timeout=args.timeout)
    with progress() as tell:
        if args.ray is not None and policy:
            from cudadoctor.ray_fleet import check_cluster

            nodes = check_cluster(args.ray, policy, tell)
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
    destination.verdict(judge_fleet(nodes, strict=bool(args.strict)), args.verbose)


def _expanded(names: list[str]) -> list[str]:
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
        from cudadoctor.checking import replay

        document = replay(facts_of(document, path), policy, path).to_dict()
    return node_of(document, path)
