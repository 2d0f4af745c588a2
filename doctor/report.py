"""The report of any command that gives a verdict."""

from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from cudadoctor import __version__
from cudadoctor.findings import Finding

SCHEMA_VERSION = 1
F = TypeVar("F")


@dataclass(frozen=True, kw_only=True)
class Report(Generic[F]):
    schema_version: int = SCHEMA_VERSION
    cudadoctor: str = __version__
    command: str
    passed: bool
    profiles: dict[str, Literal["pass", "fail"]] = field(default_factory=dict)
    subject: str = ""  # what was examined
    summary: str = ""  # the last line
    certified: tuple[str, ...] = ()
    replay: bool = False
    assumptions: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    facts: F

    @property
    def failures(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.status == "fail")

    @property
    def cause(self) -> Finding | None:
        """The first thing to mend, where the report did not pass."""
        warnings = (finding for finding in self.findings if finding.status == "warn")
        return None if self.passed else next(iter(self.failures), None) or next(warnings, None)

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, as `--format json` writes it: fit to share."""
        from cudadoctor.formats.privacy import for_sharing
        from cudadoctor.serial import to_json

        document: dict[str, Any] = to_json(for_sharing(self))
        return document
