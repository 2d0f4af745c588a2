"""Everything that a check learns about a machine. Rules see nothing else."""

from dataclasses import dataclass, field

from cudadoctor.kernels.facts import Compiler, Run
from cudadoctor.packages.facts import Packages
from cudadoctor.pathfinder.facts import Inventory
from cudadoctor.pathfinder.variables import Changes
from cudadoctor.rust.facts import Rust


@dataclass(frozen=True, kw_only=True)
class Trial:
    """A failed probe, run again with other variables."""

    code: str
    changes: Changes
    passed: bool
    further: Changes = field(default_factory=dict)  # what a second fault behind it needed


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What came of a profile's program in the target's interpreter."""

    passed: tuple[str, ...] = ()  # the steps that gave the right numbers
    gpus: tuple[int, ...] = ()  # the ordinals on which all of them did
    step: str | None = None  # the step that did not
    error: str | None = None
    output: str = ""  # the end of what it printed, where it failed
    on_cpu: bool = False
    notes: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()  # the CUDA libraries that it had loaded


@dataclass(frozen=True, kw_only=True)
class Facts(Inventory):
    probed: tuple[str, ...] = ()  # the checks for which these facts were gathered
    archs: tuple[int, ...] = ()  # what the compilers were asked to build for
    compilers: dict[str, Compiler] = field(default_factory=dict)
    runs: tuple[Run, ...] = ()
    programs: dict[str, Outcome] = field(default_factory=dict)
    packages: Packages | None = None
    rust: dict[str, Rust] = field(default_factory=dict)
    trials: tuple[Trial, ...] = ()

    @property
    def present(self) -> set[str]:
        """What was installed or ran, for planning a second verdict on these facts."""
        return {*self.distributions, *self.programs}
