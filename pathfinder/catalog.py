"""The components of a CUDA stack, and where each sits inside a toolkit."""

from typing import Literal, NamedTuple

Kind = Literal["driver", "library", "bitcode", "headers", "program"]


class Entry(NamedTuple):
    label: str
    kind: Kind
    file: str  # a library's name is given without its version suffix
    windows: str
    lookup: str = ""  # cuda-pathfinder's name for it


CATALOG: dict[str, Entry] = {
    "driver": Entry("Driver", "driver", "libcuda.so.1", "nvcuda.dll"),
    "nvml": Entry("NVML", "driver", "libnvidia-ml.so.1", "nvml.dll"),
    "nvrtc": Entry("NVRTC", "library", "libnvrtc.so", "nvrtc64_*.dll", "nvrtc"),
    "nvvm": Entry("NVVM", "library", "libnvvm.so", "nvvm64*.dll", "nvvm"),
    "libdevice": Entry("libdevice", "bitcode", "libdevice.10.bc", "libdevice.10.bc", "device"),
    "nvjitlink": Entry("nvJitLink", "library", "libnvJitLink.so", "nvJitLink_*.dll", "nvJitLink"),
    "cudart": Entry("cudart", "library", "libcudart.so", "cudart64_*.dll", "cudart"),
    "headers": Entry("Headers", "headers", "cuda_runtime_api.h", "cuda_runtime_api.h", "cudart"),
    "nvcc": Entry("nvcc", "program", "nvcc", "nvcc.exe", "nvcc"),
    "ptxas": Entry("ptxas", "program", "ptxas", "ptxas.exe", "ptxas"),
    "tileiras": Entry("tileiras", "program", "tileiras", "tileiras.exe"),
}

# Wheels, conda, runfile and distribution packages, and Windows, in that order within each row.
FOLDERS: dict[Kind, tuple[str, ...]] = {
    "driver": ("compat", "cuda-compat"),
    "library": ("lib", "lib64", "nvvm/lib64", "targets/*/lib", "bin/x64", "nvvm/bin/x64"),
    "bitcode": ("nvvm/libdevice", "libdevice", "lib"),
    "headers": ("include", "targets/*/include"),
    "program": ("bin",),
}

SYSTEM_TOOLKITS = (
    "/usr/local/cuda",
    "/usr/local/cuda-*",
    "/opt/cuda",
    "/opt/cuda-*",
    "/usr/lib/cuda",
    "/usr/lib/nvidia-cuda-toolkit",
    "/opt/nvidia/hpc_sdk/Linux_*/*/cuda/*",
    "C:/Program Files/NVIDIA GPU Computing Toolkit/CUDA/v*",
)

WSL_DRIVER_FOLDER = "/usr/lib/wsl/lib"
# Places where a driver is put that the loader does not always search.
DRIVER_FOLDERS = (
    WSL_DRIVER_FOLDER,
    "/usr/local/nvidia/lib64",
    "/run/opengl-driver/lib",
    "/usr/lib/aarch64-linux-gnu/nvidia",
    "/usr/lib/aarch64-linux-gnu/tegra",
    "/opt/nvidia/l4t-gpu-libs/openrm",
)
