"""Counting people in the cells of a small table."""

from collections.abc import Sequence
from math import prod

import numpy as np

from chaingraph.numerics.arrays import Column, Floats

MOST_BY_BITS = 40  # cells, past which one pass over the people beats a pass for each cell
_MOST_IN_PAIRS = 128


def positions(columns: Sequence[Column], sizes: Sequence[int], rows: int) -> Column:
    """Each row's place in the full table, in the narrowest type, which is the quickest."""
    kind = np.min_scalar_type(-prod(sizes) - 1) if rows > 999 else np.dtype(np.intp)
    if kind.itemsize > 1 and rows > 999 and len(sizes) > 2:  # each half may fit a narrower type
        half = len(sizes) // 2
        parts = slice(half), slice(half, None)
        columns = [positions(columns[part], sizes[part], rows) for part in parts]
        sizes = [prod(sizes[part]) for part in parts]
    place: Column = columns[0].astype(kind) if len(columns) else np.zeros(rows, kind)
    for column, size in zip(columns[1:], sizes[1:], strict=True):
        place *= size
        place += column
    return place


def bitsets(column: Column, size: int) -> Column:
    """Return a set of bits for each level, with one bit for each person."""
    bits = np.zeros((size, -(-len(column) // 64) * 8), np.uint8)
    for code in range(size):
        packed = np.packbits(column == code)
        bits[code, : len(packed)] = packed
    return bits.view(np.uint64)


def count_bits(variables: Sequence[Column]) -> Floats:
    cells, *rest = variables
    for levels in rest:
        cells = (cells[:, None] & levels).reshape(-1, levels.shape[1])
    return _ones(cells).astype(np.float64)


def _ones(bits: Column) -> Column:
    narrowest = np.uint16 if 64 * bits.shape[1] < 2**16 else np.uint32
    ones: Column = np.add.reduce(np.bitwise_count(bits), 1, narrowest)
    return ones


def count_pairs(bits: Column) -> Floats:
    """The people that each two bitsets share."""
    shared = np.zeros((len(bits), len(bits)))
    for index, bitset in enumerate(bits):
        shared[index, index:] = _ones(bitset & bits[index:])
    return np.maximum(shared, shared.T)


def count_places(place: Column, cells: int) -> Floats:
    if cells > _MOST_IN_PAIRS or len(place) < 4 * cells**2 + 2000:
        return np.bincount(place, minlength=cells).astype(np.float64)
    # Counting people two at a time halves the slow step.
    half = len(place) // 2
    couples = place[:half] * np.int16(cells) + place[half : 2 * half]
    square = np.bincount(couples, minlength=cells**2).reshape(cells, cells)
    counts = square.sum(axis=0) + square.sum(axis=1)
    counts[place[2 * half :]] += 1
    return np.asarray(counts, np.float64)
