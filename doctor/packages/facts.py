"""What the installed GPU packages look like on disk."""

from dataclasses import dataclass, field

from cudadoctor.wheels.facts import Binary


@dataclass(frozen=True, kw_only=True)
class SharedFiles:
    owners: tuple[str, ...]
    example: str
    count: int
    on_disk: str | None = None  # the owner whose copy is there now


@dataclass(frozen=True, kw_only=True)
class Unresolved:
    """A library that a package's file needs and that the loader would not find, or find wanting."""

    needed_by: str
    library: str
    found: str | None = None
    route: str | None = None
    symbol: str | None = None  # one that `found` lacks
    own_copy: str | None = None  # the installed copy that `found` hides


@dataclass(frozen=True, kw_only=True)
class Package:
    version: str
    requires: tuple[str, ...] = ()  # the installed GPU packages that it depends on
    cuda: str | None = None  # the CUDA release or major that it was built for
    cpu_only: bool = False
    missing_files: tuple[str, ...] = ()  # the first few
    hidden_by: str | None = None
    unmet: tuple[str, ...] = ()  # its requirements on companions that another version fills
    unresolved: tuple[Unresolved, ...] = ()
    binaries: tuple[Binary, ...] = ()  # those with GPU code
    builds: tuple[str, ...] = ()  # the CUDA releases of its alternative binaries


@dataclass(frozen=True, kw_only=True)
class Cudnn:
    """A cuDNN wheel, and the parts of another cuDNN that the loader can mix with it."""

    package: str
    strangers: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Packages:
    count: int = 0
    found: dict[str, Package] = field(default_factory=dict)
    shared: tuple[SharedFiles, ...] = ()
    cudnn: Cudnn | None = None
