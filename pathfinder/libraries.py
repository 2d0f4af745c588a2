"""CUDA's shared libraries: which wheel holds each, and what a soname says of the CUDA major."""

import os
import re
from collections.abc import Iterable
from functools import lru_cache

DRIVER_LIBRARIES = ("cuda", "nvidia-ml")

# family -> its wheel, without a -cu12 suffix
_WHEELS = {
    "cudart": "nvidia-cuda-runtime",
    "nvrtc": "nvidia-cuda-nvrtc",
    "cupti": "nvidia-cuda-cupti",
    "nvJitLink": "nvidia-nvjitlink",
    "nvfatbin": "nvidia-nvfatbin",
    "nvvm": "nvidia-nvvm",
    "cublas": "nvidia-cublas",
    "cufft": "nvidia-cufft",
    "curand": "nvidia-curand",
    "cusolver": "nvidia-cusolver",
    "cusparseLt": "nvidia-cusparselt",
    "cusparse": "nvidia-cusparse",
    "cufile": "nvidia-cufile",
    "cudnn": "nvidia-cudnn",
    "nccl": "nvidia-nccl",
    "nvshmem": "nvidia-nvshmem",
    "nvjpeg": "nvidia-nvjpeg",
    "npp": "nvidia-npp",
    "nvToolsExt": "nvidia-nvtx",
    "cutensor": "cutensor",
}
# For these the soname's number is the CUDA major; for cuFFT and cuSOLVER it is one less.
_NUMBERED = dict.fromkeys(
    ("cudart", "nvrtc", "cupti", "nvJitLink", "nvfatbin", "cublas", "nvjpeg", "npp"), 0
)
_NUMBERED |= {"cufft": 1}
_KEEP_SUFFIX = ("cudnn", "nccl", "cusparseLt", "nvshmem", "cutensor")
_NAME = re.compile(
    rf"lib(?:(cuda|nvidia-ml)(?:-[0-9a-f]{{8}})?|({'|'.join(_WHEELS)})(?!2k)[\w.-]*?)\.so(?:\.(\d+)[\d.]*)?"
)


@lru_cache(4096)
def family(path: str) -> str | None:
    """``cublas`` for ``libcublasLt.so.12``; None for a library that is not CUDA's."""
    match = _NAME.fullmatch(os.path.basename(path))
    return (match[1] or match[2]) if match else None


def cuda_major(soname: str) -> int | None:
    match = _NAME.fullmatch(os.path.basename(soname))
    if match and match[3] and match[2] in _NUMBERED and int(match[3]) >= 9:
        return int(match[3]) + _NUMBERED[match[2]]
    return None


def wheel_for(soname: str, major: int | None) -> str | None:
    """The distribution that supplies a library, for a CUDA major."""
    if (name := family(soname)) not in _WHEELS:
        return None
    assert name
    major = cuda_major(soname) or major
    suffixed = major and (major < 13 or name in _KEEP_SUFFIX)
    return _WHEELS[name] + (f"-cu{major}" if suffixed else "")


def wheels_for(sonames: Iterable[str], major: int | None) -> list[str]:
    return list(dict.fromkeys(filter(None, (wheel_for(name, major) for name in sonames))))


def major_in_name(distribution: str) -> int | None:
    """12 for ``nvidia-cublas-cu12``, ``cupy-cuda12x``, ``jax-cuda12-plugin`` or ``2.5+cu124``."""
    match = re.search(r"(?:^|[-_+.])cu(?:da)?(1[0-9])(?:\d|x)?(?![0-9])", distribution)
    return int(match[1]) if match else None
