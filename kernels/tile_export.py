"""Has cuda-tile build the Tile kernel. Runs by path in the target's own interpreter, so it
imports nothing of ours, and it answers in plain dictionaries."""

from __future__ import annotations

import contextlib
import io
import os
import runpy
import sys
import warnings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from cudadoctor.pathfinder.child import Channel


def probe(channel: Channel) -> None:
    """Receives tileiras's release, the architectures and the format to export."""
    channel.step("importing cuda.tile")
    warnings.simplefilter("ignore")
    import cuda.tile as ct

    with contextlib.suppress(ImportError):
        __import__("cuda.tile._compile")  # the first export would; do it while CUDA starts
    try:
        from cuda.tile import compilation
    except ImportError:
        channel.send({"too_old": ct.__version__})
        return
    kernel = runpy.run_path(os.path.join(os.path.dirname(__file__), "tile_add.py"))["tile_add"]
    array = compilation.ArrayConstraint(
        ct.float32,
        1,
        index_dtype=ct.int32,
        stride_lower_bound_incl=0,
        alias_groups=(),
        may_alias_internally=False,
    )
    convention = compilation.CallingConvention.cutile_python_v1()
    signature = compilation.KernelSignature([array] * 3, convention, symbol="tile_add")
    ran: list[str] = []
    sys.addaudithook(lambda event, args: event == "subprocess.Popen" and ran.append(args[1][0]))  # type: ignore[func-returns-value]

    def export(arch: int, output_format: str, version: str | None) -> bytes:
        options = {"output_format": output_format, "bytecode_version": version}
        compilation.export_kernel(
            kernel, [signature], out := io.BytesIO(), gpu_code=f"sm_{arch}", **options
        )
        return out.getvalue()

    path, release, archs, output_format = channel.receive()
    for arch in archs:
        channel.step(f"compiling for sm_{arch}")
        result: dict[str, Any] = {"arch": arch, "cuda_tile": ct.__version__}
        try:
            version = _bytecode_version(release)
            while True:
                try:
                    result["data"] = export(arch, output_format, version)
                    break
                except ValueError as error:
                    if not version or "bytecode version" not in str(error):
                        raise
                    version = _older(version)
        except ImportError:  # cuda-tile is broken, not the compiler
            raise
        except Exception as error:
            result["error"] = f"{type(error).__name__}: {error}"
        channel.send({**result, "ran": next((p for p in ran if "tileiras" in p), path)})


def _bytecode_version(release: tuple[int, int]) -> str | None:
    """ct.launch finds this by compiling empty modules; it is the release of tileiras."""
    return f"{release[0]}.{release[1]}" if release >= (13, 1) else None


def _older(version: str) -> str | None:
    major, minor = map(int, version.split("."))
    return _bytecode_version((major, minor - 1) if minor else (major - 1, 9))
