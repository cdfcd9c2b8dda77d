"""Writing a file so that a failure leaves the old one whole."""

import os
import uuid
from collections.abc import Collection
from os import PathLike
from pathlib import Path

from chaingraph.errors import Error, listing

Destination = str | PathLike[str]


def writable(path: Destination, suffixes: Collection[str] = ()) -> Path:
    """The path, if its folder exists and it ends in one of these."""
    if not isinstance(path, str | PathLike):
        raise Error(f"Give the path of a file to write, not {path!r}.")
    target = Path(path).expanduser()
    if suffixes and target.suffix.lower() not in suffixes:
        raise Error(f"The name {target.name!r} must end in {listing(suffixes, last='or')}.")
    if os.path.isdir(target) or not os.path.isdir(target.parent):
        cause = "it is a folder" if os.path.isdir(target) else "its folder does not exist"
        raise Error(f"Cannot write {target}: {cause}. Choose another path.")
    return target


def write(path: Destination, content: str | bytes) -> None:
    target = writable(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            file.write(
                content.encode(errors="backslashreplace") if isinstance(content, str) else content
            )
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise Error(f"Cannot write {path}: {error.strerror}. Choose another path.") from error
    finally:
        draft.unlink(missing_ok=True)
