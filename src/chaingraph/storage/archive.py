"""Records of plain values as versioned JSON. Reading one runs nothing that the file names.

Each record, list, set, mapping and array is one entry of `values`, after those that it holds, which
it refers to as `[number]`.
"""

import dataclasses
import hashlib
import json
import math
from collections.abc import Callable, Collection, Mapping
from importlib.metadata import version
from pathlib import Path
from types import MethodType
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.errors import DataError
from chaingraph.files import Destination, write

FORMAT, VERSION = "chaingraph fit", 1
_METHODS = ("probabilities", "law")  # those by which a record may stand for a function
_CONTAINERS: dict[str, Callable[[Any], Any]] = {
    "list": list,
    "tuple": tuple,
    "frozenset": frozenset,
    "set": frozenset,
}


def save(record: object, path: Destination, about: Mapping[str, object]) -> None:
    """`about` is for people who open the file, and is not read back."""
    writer = _Writer()
    writer.reference(record)
    head = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": version("chaingraph"),
        "about": about,
    }
    text = json.dumps(
        {**head, "sha256": _digest(writer.values), "values": writer.values}, allow_nan=False
    )
    write(path, text + "\n")


def load(path: Destination, classes: Collection[type]) -> Any:
    """The record of a file. It may hold only these classes."""
    name = Path(path).name
    damaged = DataError(
        f"{name} is damaged, or was edited after it was saved. Use another copy, or fit again."
    )
    try:
        raw = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise DataError(f"Cannot open {path}: {error.strerror}. Check the path.") from error
    foreign = DataError(f"{name} is not a saved fit. `load` reads what `fit.save` wrote.")
    try:
        content = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise (damaged if FORMAT.encode() in raw[:100] else foreign) from error
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise foreign
    if isinstance(found := content.get("version"), int) and found > VERSION:
        raise DataError(
            f"{name} is in format {found}, from chaingraph {content.get('written_by')}, and this "
            f"version reads formats up to {VERSION}. Upgrade chaingraph."
        )
    try:
        if found != VERSION or content["sha256"] != _digest(content["values"]):
            raise damaged
        reader = _Reader({record_name(own): own for own in classes})
        for entry in content["values"]:
            reader.values.append(reader.entry(**entry))
        return reader.values[-1]
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise damaged from error


def record_name(kind: type) -> str:
    return kind.__name__.lstrip("_")


def field_names(kind: Any) -> tuple[str, ...]:
    return getattr(kind, "_fields", None) or tuple(field.name for field in dataclasses.fields(kind))


def _digest(values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


class _Writer:
    def __init__(self) -> None:
        self.values: list[dict[str, Any]] = []
        self._numbers: dict[int, tuple[int, object]] = {}  # each keeps its object, and so its id

    def reference(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if (
            value is None
            or isinstance(value, str | int)
            or (isinstance(value, float) and math.isfinite(value))
        ):
            return value
        if id(value) not in self._numbers:
            self.values.append(
                self._entry(value.for_saving() if hasattr(value, "for_saving") else value)
            )
            self._numbers[id(value)] = len(self.values) - 1, value
        return [self._numbers[id(value)][0]]

    def _entry(self, value: Any) -> dict[str, Any]:
        each = self.reference
        if isinstance(value, float):
            return {"kind": "float", "of": str(value)}
        if isinstance(value, np.ndarray):
            flat = value.ravel().tolist()
            numbers = (
                flat
                if np.isfinite(value).all()
                else [x if math.isfinite(x) else str(x) for x in flat]
            )
            return {
                "kind": "array",
                "of": {"type": value.dtype.name, "shape": value.shape, "numbers": numbers},
            }
        if isinstance(value, pd.Series):
            parts: tuple[Any, ...] = (
                value.tolist(),
                value.index.tolist(),
                str(value.dtype),
                value.name,
            )
            return {"kind": "series", "of": list(map(each, parts))}
        if isinstance(value, pd.DataFrame):
            return {"kind": "frame", "of": [each(value[name]) for name in value]}
        if isinstance(value, MethodType) and value.__name__ in _METHODS:
            return {"kind": "method", "of": [each(value.__self__), value.__name__]}
        if dataclasses.is_dataclass(value) or hasattr(value, "_fields"):
            fields = {name: each(getattr(value, name)) for name in field_names(value)}
            return {"kind": record_name(type(value)), "of": fields}
        if isinstance(value, Mapping):
            return {
                "kind": "mapping",
                "of": [[each(key), each(item)] for key, item in value.items()],
            }
        assert type(value).__name__ in _CONTAINERS, f"a {type(value).__name__} cannot be saved"
        items = sorted(value, key=_in_order) if isinstance(value, set | frozenset) else value
        return {"kind": type(value).__name__, "of": list(map(each, items))}


def _in_order(value: object) -> str:
    """A key that does not depend on the seed of Python's hashes."""
    if isinstance(value, frozenset):
        return str(sorted(map(_in_order, value)))
    return str(list(map(_in_order, value))) if isinstance(value, tuple) else repr(value)


@dataclasses.dataclass
class _Reader:
    classes: Mapping[str, Any]
    values: list[Any] = dataclasses.field(default_factory=list)

    def entry(self, kind: str, of: Any) -> Any:
        each = self._resolved
        if kind == "float":
            return float(of)
        if kind == "array":
            if np.dtype(of["type"]).kind not in "bif":
                raise ValueError(of["type"])
            return np.array(of["numbers"], of["type"]).reshape(of["shape"])
        if kind == "series":
            items, index, dtype, name = map(each, of)
            return pd.Series(
                items,
                index,
                dtype if dtype in ("float64", "int64", "bool", "object") else None,
                name,
            )
        if kind == "frame":
            return pd.concat(map(each, of), axis="columns")
        if kind == "method" and of[1] in _METHODS:
            return getattr(each(of[0]), of[1])
        if kind == "mapping":
            return {each(key): each(item) for key, item in of}
        if kind in _CONTAINERS:
            return _CONTAINERS[kind](map(each, of))
        record, fields = self.classes[kind], {name: each(item) for name, item in of.items()}
        if fields.keys() != set(field_names(record)):
            raise ValueError(kind)
        if issubclass(record, tuple):
            return record(**fields)
        found = object.__new__(record)
        found.__dict__.update(fields)
        return found

    def _resolved(self, value: Any) -> Any:
        return self.values[value[0]] if isinstance(value, list) else value
