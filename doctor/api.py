"""`cudadoctor.check`. It starts the slowest probes before it imports the rest."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from cudadoctor.entries import start_early
from cudadoctor.pathfinder.runner import Session

if TYPE_CHECKING:
    from cudadoctor.facts import Facts
    from cudadoctor.report import Report
    from cudadoctor.saved import FilePath


def check(
    profile: str | Sequence[str] | None = None,
    *,
    python: FilePath | None = None,
    devices: Sequence[int] = (),
    archs: Sequence[str | int] = (),
    timeout: float | None = None,
    min_compute: str | float | None = None,
    cuda: str | None = None,
    toolkit: str | None = None,
    driver: str | None = None,
    min_gpus: int | None = None,
    min_memory: str | None = None,
    strict: bool | None = None,
    config: FilePath | None = None,
    machine: FilePath | None = None,
) -> Report[Facts]:
    """Do what `cudadoctor check` does; each argument is the option of that name.

    Every probe runs in a fresh process, so the caller may have started CUDA already, and is left
    as it was. A broken stack is a report that did not pass. Only bad input raises, InputError.
    """
    with Session() as session:
        if machine is None and not archs:
            start_early(session, own_target=python is None)
        from cudadoctor.checking import run_check
        from cudadoctor.policy import make_policy

        policy = make_policy(
            config,
            profiles=profile,
            devices=devices,
            archs=[archs] if isinstance(archs, str) else archs,
            timeout=timeout,
            min_compute=min_compute,
            cuda=cuda,
            toolkit=toolkit,
            driver=driver,
            min_gpus=min_gpus,
            min_memory=min_memory,
            strict=strict,
        )
        return run_check(session, policy, python, machine)
