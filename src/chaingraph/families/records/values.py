"""Notes, variables and frames as records."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from chaingraph import schema
from chaingraph.data.variable import Variable
from chaingraph.families.records.arrays import record_number
from chaingraph.notes import Note, Severity
from chaingraph.results import worded

_SEVERITIES = {
    Severity.INFORMATION: "information",
    Severity.CAUTION: "caution",
    Severity.UNSAFE: "unsafe",
}
_COLUMN_TYPES = {"f": "number", "i": "integer", "b": "boolean"}
_DTYPES = {"number": "float64", "integer": "int64", "boolean": "bool", "text": None}


def record_value(value: object) -> schema.Value:
    """Return a level, a figure or an entry of a frame. Any other object is kept as its text."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"number": record_number(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Note):
        return {"note": record_note(value)}
    if isinstance(value, list | tuple):
        return list(map(record_value, value))
    return str(value)


def restore_value(record: schema.Value) -> Any:
    if isinstance(record, list):
        return list(map(restore_value, record))
    if isinstance(record, dict):
        return restore_note(record["note"]) if "note" in record else float(record["number"])
    return record


def record_note(note: Note) -> schema.NoteRecord:
    return {
        "code": note.code,
        "severity": _SEVERITIES[note.severity],
        "about": list(note.variables),
        "figures": {name: record_value(figure) for name, figure in note.figures.items()},
        "sentence": worded([note])[0],
    }


def restore_note(record: schema.NoteRecord) -> Note:
    """Return the note or, if this release cannot word it, the sentence that was saved with it."""
    severities = {text: severity for severity, text in _SEVERITIES.items()}
    severity, about = severities.get(record["severity"], Severity.CAUTION), tuple(record["about"])
    try:
        figures = {name: restore_value(figure) for name, figure in record["figures"].items()}
        worded([note := Note(record["code"], severity, about, figures)])
    except (LookupError, TypeError, ValueError, AttributeError):
        return Note("as written", severity, about, {"text": record["sentence"]})
    return note


def record_variables(variables: Mapping[str, Variable]) -> list[schema.VariableRecord]:
    records: list[schema.VariableRecord] = []
    for name, v in variables.items():
        records.append({"name": name, "levels": record_value(v.levels), "ordinal": v.ordinal})
        if v.ranks:
            records[-1]["ranks"] = list(v.ranks)
    return records


def restore_variables(records: Iterable[schema.VariableRecord]) -> dict[str, Variable]:
    variables = {}
    for record in records:
        levels = None if record["levels"] is None else tuple(restore_value(record["levels"]))
        ranks = tuple(record.get("ranks", ()))
        variables[record["name"]] = Variable(record["name"], levels, record["ordinal"], ranks)
    return variables


def record_frame(frame: pd.DataFrame | None) -> list[schema.FrameColumn] | None:
    """Return the columns of a frame whose rows are only numbered."""
    if frame is None:
        return None
    return [
        {"name": str(name), "type": _column_type(column), "entries": record_value(column.tolist())}
        for name, column in frame.items()
    ]


def restore_frame(record: Sequence[schema.FrameColumn] | None) -> pd.DataFrame | None:
    if record is None:
        return None
    return pd.DataFrame(
        {
            column["name"]: pd.Series(
                restore_value(column["entries"]), dtype=_DTYPES.get(column["type"], "object")
            )
            for column in record
        }
    )


def _column_type(column: "pd.Series[Any]") -> str:
    if isinstance(column.dtype, pd.StringDtype):
        return "text"
    return _COLUMN_TYPES.get(column.dtype.kind, "any")
