"""The rules that judge a machine. Each is a pure function from a case to findings."""

from cudadoctor.rules.case import Case, State, rule

__all__ = ["Case", "State", "rule"]

# The first rule to decide a check wins, so particular causes load before general ones.
for _module in (
    "libcuda",
    "packages",
    "probes",
    "host",
    "visibility",
    "driver",
    "gpus",
    "toolkit",
    "tile",
    "nvcc",
    "rust",
    "compilers",
    "jit",
    "runs",
    "programs",
    "policy",
):
    __import__(f"{__name__}.{_module}")
