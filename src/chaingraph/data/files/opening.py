"""How a path, standard input or an open file reaches the reader of its format."""

import bz2
import gzip
import io
import lzma
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path, PurePath
from typing import Any

import pyarrow.parquet

from chaingraph.data.files import statistical
from chaingraph.data.files.delimited import read_delimited
from chaingraph.data.files.extents import check_unpacked, unpacked
from chaingraph.data.files.raw import FileOptions, Raw
from chaingraph.data.files.workbooks import WORKBOOKS, read_workbook
from chaingraph.data.frames import from_arrow
from chaingraph.errors import DataError, listing

PARQUET = (".parquet", ".pq")
_DECOMPRESS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_UNREAD = (".rds", ".rdata", ".rda", ".json", ".pdf", ".docx", ".html", ".numbers", ".pkl", ".tar")


def is_file(source: object) -> bool:
    return isinstance(source, str | PathLike | io.IOBase)


def read_file(source: Any, options: FileOptions) -> Raw:
    name, content = _content(source)
    ending = name.suffix.lower()
    if ending in WORKBOOKS:
        options.only("a workbook", "sheet", "header", "skip")
        return read_workbook(content, name.name, options)
    if ending in statistical.READERS:
        options.only(f"a {ending} file", "encoding")
        folder = Path(source).parent if isinstance(source, str | PathLike) else None
        return statistical.read_statistical(content, name, folder, options.encoding)
    if ending in PARQUET:
        options.only("a Parquet file")
        with _reading_parquet(name.name):
            return Raw(from_arrow(pyarrow.parquet.ParquetFile(io.BytesIO(content)).read()))
    if ending in _UNREAD:
        raise DataError(
            f"A {ending} file cannot be read. Save the table as CSV, or pass a dataframe."
        )
    options.only("a text file", "encoding", "delimiter", "header", "skip")
    return read_delimited(content, name.name, options)


def parquet_values(path: str) -> int:
    """Return the number of rows times the number of columns, from the file's footer."""
    with _reading_parquet(PurePath(path).name):
        footer = pyarrow.parquet.read_metadata(path)
    return int(footer.num_rows * footer.num_columns)


@contextmanager
def _reading_parquet(name: str) -> Iterator[None]:
    try:
        yield
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        cause = str(error).rstrip(".")
        raise DataError(f"Cannot read {name} as Parquet: {cause}. Save it again.") from error


def _content(source: Any) -> tuple[PurePath, bytes]:
    """Return the name that tells the format, and the bytes after any decompression."""
    if source == "-":
        source = sys.stdin.buffer
    name = PurePath(
        str(getattr(source, "name", "the input")) if isinstance(source, io.IOBase) else source
    )
    try:
        content = (
            source.read()
            if isinstance(source, io.IOBase)
            else Path(source).expanduser().read_bytes()
        )
    except (OSError, ValueError, RuntimeError) as error:
        if "://" in str(source):
            raise DataError(
                "Addresses are not fetched. Download the file, and give its path."
            ) from error
        cause = getattr(error, "strerror", None) or error
        raise DataError(f"Cannot open {str(source)[:200]}: {cause}. Check the path.") from error
    content, ending = content.encode() if isinstance(content, str) else content, name.suffix.lower()
    try:
        if ending == ".zip":
            return _only_member(zipfile.ZipFile(io.BytesIO(content)), name.name)
        return (
            (name.with_suffix(""), unpacked(_DECOMPRESS[ending](io.BytesIO(content)), name.name))
            if ending in _DECOMPRESS
            else (name, content)
        )
    except (
        OSError,
        EOFError,
        ValueError,
        RuntimeError,
        lzma.LZMAError,
        zlib.error,
        zipfile.BadZipFile,
    ) as error:
        raise DataError(f"Cannot unpack {name.name}: {error}. Use another copy.") from error


def _only_member(archive: zipfile.ZipFile, name: str) -> tuple[PurePath, bytes]:
    members = [
        member
        for member in archive.namelist()
        if not member.endswith("/") and not PurePath(member).name.startswith(".")
    ]
    if len(members) != 1:
        raise DataError(
            f"{name} holds {listing(members, 4) or 'nothing'}. Unpack it, and name one file."
        )
    check_unpacked(archive.getinfo(members[0]).file_size, name)
    return PurePath(members[0]), archive.read(members[0])
