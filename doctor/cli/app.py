"""The commands, gathered. Each imports what it needs only when it runs."""

from typing import Annotated

import typer

from cudadoctor import __version__
from cudadoctor.cli import check, explain, fleet, new, wheel, which
from cudadoctor.cli.options import examples

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=examples(
        "cudadoctor check                    does CUDA work here?",
        'eval "$(cudadoctor fix)"            apply the fixes that were tried',
        "cudadoctor wheel check torch        will this wheel run on this GPU?",
    ),
)


def _version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"cudadoctor {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Proves that a CUDA stack works, or names the cause and the fix.

    Exit codes: 0 passed, 1 not passed, 2 bad usage or input, 3 a bug in cudadoctor.
    """


for _module in (check, which, explain, fleet, new):
    app.add_typer(_module.app)
app.add_typer(wheel.app, name="wheel")
