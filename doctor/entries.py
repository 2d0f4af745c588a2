"""The probes that take longest, and so are worth starting before the command line is parsed."""

import os

from cudadoctor import kernels

DRIVER = "cudadoctor.kernels.run:probe"
TILE_EXPORT = os.path.join(os.path.dirname(kernels.__file__), "tile_export.py:probe")

SLOWEST = {
    "cuda-tile": TILE_EXPORT,
    "driver": DRIVER,
    "nvml": "cudadoctor.pathfinder.nvml:probe",
    "nvvm": "cudadoctor.kernels.nvvm:probe",
    "nvrtc": "cudadoctor.kernels.nvrtc:probe",
}
