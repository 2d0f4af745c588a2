"""The probe that starts CUDA, and runs each kernel as it arrives on every chosen GPU at once."""

from __future__ import annotations

import ctypes

from cudadoctor.pathfinder import driver

TYPE_CHECKING = False  # nothing is imported ahead of cuInit that can wait until after it
if TYPE_CHECKING:
    from queue import SimpleQueue

    from cudadoctor.kernels.facts import Image
    from cudadoctor.pathfinder.child import Channel


def probe(channel: Channel) -> None:
    """Receives (ordinal, UUID, architecture) for each GPU, then images, then False."""
    if (cuda := driver.start(channel)) is None:
        return
    from queue import SimpleQueue
    from threading import Thread

    if not (gpus := channel.receive()):
        return
    queues: list[SimpleQueue[Image | None]] = [SimpleQueue() for _ in gpus]
    workers = [
        Thread(target=_work, args=(channel, cuda, ordinal, uuid, jobs))
        for (ordinal, uuid, _), jobs in zip(gpus, queues, strict=True)
    ]
    channel.step("creating a context")
    for worker in workers:
        worker.start()
    __import__("cudadoctor.kernels.suite")  # while the contexts are being made
    while image := channel.receive():
        for (_, _, arch), jobs in zip(gpus, queues, strict=True):
            if arch == image.arch:
                jobs.put(image)
    for jobs in queues:
        jobs.put(None)
    for worker in workers:
        worker.join()


def _enter_context(cuda: ctypes.CDLL, ordinal: int) -> int:
    device, context = ctypes.c_int(), ctypes.c_void_p()
    code: int = (
        cuda.cuDeviceGet(ctypes.byref(device), ordinal)
        or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
        or cuda.cuCtxSetCurrent(context)
    )
    return code


def _work(
    channel: Channel, cuda: ctypes.CDLL, ordinal: int, uuid: str, jobs: SimpleQueue[Image | None]
) -> None:
    try:
        code = _enter_context(cuda, ordinal)
        from cudadoctor.kernels.suite import run_suite

        run_suite(channel, uuid, (code, driver.error_name(cuda, code)), iter(jobs.get, None))
    except BaseException as error:
        channel.fail(error)
