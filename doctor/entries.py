"""Starts the probes that take longest before the options are read, or anything is imported.

This is only a head start: a probe that the options turn out not to need is stopped, and one
that was not started here is started later.
"""

import os

from cudadoctor import kernels
from cudadoctor.pathfinder.runner import Session

DRIVER = "cudadoctor.kernels.run:probe"
TILE_EXPORT = os.path.join(kernels.__path__[0], "tile_export.py:probe")
PACKAGES = "cudadoctor.packages.probe:probe"


def start_early(session: Session, *, own_target: bool) -> None:
    if own_target:
        session.start_early("cuda-tile", TILE_EXPORT)
    session.start_early("driver", DRIVER)
    session.start_early("nvml", "cudadoctor.pathfinder.nvml:probe")
    if own_target:
        session.start_early("packages", PACKAGES, own_target=True)
        for name in ("nvvm", "nvrtc"):
            session.start_early(name, f"cudadoctor.kernels.{name}:probe", own_target=True)
