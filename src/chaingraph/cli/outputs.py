"""What a command prints, and the files that it writes."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from json import dumps

import chaingraph as cg
from chaingraph.files import writable, write
from chaingraph.report.document import text_of
from chaingraph.report.spelling import printable
from chaingraph.results import Result


def check_outputs(*outputs: tuple[str | None, Sequence[str]]) -> None:
    """Check that each output can be written, before the work, which may be long."""
    for path, endings in outputs:
        if path is not None:
            writable(path, endings)


def deliver(
    result: Result,
    as_json: bool,
    *files: tuple[str | None, Callable[[str], None]],
    full: bool = True,
) -> None:
    """Write each file that is asked for, and print the result. No failure costs another output."""
    with ExitStack() as outputs:  # which runs them all, the last first, whatever they raise
        outputs.callback(_show, result, as_json, full)
        failures: list[str] = []
        for path, save in reversed(files):
            if path is not None:
                outputs.callback(_write, path, save, failures)
    if failures:
        raise cg.Error(" ".join(failures))


def save_page(result: Result, path: str) -> None:
    write(path, result.to_html())


def _write(path: str, save: Callable[[str], None], failures: list[str]) -> None:
    try:
        save(path)
    except cg.Error as error:
        failures.append(str(error) if path in str(error) else f"Cannot write {path}. {error}")
    else:
        complain(f"Wrote {path}.")


def _show(result: Result, as_json: bool, full: bool) -> None:
    if as_json:
        print(dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        (result.summary() if full else result.brief()).show()


def complain(message: str) -> None:
    print(printable(text_of(message), sys.stderr), file=sys.stderr)
