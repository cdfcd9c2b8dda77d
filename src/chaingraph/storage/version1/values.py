"""The values of a version 1 file, and the small records that are made from them."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

Old = dict[str, Any]  # the fields of a dumped object, with the name of its class under "class"
New = dict[str, Any]


def unpack(entries: Iterable[dict[str, Any]]) -> Old:
    """Return the last entry, with each `[number]` in it replaced by the entry that it refers to."""
    values: list[Any] = []

    def resolved(value: Any) -> Any:
        return values[value[0]] if isinstance(value, list) else value

    for entry in entries:
        kind, content = entry["kind"], entry["of"]
        if kind == "float":
            values.append(float(content))
        elif kind == "array":
            dtype = np.float64 if content["type"].startswith("float") else np.int64
            values.append(np.array(content["numbers"], dtype).reshape(content["shape"]))
        elif kind == "mapping":
            pairs = ((resolved(key), resolved(item)) for key, item in content)
            values.append({tuple(k) if isinstance(k, list) else k: item for k, item in pairs})
        elif isinstance(content, list):  # a set is in sorted order, and a method is [object, name]
            values.append(list(map(resolved, content)))
        else:
            values.append({"class": kind} | {name: resolved(v) for name, v in content.items()})
    last: Old = values[-1]
    return last


def number(old: float | None) -> float | str | None:
    if old is None or math.isfinite(old):
        return old
    return "NaN" if math.isnan(old) else "Infinity" if old > 0 else "-Infinity"


def value(old: Any) -> Any:
    if isinstance(old, float) and not math.isfinite(old):
        return {"number": number(old)}
    return list(map(value, old)) if isinstance(old, list) else old


def array(old: Any) -> New:
    entries = np.ravel(old).tolist()
    if not np.isfinite(old).all():
        entries = list(map(number, entries))
    return {"shape": list(np.shape(old)), "entries": entries}


def table(old: Old) -> New:
    columns = old["columns"].items()
    codes = {name: column.tolist() for name, column in columns if column.dtype.kind != "f"}
    return {
        "size": len(old["weights"]),
        "codes": codes,
        "points": {name: array(points)["entries"] for name, points in columns if name not in codes},
        "counts": array(old["weights"])["entries"],
    }


def frame(old: list[Any] | None) -> list[New] | None:
    if old is None:
        return None
    types = {"float64": "number", "int64": "integer", "bool": "boolean", "object": "any"}
    return [
        {"name": name, "type": types.get(dtype, "text"), "entries": value(entries)}
        for entries, _, dtype, name in old
    ]


def estimate(old: Old | str | None) -> New | None:
    if old is None:
        return None
    if isinstance(old, str):
        return {"unavailable": old}
    root = {} if old["root"] is None else {"covariance_root": array(old["root"])}
    return root | {
        "parameters": array(old["values"]),
        "covariance": array(old["covariance"]),
        "unidentified": array(old["null"]),
        "tolerance": old["negligible"],
        "rays": array(old["cone"]),
        "rays_screened": False,
    }


def notes(sentences: Iterable[str]) -> list[New]:
    return [
        {
            "code": "as written",
            "severity": "information",
            "about": [],
            "figures": {"text": sentence},
            "sentence": sentence,
        }
        for sentence in sentences
    ]


def variables(old: dict[str, Old]) -> list[New]:
    return [
        {"name": name, "levels": value(variable["levels"]), "ordinal": variable["ordinal"]}
        for name, variable in old.items()
    ]


def locations(old: dict[str, Old]) -> New:
    return {
        name: {"mean": at["mean"], "sd": at["spread"], "quartiles": at["quartiles"]}
        for name, at in old.items()
    }


def terms(old: Iterable[Old]) -> list[New]:
    return [{"discrete": term["discrete"], "continuous": term["continuous"]} for term in old]
