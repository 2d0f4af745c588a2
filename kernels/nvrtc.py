"""SIMT from CUDA C++, through NVRTC to a cubin."""

from dataclasses import replace
from typing import Any

from cuda.bindings import nvrtc

from cudadoctor.kernels.build import SOURCES, build_each
from cudadoctor.kernels.facts import BuildError, Compiler, Image
from cudadoctor.pathfinder.child import Channel
from cudadoctor.pathfinder.search import Search
from cudadoctor.pathfinder.winners import resolve


def probe(channel: Channel) -> None:
    component = resolve(channel, Search(channel.receive()), "nvrtc")
    if component.winner is None or component.error:
        channel.send(Compiler(track="nvrtc", missing="nvrtc"))
        return
    _, major, minor = nvrtc.nvrtcVersion()
    tool = component.winner
    if tool.release != (major, minor):
        tool = replace(tool, version=f"{major}.{minor}")
    # From 12.9, NVRTC starts CUDA to reach the driver's cache unless it is told not to.
    options = [b"--no-cache"] if (major, minor) >= (12, 9) else []
    targets = tuple(nvrtc.nvrtcGetSupportedArchs()[1] or ())
    compiler = Compiler(track="nvrtc", tool=tool, targets=targets)
    build_each(channel, compiler, lambda arch: _compile(arch, options))


def _compile(arch: int, options: list[bytes]) -> list[Image]:
    source = (SOURCES / "vector_add.cu").read_bytes()
    _, program = nvrtc.nvrtcCreateProgram(source, b"vector_add.cu", 0, [], [])
    options = [*options, b"--gpu-architecture=sm_%d" % arch]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    if status:
        log = _fetch(program, "ProgramLog").rstrip(b"\0").decode(errors="replace")
        raise BuildError(f"{log.strip()}\n{status.name}")
    return [
        Image("nvrtc", arch, _fetch(program, "CUBIN")),
        Image("nvrtc-ptx", arch, _fetch(program, "PTX")),
    ]


def _fetch(program: Any, what: str) -> bytes:
    _, size = getattr(nvrtc, f"nvrtcGet{what}Size")(program)
    buffer = bytes(size or 0)
    getattr(nvrtc, f"nvrtcGet{what}")(program, buffer)
    return buffer
