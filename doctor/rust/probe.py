"""Finds what a Rust toolchain would find, by its own search order, and builds a kernel with it."""

import ctypes
import glob
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import replace

from cudadoctor.kernels.build import SOURCES, build_each, run_tool
from cudadoctor.kernels.facts import Compiler, Image
from cudadoctor.pathfinder.child import Channel
from cudadoctor.pathfinder.facts import Copy
from cudadoctor.pathfinder.search import Place, Search
from cudadoctor.pathfinder.versions import ask
from cudadoctor.rust.facts import OPTIONAL_TOOLS
from cudadoctor.rust.toolchain import find_toolchain

NVPTX = "nvptx64-nvidia-cuda"
_VARIABLES = {"cutile-rs": ("CUDA_TOOLKIT_PATH",)}
_FOLDERS = {"cutile-rs": ("cuda-13.3", "cuda-13.2", "cuda-13", "cuda")}
_OVERRIDES = {
    "nvvm": "LIBNVVM_PATH",
    "libdevice": "CUDA_OXIDE_LIBDEVICE",
    "tileiras": "CUTILE_TILEIRAS_PATH",
}
_LLVM_NAMES = ("", *(f"-{major}" for major in range(30, 13, -1)))


def probe(channel: Channel) -> None:
    target, track = channel.receive()
    search = Search(target)
    channel.step("reading the Rust toolchain")
    rust, toolkit = find_toolchain(), _toolkit(search, track)
    parts = (
        rust.parts | dict(_cuda_parts(search, toolkit)) | dict(_tools(search, track, rust.parts))
    )
    channel.send({track: replace(rust, toolkit=toolkit, parts=parts)})
    if track == "cuda-oxide":
        _through_nvvm(channel, parts)
    elif track == "cutile-rs" and (tileiras := parts.get("tileiras")):
        from cudadoctor.kernels.tile import compile_bytecode

        compile_bytecode(channel, track, search, tileiras, keeps_home=True)
    elif track == "rust-nvptx" and (rustc := parts.get("rustc")):
        build_each(
            channel, Compiler(track=track, tool=rustc), lambda arch: [_rust_ptx(rustc, arch)]
        )


def _toolkit(search: Search, track: str) -> Copy | None:
    variables = search.target.variables
    names = _VARIABLES.get(track, ("CUDA_TOOLKIT_PATH", "CUDA_HOME"))
    folders = (f"/usr/local/{name}" for name in _FOLDERS.get(track, ("cuda",)))
    named = ((variables[name], name) for name in names if variables.get(name))
    root, source = next(named, None) or (next(filter(os.path.isdir, folders), None), None)
    if root is None:
        return None
    versions = (kit.version for kit in search.toolkits if kit.root == os.path.realpath(root))
    return Copy(path=root, version=next(versions, None), source=source)


def _cuda_parts(search: Search, toolkit: Copy | None) -> Iterator[tuple[str, Copy]]:
    root = toolkit.path if toolkit else os.devnull
    for name in ("nvcc", "nvvm", "nvjitlink", "libdevice", "tileiras"):
        variable = _OVERRIDES.get(name, "")
        if override := search.target.variables.get(variable):
            path = override if os.path.isfile(override) else None
        else:
            path = search.within(root, name) or (
                search.on_path(name) if name == "tileiras" else None
            )
        if path:
            yield (
                name,
                search.copy(
                    name, Place(path, "variable", variable) if override else Place(path, "system")
                ),
            )
    for header in ("cuda.h", "curand.h"):
        folders = (
            f"{glob.escape(root)}/{folder}/{header}" for folder in ("include", "targets/*/include")
        )
        for path in [path for pattern in folders for path in glob.glob(pattern)][:1]:
            yield header, Copy(path=path)
    for tool in OPTIONAL_TOOLS:
        inside = os.path.join(root, "bin", tool)
        if path := search.on_path(tool) or (inside if os.path.exists(inside) else None):
            yield tool, Copy(path=path)


def _newest(paths: Iterable[str | None], must_say: str = "") -> Copy | None:
    answers = ((path, ask([path, "--version"])) for path in dict.fromkeys(paths) if path)
    copies = (
        Copy(path=path, version=match[1], defect=None if must_say in said else f"lacks {must_say}")
        for path, said in answers
        if (match := re.search(r"version (\d+\.[\d.]+)", said))
    )
    return max(copies, key=lambda copy: (not copy.defect, copy.release), default=None)


def _tools(search: Search, track: str, rust: dict[str, Copy]) -> Iterator[tuple[str, Copy]]:
    if track == "cutile-rs":
        folders = [*filter(None, [os.environ.get("LIBCLANG_PATH")]), *search.loader.library_path]
        patterns = [f"{glob.escape(f)}/libclang[.-]*so*" for f in folders] + [
            "/usr/lib/llvm-*/lib/libclang.so*"
        ]
        cached = (
            paths[0]
            for name, paths in search.loader.cache.items()
            if re.match(r"libclang(-\d+)?\.so", name)
        )
        for path in [*(p for pattern in patterns for p in glob.glob(pattern)), *cached][:1]:
            yield "libclang", Copy(path=path)
    if track != "cuda-oxide":
        return
    if clang := _newest(search.on_path(f"clang{suffix}") for suffix in _LLVM_NAMES):
        header = os.path.join(
            ask([clang.path, "-print-resource-dir"]).strip(), "include", "stddef.h"
        )
        yield "clang", clang if os.path.exists(header) else replace(clang, defect=f"lacks {header}")
    bundled = (
        glob.glob(f"{glob.escape(rust['sysroot'].path)}/lib/rustlib/*/bin/llc") if rust else []
    )
    override = search.target.variables.get("CUDA_OXIDE_LLC")
    found = (
        [override] if override else [*bundled, *(search.on_path(f"llc{s}") for s in _LLVM_NAMES)]
    )
    if llc := _newest(found, "nvptx64"):
        yield "llc", llc
    cargo_home = os.environ.get("CARGO_HOME") or os.path.expanduser("~/.cargo")
    installed = os.path.join(cargo_home, "bin", "cargo-oxide")
    if cargo_oxide := search.on_path("cargo-oxide") or shutil.which(installed):
        yield "cargo-oxide", Copy(path=cargo_oxide)


def _through_nvvm(channel: Channel, parts: dict[str, Copy]) -> None:
    from cudadoctor.kernels.nvvm import build_with

    nvvm, libdevice, linker = (parts.get(name) for name in ("nvvm", "libdevice", "nvjitlink"))
    if nvvm and libdevice and linker:
        channel.step("loading nvvm")
        for copy in (nvvm, linker):
            ctypes.CDLL(copy.path, ctypes.RTLD_GLOBAL)  # the bindings take what is loaded already
        build_with(channel, "cuda-oxide", nvvm, libdevice, linker)


def _rust_ptx(rustc: Copy, arch: int) -> Image:
    """PTX runs on later GPUs, so sm_80 serves those that rustc's LLVM has not heard of."""
    command = [
        rustc.path,
        "--edition=2021",
        "--crate-type=rlib",
        "--emit=asm",
        "-O",
        f"--target={NVPTX}",
    ]
    source = ("vector_add.rs", (SOURCES / "vector_add.rs").read_bytes())
    return Image(
        "rust-nvptx", arch, run_tool([*command, f"-Ctarget-cpu=sm_{min(arch, 80)}"], source) + b"\0"
    )
