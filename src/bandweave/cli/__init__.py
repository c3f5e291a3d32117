"""The command: it parses, calls and prints. Each subcommand imports what it needs only when it runs."""

import gc
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

from bandweave.cli import demo, demosaic, evaluate, info, simulate, train, view
from bandweave.cli.printing import note, show_warning
from bandweave.errors import InputError, InputWarning
from bandweave.version import __version__

_START_UP_SECONDS = 4

app = typer.Typer(
    help="Calibrated, full-resolution spectral cubes from mosaic cameras. Start with: bandweave demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for command in (
    demosaic.demosaic,
    demo.demo,
    info.info,
    view.view,
    simulate.simulate,
    evaluate.evaluate,
    train.train,
    train.tune,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"bandweave {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


@contextmanager
def _collector_paused() -> Iterator[None]:
    """No garbage collection while a command starts, nor at exit.

    Numba and PyTorch make lasting objects by the hundred thousand. Walking through them again and again
    would take a fifth of a short command's time.
    """
    gc.disable()
    resuming = threading.Timer(_START_UP_SECONDS, gc.enable)
    resuming.start()
    try:
        yield
    finally:
        resuming.cancel()
        gc.freeze()
        gc.enable()


def main(arguments: Sequence[str] | None = None) -> None:
    # Leaving by an exception removes half-written files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with _collector_paused(), warnings.catch_warnings():
        warnings.simplefilter("always", InputWarning)
        warnings.showwarning = show_warning()
        try:
            app(arguments, prog_name="bandweave")
        except (InputError, OSError, MemoryError) as error:
            note(str(error) or "The job does not fit in memory.", "error")
            sys.exit(1)
