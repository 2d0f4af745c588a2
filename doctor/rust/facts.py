"""What a machine has of the things that a Rust CUDA toolchain needs."""

from dataclasses import dataclass, field

from cudadoctor.pathfinder.facts import Copy

OPTIONAL_TOOLS = ("ncu", "nsys", "cuda-gdb", "compute-sanitizer")


@dataclass(frozen=True, kw_only=True)
class Rust:
    pin: str | None = None  # the channel that the project's toolchain file names
    pin_file: str | None = None
    pin_error: str | None = None
    toolchain: str | None = None  # the one that would be used, installed or not
    version: str | None = None  # rustc's, if that toolchain is installed
    components: tuple[str, ...] = ()
    pinned_components: tuple[str, ...] = ()
    toolkit: Copy | None = None  # the root that this toolchain's own search ends at
    parts: dict[str, Copy] = field(default_factory=dict)  # whatever was found, by name
