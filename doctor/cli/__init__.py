"""The command line's entry, and its one error boundary."""

import os
import signal
import sys

_NOT_THIS_MACHINE = ("--help", "-h", "--machine", "--arch", "--list-profiles")


def main() -> None:
    try:
        status = _run(sys.argv[1:])
    except KeyboardInterrupt:
        status = 130
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else 0
    except Exception as error:
        from cudadoctor.cli.output import report_error

        status = report_error(error)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (OSError, ValueError, AttributeError):
            continue
    os._exit(status)  # tearing the interpreter down would only cost time


def _stop(number: int, _: object) -> None:
    for other in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(other, signal.SIG_IGN)  # a second signal must not cut the clean-up short
    raise SystemExit(128 + number)


def _run(arguments: list[str]) -> int:
    if arguments == ["--version"]:
        from cudadoctor import __version__

        print(f"cudadoctor {__version__}")
        return 0
    if os.name != "posix":
        print("cudadoctor: on Windows, run cudadoctor inside WSL2", file=sys.stderr)
        return 2
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _stop)
    from cudadoctor.pathfinder.runner import Session

    with Session(fork=True) as session:
        given = {argument.partition("=")[0] for argument in arguments}
        if arguments[:1] == ["check"] and given.isdisjoint(_NOT_THIS_MACHINE):
            from cudadoctor.entries import start_early

            start_early(session, own_target="--python" not in given)
        from cudadoctor.cli.app import run

        run(arguments, session)
    return 0
