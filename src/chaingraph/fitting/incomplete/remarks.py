"""What the reader of an EM fit must be told."""

import math
from collections.abc import Iterator, Mapping

from chaingraph.data.variable import Variable
from chaingraph.families.completing import EmRecord
from chaingraph.fitting.incomplete.information import Information
from chaingraph.fitting.incomplete.maximum import EmMaximum
from chaingraph.notes import Note, caution, inform, unsafe
from chaingraph.structure.names import Variables

ROUGH_QUADRATURE = 0.05  # an error in the log likelihood that could matter
_SAME_MAXIMUM = 0.01
_FEW_PEOPLE = 10


def em_remarks(
    maximum: EmMaximum, record: EmRecord, information: Information | Note
) -> Iterator[Note]:
    data = maximum.incomplete.data
    if record.incomplete:
        yield inform("em used", incomplete=record.incomplete, n=data.n)
    if not all(result.ascent.converged for result in maximum.results):
        yield unsafe("em not converged")
    if (error := sum(result.error for result in maximum.results)) > ROUGH_QUADRATURE:
        yield unsafe("rough quadrature", error=error)
    yield from _unseen(record, data.variables)
    if isinstance(information, Note):
        yield information
    elif information.unidentified:
        names = frozenset[str]().union(*(block.names for block in information.doubtful))
        yield not_identified(information.unidentified, names, bool(record.latent))
    yield from _classes(record, data.n)


def not_identified(count: int, names: Variables, latent: bool = True) -> Note:
    remedy = inform("use fewer classes") if latent else inform("use a smaller model")
    return unsafe("not identified", names, count=count, remedy=remedy)


def _unseen(record: EmRecord, variables: Mapping[str, Variable]) -> Iterator[Note]:
    levels: dict[tuple[str, str, bool], list[object]] = {}
    for name, other, code, joined in record.unseen:
        levels.setdefault((name, other, joined), []).append(variables[other].labels[code])
    for (name, other, joined), labels in levels.items():
        yield caution(
            "never seen" if joined else "never seen, and assumed alike",
            [name],
            other=other,
            levels=labels,
        )


def _classes(record: EmRecord, n: int) -> Iterator[Note]:
    if len(record.starts) > 1:
        ends = [end for end in record.starts if not math.isnan(end)]
        best = sum(end > max(ends) - _SAME_MAXIMUM for end in ends)
        failed = len(record.starts) - len(ends)
        yield inform("random starts", best=best, starts=len(record.starts), failed=failed)
    if (table := record.profiles) is None:
        return
    sizes = table[table["variable"] == table["latent"]]
    for row in sizes[sizes["estimate"] * n < _FEW_PEOPLE].to_dict("records"):
        people = round(row["estimate"] * n)
        yield caution("small class", [row["latent"]], number=row["class"], people=people)
    shares = table[table["level"].notna() & (table["variable"] != table["latent"])]
    if edge := int((shares["estimate"] < 1e-9).sum()):
        yield caution("probabilities of 0", count=edge)
