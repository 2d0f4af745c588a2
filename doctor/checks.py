"""The checks, and what each stands on. Profiles are made of these, and rules attach to them."""

from typing import Literal, NamedTuple

Kind = Literal["machine", "build", "run", "program", "rust", "policy", "advice"]

SIMT_LABELS = {"nvrtc": "NVRTC", "nvvm": "NVVM"}
TILE_TRACKS = ("tile", "cutile-rs")


def exporter_of(track: str) -> str:
    """The probe that runs cuda-tile for a Tile track."""
    return "cuda-tile" if track == "tile" else f"{track}-export"


class Check(NamedTuple):
    name: str
    label: str
    kind: Kind
    needs: tuple[str, ...] = ()  # skipped unless these passed
    after: tuple[str, ...] = ()  # evaluated first, and may be absent

    @property
    def track(self) -> str:
        return self.name.rpartition("-")[0] if self.kind in ("build", "rust") else self.name

    @property
    def run_tracks(self) -> tuple[str, ...]:
        """The tracks whose runs decide this check. The JIT has none of its own."""
        return ("nvrtc-ptx", "nvvm-ptx") if self.name == "jit" else (self.track,)

    @property
    def is_tile(self) -> bool:
        return self.track in TILE_TRACKS


def _track(name: str, compiler: str, label: str, *needs: str) -> tuple[Check, Check]:
    build = Check(f"{name}-build", compiler, "build", needs)
    return build, Check(name, label, "run", ("gpu", build.name))


def _rust_track(name: str) -> tuple[Check, ...]:
    tools, toolkit = (Check(f"{name}-{part}", name, "rust") for part in ("tools", "toolkit"))
    return tools, toolkit, *_track(name, name, name, toolkit.name)


_NVRTC, _NVVM = _track("nvrtc", "NVRTC", "SIMT/NVRTC"), _track("nvvm", "NVVM", "SIMT/NVVM")
_TILE, _NVCC = _track("tile", "tileiras", "Tile"), _track("nvcc", "nvcc", "nvcc")

# In this order causes come before their symptoms.
CHECKS: dict[str, Check] = {
    check.name: check
    for check in (
        Check("driver", "Driver", "machine"),
        Check("nvml", "NVML", "advice", ("driver",)),
        Check("gpu", "GPU", "machine", ("driver",)),
        Check("toolkit", "Toolkit", "advice"),
        *(track[0] for track in (_NVRTC, _NVVM, _TILE, _NVCC)),
        _NVRTC[1],
        _NVVM[1],
        Check("simt", "SIMT", "machine", ("gpu",), after=("nvrtc", "nvvm")),
        Check("jit", "PTX JIT", "advice", ("gpu", "simt")),
        _TILE[1],
        Check("stream", "Stream", "run", ("simt", "tile")),
        _NVCC[1],
        *_rust_track("cuda-oxide"),
        *_rust_track("cutile-rs"),
        Check("rust-nvptx-tools", "rust-nvptx", "rust"),
        *_track("rust-nvptx", "rust-nvptx", "rust-nvptx", "rust-nvptx-tools"),
        Check("arch", "Policy", "policy"),
        Check("policy-driver", "Policy", "policy", ("driver",)),
        Check("policy-toolkit", "Policy", "policy"),
        Check("packages", "Packages", "advice"),
    )
}
