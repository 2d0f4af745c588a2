"""Proves that a CUDA stack works, or names the cause and the fix."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudadoctor.api import check
    from cudadoctor.facts import Facts
    from cudadoctor.findings import Finding
    from cudadoctor.pathfinder.errors import InputError
    from cudadoctor.profiles import Profile
    from cudadoctor.report import Report

__version__ = "0.1.0"
__all__ = ["Facts", "Finding", "InputError", "Profile", "Report", "check"]

_HOMES = {
    "check": "api",
    "Facts": "facts",
    "Finding": "findings",
    "InputError": "pathfinder.errors",
    "Profile": "profiles",
    "Report": "report",
}


def __getattr__(name: str) -> object:
    """Import on first use, so that the CLI can start CUDA before anything else."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(__import__(f"{__name__}.{_HOMES[name]}", fromlist=[name]), name)
