"""Times whole processes side by side."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from typing import NamedTuple

CUDADOCTOR = shutil.which(
    "cudadoctor", path=f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
)


class Job(NamedTuple):
    command: list
    env: dict = {}  # noqa: RUF012
    status: int | None = 0  # the exit code that it must give; None for any


def python(code, **env):
    return Job([sys.executable, "-c", code], env)


def once(job):
    """Seconds, and peak memory in MB."""
    start = time.perf_counter()
    quiet = {
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.DEVNULL,
        "stdin": subprocess.DEVNULL,
    }
    process = subprocess.Popen(list(map(str, job.command)), env=os.environ | job.env, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
    if job.status not in (None, process.returncode):
        raise SystemExit(f"exit code {process.returncode} from {job.command}")
    return seconds, usage.ru_maxrss / 1000


def compare(jobs, rounds):
    """Medians, after a warm-up, with the jobs taking turns. The first job is the baseline."""
    turns = [{name: once(job) for name, job in jobs.items()} for _ in range(rounds + 1)][1:]
    medians = {name: statistics.median(turn[name][0] for turn in turns) for name in jobs}
    baseline = next(iter(medians.values()))
    for name, seconds in medians.items():
        peak = max(turn[name][1] for turn in turns)
        print(f"{name:44} {seconds:7.3f} s  {seconds / baseline:6.2f}x  {peak:6.0f} MB", flush=True)
    print()
    return medians
