"""The command line. Commands import what they need when they run, so that `--help` answers at once."""

import gc
import sys
from typing import Annotated

import typer

from ...storage.errors import InputError
from ..clusters.allowances import address_space_errors
from ..running.console import show_messages
from . import (
    apply,
    blues,
    cancel,
    check,
    compare,
    demo,
    importing,
    impute,
    init,
    report,
    run,
    scan,
    status,
    submit,
    summary,
    table,
)

app = typer.Typer(
    help="Find the genotype imputer and settings that suit your population.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"imputesweep {version('imputesweep')}")
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    show_messages()


app.command()(demo.demo)
app.command("import")(importing.import_genotypes)
app.command()(init.init)
app.command()(check.check)
app.command()(run.run)
app.command()(submit.submit)
app.command(hidden=True)(submit.drive)
app.command()(status.status)
app.command()(cancel.cancel)
app.command()(summary.summary)
app.command()(compare.compare)
app.command()(report.report)
app.command()(table.table)
app.command()(apply.apply)
app.command()(impute.impute)
app.command()(blues.blues)
app.command()(scan.scan)


def main() -> None:
    """Run the command line. Exit status: 0 done, 1 some tasks failed, 2 bad input, 130 interrupted."""
    gc.set_threshold(50_000)  # at Python's own rate, a quarter of the start is spent searching the imports for garbage
    try:
        with address_space_errors():
            app(prog_name="imputesweep")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
