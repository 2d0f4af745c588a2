"""What a wheel or a binary holds and needs."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Fatbins:
    """The fatbins of a file that hold one same set of targets, such as ``sm_90a`` (a cubin),
    ``compute_90/8.5`` (PTX and its ISA version), ``lto_90``, ``tile_90`` or ``unknown_7``."""

    targets: tuple[str, ...]
    count: int


@dataclass(frozen=True, kw_only=True)
class DeviceCode:
    linked: tuple[Fatbins, ...] = ()  # those with kernels that the driver is handed
    elsewhere: tuple[Fatbins, ...] = ()  # in other sections, for the library to choose from
    entries: dict[str, int] = field(default_factory=dict)  # of all linked fatbins, by target
    sizes: dict[str, int] = field(default_factory=dict)  # stored bytes of all, by target


@dataclass(frozen=True, kw_only=True)
class Binary:
    name: str
    size: int
    machine: str | None = None
    soname: str | None = None
    needed: tuple[str, ...] = ()
    run_path: tuple[str, ...] = ()
    versions_needed: tuple[str, ...] = ()  # the newest GLIBC, GLIBCXX and CXXABI
    cuda: int | None = None  # the CUDA major that its contents show
    code: DeviceCode = field(default_factory=DeviceCode)


@dataclass(frozen=True, kw_only=True)
class Artifact:
    """A wheel, or a loose library, program, cubin or PTX file."""

    path: str
    name: str | None = None  # None for a loose file
    version: str | None = None
    tags: tuple[str, ...] = ()
    requires_python: str | None = None
    requires: tuple[str, ...] = ()
    cuda: str | None = None  # the CUDA release or major that it was built for
    cuda_clue: str | None = None
    cpu_only: bool = False
    binaries: tuple[Binary, ...] = ()
    files: dict[str, tuple[int, int]] = field(  # size and CRC of each file that it installs
        default_factory=dict, repr=False, metadata={"saved": False}
    )
