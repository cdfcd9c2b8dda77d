"""Numbers, arrays, tables and estimates as records."""

import math
from collections.abc import Mapping

import numpy as np

from chaingraph import schema
from chaingraph.families.records.separation import ScreenedEstimate
from chaingraph.numerics.arrays import Column, Floats
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.tables.table import Location, Table, code_type

_ROUNDING = 1e-9  # the most asymmetry of a covariance, as a correlation


def record_number(number: float) -> schema.Number:
    if math.isfinite(number):
        return float(number)
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"


def record_optional(number: float | None) -> schema.Number | None:
    return None if number is None else record_number(number)


def restore_optional(record: schema.Number | None) -> float | None:
    return None if record is None else float(record)


def record_numbers(numbers: Column) -> list[schema.Number]:
    listed = numbers.ravel().tolist()
    return listed if np.isfinite(numbers).all() else list(map(record_number, listed))


def record_array(array: Floats) -> schema.ArrayRecord:
    """Return the record of an array, with only one triangle if the other follows from it."""
    shape = list(array.shape)
    if array.ndim == 2 and shape[0] == shape[1] > 1:
        lower = np.tri(len(array), dtype=bool)
        if _is_symmetric(array):
            entries = record_numbers(((array + array.T) / 2)[lower])
            return {"shape": shape, "triangle": "symmetric", "entries": entries}
        if not array[~lower].any():
            return {"shape": shape, "triangle": "lower", "entries": record_numbers(array[lower])}
    return {"shape": shape, "entries": record_numbers(array)}


def restore_array(record: schema.ArrayRecord) -> Floats:
    entries = np.array(record["entries"], np.float64)
    if "triangle" not in record:
        return entries.reshape(record["shape"])
    array, lower = np.zeros(record["shape"]), np.tri(record["shape"][0], dtype=bool)
    array[lower] = entries
    if {"symmetric": True, "lower": False}[record["triangle"]]:
        array.T[lower] = entries
    return array


def _is_symmetric(matrix: Floats) -> bool:
    """Say whether it is exactly so, or is a covariance that only rounding keeps from being so."""
    if np.array_equal(matrix, matrix.T, equal_nan=True):
        return True
    with np.errstate(invalid="ignore"):
        scales, gaps = np.sqrt(matrix.diagonal()), np.abs(matrix - matrix.T)
        unknown = np.isnan(matrix) & np.isnan(matrix.T)
        alike = (gaps <= _ROUNDING * np.outer(scales, scales)) & (gaps <= np.abs(matrix + matrix.T))
    return bool((alike & ((matrix == 0) == (matrix.T == 0)) | unknown).all())


def record_table(table: Table, counts: bool = True) -> schema.TableRecord:
    """Return the record of a table, or without `counts` only of which cells it has."""
    record: schema.TableRecord = {"size": len(table)}
    codes = {n: column for n, column in table.columns.items() if n not in table.continuous}
    sizes = {name: int(column.max(initial=0)) + 1 for name, column in codes.items()}
    if math.prod(sizes.values()) == len(table) and np.array_equal(
        table.position(list(sizes), sizes), np.arange(len(table))
    ):
        record["grid"] = sizes
    else:
        record["codes"] = {name: column.tolist() for name, column in codes.items()}
    if table.continuous:
        record["points"] = {n: record_numbers(table.columns[n]) for n in sorted(table.continuous)}
    if counts:
        record["counts"] = record_numbers(table.frequencies)
    return record


def restore_table(record: schema.TableRecord) -> Table:
    columns: dict[str, Column] = {}
    if "grid" in record:
        columns |= Table.full(list(record["grid"]), record["grid"]).columns
    for name, codes in record.get("codes", {}).items():
        columns[name] = np.array(codes, code_type(max(codes, default=0) + 1))
    for name, points in record.get("points", {}).items():
        columns[name] = np.array(points, np.float64)
    if "counts" not in record:
        return Table(columns, np.ones(record["size"]))
    return Table(columns, np.array(record["counts"], np.float64))


def record_estimate(estimate: Estimate, covariance: bool = True) -> schema.EstimateRecord:
    """Return the record of an estimate, whose rays the caller must have screened."""
    assert isinstance(estimate, ScreenedEstimate) or not len(estimate.cone)
    record: schema.EstimateRecord = {
        "parameters": record_array(estimate.values),
        "unidentified": record_array(estimate.null),
        "tolerance": estimate.negligible,
        "rays": record_array(estimate.cone),
        "rays_screened": True,
    }
    if isinstance(estimate, ScreenedEstimate) and estimate.recession is not None:
        record["recession"] = record_array(estimate.recession)
    if not covariance:
        return record
    if (root := estimate.root) is not None:
        record["covariance_root"] = record_array(root)
    if root is None or not np.allclose(root @ root.T, estimate.covariance, 1e-12, 0):
        record["covariance"] = record_array(estimate.covariance)
    return record


def restore_estimate(record: schema.EstimateRecord) -> Estimate:
    values = restore_array(record["parameters"])
    root = restore_array(record["covariance_root"]) if "covariance_root" in record else None
    if "covariance" in record:
        covariance = restore_array(record["covariance"])
    elif root is not None:
        covariance = root @ root.T
    else:
        covariance = np.broadcast_to(np.nan, (len(values), len(values)))
    null, rays = restore_array(record["unidentified"]), restore_array(record["rays"])
    if not record["rays_screened"]:
        return Estimate(values, covariance, null, rays, root, record["tolerance"])
    recession = restore_array(record["recession"]) if "recession" in record else None
    return ScreenedEstimate(values, covariance, null, rays, root, record["tolerance"], recession)


def record_locations(places: Mapping[str, Location]) -> dict[str, schema.LocationRecord]:
    return {
        name: {"mean": at.mean, "sd": at.spread, "quartiles": list(at.quartiles)}
        for name, at in places.items()
    }


def restore_locations(record: Mapping[str, schema.LocationRecord]) -> dict[str, Location]:
    return {
        name: Location(at["mean"], at["sd"], tuple(at.get("quartiles", ())))
        for name, at in record.items()
    }
