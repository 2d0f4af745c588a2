"""The rules of `wheel check`, `wheel lint` and `wheel pick`."""

from cudadoctor.wheel_rules import check, lint, needs, pick

__all__ = ["check", "lint", "needs", "pick"]
