"""The file round a record: its format, version and checksum. Reading one runs no code from it."""

import hashlib
import json
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from chaingraph.errors import DataError
from chaingraph.files import Destination, write
from chaingraph.schema import FORMAT, VERSION


def write_file(record: Mapping[str, object], path: Destination, about: object) -> None:
    """Write a record. `about` is for people who open the file, and is not read back."""
    body = _compact(record)
    head = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": version("chaingraph"),
        "about": about,
        "sha256": _digest(body),
    }
    # The body may be large, so it is turned into text only once.
    write(path, f'{json.dumps(head, allow_nan=False)[:-1]},\n"fit": {body}}}\n')


def read_file(path: Destination) -> dict[str, Any]:
    """Return the content of a saved fit that is whole, and of a version that can be read."""
    name = Path(path).name
    damaged = DataError(
        f"{name} is damaged, or was edited after it was saved. Use another copy, or fit again."
    )
    foreign = DataError(f"{name} is not a saved fit. `load` reads what `fit.save` wrote.")
    try:
        raw = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise DataError(f"Cannot open {path}: {error.strerror}. Check the path.") from error
    try:
        content = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise (damaged if FORMAT.encode() in raw[:100] else foreign) from error
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise foreign
    number = content.get("version")
    if type(number) is not int or number < 1:
        raise damaged
    if number > VERSION:
        raise DataError(
            f"{name} is in format {number}, from {writer_of(content)}, and this version reads "
            f"formats up to {VERSION}. Upgrade chaingraph."
        )
    if number == 1:
        body = json.dumps(content.get("values"), sort_keys=True)
    else:
        body = json.dumps(content.get("fit"), separators=(",", ":"))
    if content.get("sha256") != _digest(body):
        raise damaged
    return content


def writer_of(content: Mapping[str, Any]) -> str:
    return f"chaingraph {content.get('written_by', 'of an unknown version')}"


def _compact(record: object) -> str:
    return json.dumps(record, separators=(",", ":"), allow_nan=False)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
