"""SPSS, Stata and SAS files, with their value labels and declared missing codes."""

import io
import re
from pathlib import Path, PurePath
from typing import Any, Literal

import pandas as pd

from chaingraph.data.files.raw import Raw
from chaingraph.data.files.undecodable import readable_columns
from chaingraph.data.variable import as_level
from chaingraph.errors import DataError
from chaingraph.notes import inform

READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
# Of Stata, and then of SPSS and SAS. Stata's %ty is a plain year.
_DATE_FORMATS = (
    r"%-?(t[cCdwmqhb]|d)|(?i:[AEJS]?DATE|QYR|MOYR|WKYR|YMDHMS|YYMM|MMDD|DDMM|MMYY|MONYY|YYQ|YYMON"
    r"|WORDDAT|WEEKDAT|JULIAN|NLDAT|[BE]8601D|IS8601D)"
)


def read_statistical(
    content: bytes, name: PurePath, folder: Path | None, encoding: str | None
) -> Raw:
    import pyreadstat

    ending = name.suffix.lower()
    options: dict[str, Any] = {"encoding": encoding} if encoding else {}
    if ending not in (".por", ".xpt"):
        options["user_missing"] = True
    try:
        reader = getattr(pyreadstat, READERS[ending])
        frame, about, faults = readable_columns(
            lambda **part: reader(io.BytesIO(content), **options, **part)
        )
        labels, notes = dict(about.variable_value_labels), []
        if ending in (".sas7bdat", ".xpt") and (catalog := _catalog(name, folder)):
            formats = pyreadstat.read_sas7bcat(catalog, encoding=encoding)[1].value_labels
            labels = {
                column: formats[format_name]
                for column, format_name in about.variable_to_label.items()
                if format_name in formats
            }
            notes.append(inform("catalog of labels", file=catalog.name))
    except (
        pyreadstat.ReadstatError,
        pyreadstat.PyreadstatError,
        UnicodeError,
        TypeError,
        ValueError,
        OverflowError,
    ) as error:
        raise DataError(
            f"Cannot read {name.name}: {error}. Save it again, or give its `encoding`."
        ) from error
    for column in frame:
        codes, values = labels.get(column, {}), frame[column]
        ranges = about.missing_ranges.get(column, [])
        letters = about.missing_user_values.get(column, [])

        def is_declared(value: Any, ranges: Any = ranges, letters: Any = letters) -> bool:
            return value in letters or any(span["lo"] <= value <= span["hi"] for span in ranges)

        if declared := [
            value
            for value in (values.dropna().unique() if ranges or letters else ())
            if is_declared(value)
        ]:
            named = [(as_level(v), str(codes[v]) if v in codes else None) for v in sorted(declared)]
            rows = int(values.isin(declared).sum())
            notes.append(inform("declared missing", column=column, codes=named, rows=rows))
            frame[column] = values.mask(values.isin(declared)).infer_objects()
        numeric = pd.api.types.is_numeric_dtype(frame[column])
        usable = [
            code for code in codes if isinstance(code, str) != numeric and not is_declared(code)
        ]
        labels[column] = {as_level(code): str(codes[code]) for code in sorted(usable)}
    measures = dict(about.variable_measure) | {
        column: "date"
        for column, form in about.original_variable_types.items()
        if re.match(_DATE_FORMATS, form or "") and pd.api.types.is_numeric_dtype(frame.get(column))
    }
    weighted_by = (
        _weighted_by(content, frame.columns.tolist(), about)
        if ending in (".sav", ".zsav")
        else None
    )
    return Raw(
        frame,
        notes,
        labels=labels,
        measures=measures,
        weighted_by=weighted_by,
        variable_labels={n: text for n, text in about.column_names_to_labels.items() if text},
        faults=faults,
    )


def _weighted_by(content: bytes, names: list[str], about: Any) -> str | None:
    """Return the column of WEIGHT BY, which pyreadstat does not report.

    The header gives its place among the 8-byte slots of a row, from 1, or 0 if there is none.
    """
    order: Literal["little", "big"] = "little" if content[64] in (2, 3) else "big"
    wanted, slot = int.from_bytes(content[76:80], order), 1
    for name in names:
        if slot == wanted:
            return name
        width = about.variable_storage_width[name]
        # A very long text is cut into segments of 252 bytes, each stored in 256.
        cuts = (width - 1) // 252 if width > 256 else 0
        slot += 32 * cuts + -(-(width - 252 * cuts) // 8)
    return None


def _catalog(name: PurePath, folder: Path | None) -> Path | None:
    """Return the file beside a SAS data set that holds its value labels, if there is one."""
    paths = [folder / f"{stem}.sas7bcat" for stem in (name.stem, "formats")] if folder else []
    return next((path for path in paths if path.is_file()), None)
