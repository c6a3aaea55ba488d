"""The group of commands, and how a failure becomes a message and an exit status."""

import io
import signal
import sys
import traceback
from contextlib import redirect_stdout, suppress
from typing import Any, NoReturn

import click

from prewhiten import __version__, progress
from prewhiten.cli.anomalies import anomalies
from prewhiten.cli.demo import demo
from prewhiten.cli.evaluate import evaluate
from prewhiten.cli.fit import fit
from prewhiten.cli.fuse import fuse
from prewhiten.cli.info import info
from prewhiten.cli.roc import roc
from prewhiten.cli.scan import scan
from prewhiten.cli.score import score
from prewhiten.cli.simulate import ao, simulate
from prewhiten.errors import DeviceError, InputError
from prewhiten.ranks import launch

__all__ = ["main"]

_SHARED = [fit.name], [evaluate.name], [simulate.name, ao.name]  # the commands that use every rank

_PIP_NAMES = {"PIL": "pillow"}  # where it is not the module's name


def _fail(message: str, status: int) -> NoReturn:
    if launch().rank == 0:  # every rank meets the same failure
        click.echo(message, err=True)
    sys.exit(status)


class _Program(click.Group):
    def main(self, *arguments: Any, **settings: Any) -> Any:
        if launch().rank == 0:
            try:
                return super().main(*arguments, **settings)
            except OSError as error:  # click has dealt quietly with a closed pipe
                sys.stdout = io.StringIO()  # or Python would fail again, flushing it at exit
                _fail(f"Error: {error}", 1)
        # The other ranks only serve the master, which says all that there is to say.
        if not any(sys.argv[1 : 1 + len(words)] == words for words in _SHARED):
            sys.exit(0)
        settings["standalone_mode"] = False
        try:
            with redirect_stdout(io.StringIO()), suppress(click.ClickException):
                super().main(*arguments, **settings)
        except OSError:
            sys.exit(1)
        sys.exit(0)

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # for names in other alphabets
        # Schedulers and closing terminals send these. As exceptions, they remove partial output.
        for ending in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(ending) != signal.SIG_IGN:  # as under nohup
                signal.signal(ending, lambda number, _frame: _fail("Stopped.", 128 + number))
        try:
            with progress.shown():
                return super().invoke(ctx)
        except InputError as error:
            _fail(" ".join([f"Error: {error}", *getattr(error, "__notes__", [])]), 2)
        except DeviceError as error:
            _fail(f"Error: The kernels failed: {error}. Run prewhiten-selftest to learn more.", 1)
        except MemoryError:
            _fail("Error: There is not enough memory. Use fewer cases, or a smaller region.", 1)
        except ModuleNotFoundError as error:
            module = (error.name or "").partition(".")[0]
            package = _PIP_NAMES.get(module, module)
            _fail(f"Error: This needs {package}. Install it with: pip install {package}", 1)
        except KeyboardInterrupt:
            _fail("Stopped.", 130)
        except click.ClickException, click.exceptions.Exit, OSError:
            raise
        except Exception:
            _fail(traceback.format_exc().rstrip(), 1)


@click.group(
    cls=_Program,
    commands=[anomalies, demo, evaluate, fit, fuse, info, roc, scan, score, simulate],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(__version__)
def main() -> None:
    """Find faint signals in images and image sequences, and say how detectable they are."""
