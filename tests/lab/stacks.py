"""Sets of real wheels that several tests share."""


def compilers(release):
    names = ("nvidia-cuda-nvrtc", "nvidia-nvvm", "nvidia-nvjitlink")
    return tuple(f"{name}=={release}.*" for name in names)


def tile(release):
    names = ("nvidia-cuda-tileiras", "nvidia-cuda-nvcc", "nvidia-nvvm")
    return tuple(f"{name}=={release}.*" for name in names)


CUDA_12 = tuple(
    f"nvidia-{name}-cu12==12.9.*"
    for name in ("cuda-nvrtc", "cuda-nvcc", "nvjitlink", "cuda-runtime")
)
# What torch 2.11 brings: no NVVM and no tileiras.
TORCH_LIKE = (
    "nvidia-cuda-nvrtc==13.0.*",
    "nvidia-nvjitlink==13.0.*",
    "nvidia-cuda-runtime==13.0.*",
)
CONDA = (
    "cuda-version=13.0",
    "python=3.12",
    "cuda-nvrtc",
    "cuda-nvvm-impl",
    "cuda-nvcc-tools",
    "cuda-cudart-dev",
    "cuda-driver-dev",
)
