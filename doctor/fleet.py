"""Many machines at once: groups the ones that are alike, and shows how the others differ."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from cudadoctor.findings import Finding, fail, ok, warn
from cudadoctor.pathfinder.errors import InputError
from cudadoctor.registry import Findings, Rules
from cudadoctor.report import Report
from cudadoctor.saved import facts_of
from cudadoctor.serial import ShapeError, from_json
from cudadoctor.traits import differences, traits
from cudadoctor.words import plural, some


class Node(NamedTuple):
    name: str
    passed: bool
    traits: dict[str, str]  # empty for a node that gave no report
    problems: tuple[Finding, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Group:
    nodes: tuple[str, ...]
    passed: bool
    traits: dict[str, str] = field(default_factory=dict)
    problems: tuple[Finding, ...] = ()  # those of its first node


@dataclass(frozen=True, kw_only=True)
class Fleet:
    groups: tuple[Group, ...] = ()  # the one that the others are compared with comes first


def node_of(document: dict[str, Any], source: str) -> Node:
    facts = facts_of(document, source)
    try:
        passed, profiles = from_json(bool, document.get("passed")), document.get("profiles")
        verdicts = from_json(dict[str, str], profiles)
        listed = [
            item for item in document.get("findings") or () if item["status"] in ("fail", "warn")
        ]
        problems = from_json(tuple[Finding, ...], listed)
    except (ShapeError, TypeError, KeyError):
        raise InputError(f"{source} is damaged: its verdict or findings cannot be read") from None
    found = {
        "profiles": ", ".join(f"{name}: {verdict}" for name, verdict in sorted(verdicts.items())),
        "findings": ", ".join(sorted({f"{f.code} ({f.status})" for f in problems})),
    }
    found = {key: value for key, value in found.items() if value}
    return Node(facts.host.name or source, passed, found | traits(facts), problems)


def silent_node(name: str, reason: str) -> Node:
    return Node(name, False, {}, (fail(reason),))


class GroupCase(NamedTuple):
    group: Group
    usual: Group

    @property
    def subject(self) -> str:
        return plural(len(self.group.nodes), "node")

    @property
    def oddities(self) -> Iterator[str]:
        for key, (usual, odd) in differences(self.usual.traits, self.group.traits).items():
            if key != "findings" and (key != "profiles" or self.group.passed):
                yield f"{key}: {odd or 'none'}  (elsewhere {usual or 'none'})"


rule: Rules[GroupCase] = Rules()


@rule("fleet.no-report", "fleet")
def no_report(case: GroupCase) -> Findings:
    """A node died, hung or could not run the check. That is a failed node.

    Run `cudadoctor check` on the node itself."""
    if not case.group.traits:
        reason, fix = case.group.problems[0].summary, "Run `cudadoctor check` on the node itself"
        yield fail(
            f"no report from {some(case.group.nodes, 6)}", reason, fix=fix, subject=case.subject
        )


@rule("fleet.failed", "fleet")
def failed(case: GroupCase) -> Findings:
    """These nodes did not pass, all in the same way.

    The evidence gives their cause, and how they differ from the largest group that passed."""
    group = case.group
    if group.traits and not group.passed:
        causes = [f for f in group.problems if f.status == "fail"] or list(group.problems)
        yield fail(
            f"not passed: {some(group.nodes, 6)}",
            *(f"{cause.summary}  [{cause.code}]" for cause in causes),
            *case.oddities,
            fix=causes[0].fix if causes else None,
            culprit=causes[0].culprit if causes else None,
            subject=case.subject,
        )


@rule("fleet.odd", "fleet")
def odd(case: GroupCase) -> Findings:
    """These nodes passed, and differ from most of the others.

    Bring them into line if you expect the fleet to be uniform; --strict fails on this."""
    if case.group.passed and case.group is not case.usual:
        warnings = (f"{f.summary}  [{f.code}]" for f in case.group.problems)
        summary = f"passed, but unlike the rest: {some(case.group.nodes, 6)}"
        yield warn(summary, *case.oddities, *warnings, subject=case.subject)


@rule("fleet.ok", "fleet")
def usual(case: GroupCase) -> Findings:
    """The largest group of nodes that passed and are alike."""
    group = case.group
    if group.passed and group is case.usual:
        gpus, driver = group.traits.get("GPUs", "no GPU"), group.traits.get("kernel module", "none")
        yield ok(f"{gpus}, driver {driver}: {some(group.nodes, 6)}", subject=case.subject)


def judge_fleet(nodes: Iterable[Node], *, strict: bool = False) -> Report[Fleet]:
    alike: dict[object, list[Node]] = {}
    for node in nodes:
        key = (node.passed, frozenset(node.traits.items()) or node.problems[0].summary)
        alike.setdefault(key, []).append(node)
    groups = [
        Group(
            nodes=tuple(node.name for node in members),
            passed=members[0].passed,
            traits=members[0].traits,
            problems=members[0].problems,
        )
        for members in alike.values()
    ]
    groups.sort(key=lambda group: (not group.passed, not group.traits, -len(group.nodes)))
    findings = [
        replace(finding, check="fleet")
        for group in groups
        for finding in rule.run(GroupCase(group, groups[0]), "fleet")
    ]
    total = sum(len(group.nodes) for group in groups)
    good = sum(len(group.nodes) for group in groups if group.passed)
    passed = 0 < good == total and not (strict and len(groups) > 1)
    return Report(
        command="fleet",
        passed=passed,
        subject=plural(total, "node"),
        summary=f"{'Passed' if passed else 'Not passed'}. {good} of {plural(total, 'node')} "
        f"passed, in {plural(len(groups), 'group')}.",
        findings=tuple(findings),
        facts=Fleet(groups=tuple(groups)),
    )
