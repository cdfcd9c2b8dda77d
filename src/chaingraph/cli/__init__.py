"""The command line: arguments in, a summary or JSON out."""

import io
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib.metadata import version

from cyclopts import App, CycloptsError, Parameter

import chaingraph as cg
from chaingraph.cli.analyses import analyse, effect, groups
from chaingraph.cli.models import average, check, compare, diagnose, fit, show
from chaingraph.cli.outputs import complain
from chaingraph.cli.paper import describe
from chaingraph.cli.variables import correlate, families, test
from chaingraph.report.spelling import RESPELL

app = App(
    name="chaingraph",
    help="Which variables depend on which, how strongly, and how far to trust that.",
    version=lambda: version("chaingraph"),
    help_format="plaintext",
    default_parameter=Parameter(negative=(), show_default=False),
)

_COMMANDS: list[Callable[..., None]] = [analyse, describe, effect, groups, fit, average, diagnose]
_COMMANDS += [compare, test, correlate, families, check, show]
for place, command in enumerate(_COMMANDS):
    app.command(command, sort_key=place)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Bad input exits with status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors=RESPELL)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain(f"Warning: {message}")
            app(arguments, exit_on_error=False, print_error=False, result_action="return_value")
            sys.stdout.flush()
    except (cg.Error, CycloptsError) as error:
        complain(f"Error: {error}")
        sys.exit(2)
    except MemoryError:
        complain("Error: This needs more memory than there is. Use fewer variables or rows.")
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        # Python flushes once more as it exits, and would report the closed pipe again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
