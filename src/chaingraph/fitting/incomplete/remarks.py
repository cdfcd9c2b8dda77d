"""What the reader of an EM fit must be told."""

import math
from collections.abc import Iterator, Mapping

from chaingraph.data.variable import Variable
from chaingraph.errors import counted, listing
from chaingraph.families.completing import EmRecord
from chaingraph.fitting.incomplete.information import Information
from chaingraph.fitting.incomplete.maximum import EmMaximum

ROUGH_QUADRATURE = 0.05  # an error in the log likelihood that could matter
UNSAFE = ("EM did not", "Quadrature", "Not identified")  # how the gravest remarks begin
_SAME_MAXIMUM = 0.01
_FEW_PEOPLE = 10


def em_remarks(
    maximum: EmMaximum, record: EmRecord, information: Information | str
) -> Iterator[str]:
    data = maximum.sample.data
    if record.incomplete:
        yield (
            f"{record.incomplete:,} of {counted(data.n, 'person', 'people')} lack some value, and "
            "EM uses what they have. That holds if whether a value is missing depends only on "
            "what is seen of the model's variables."
        )
    if not all(climb.ascent.converged for climb in maximum.climbs):
        yield (
            "EM did not converge, so the figures are not final. The data say too little for this "
            "model: use a smaller one."
        )
    if (error := sum(climb.error for climb in maximum.climbs)) > ROUGH_QUADRATURE:
        yield (
            f"Quadrature over the missing values leaves an error of about {error:.2g} in the log "
            "likelihood, so the figures are not final. Use fewer curves and products of variables "
            "that are missing together."
        )
    yield from _unseen(record, data.variables)
    if isinstance(information, str):
        yield information
    elif information.unidentified:
        names = frozenset[str]().union(*(block.names for block in information.doubtful))
        yield not_identified(information.unidentified, names, bool(record.latent))
    yield from _classes(record, data.n)


def not_identified(count: int, names: frozenset[str], latent: bool = True) -> str:
    return (
        f"Not identified: the data say nothing about {counted(count, 'combination')} of the "
        f"parameters for {listing(names)}. Other values fit as well, so a figure that has no "
        "standard error, and a prediction that rests on one, is arbitrary. "
    ) + ("Use fewer classes, or more variables." if latent else "Use a smaller model.")


def _unseen(record: EmRecord, variables: Mapping[str, Variable]) -> Iterator[str]:
    levels: dict[tuple[str, str, bool], list[object]] = {}
    for name, other, code, joined in record.unseen:
        levels.setdefault((name, other, joined), []).append(variables[other].labels[code])
    for (name, other, joined), own in levels.items():
        fate = (
            "so its predictions there, and for everyone together, are NaN"
            if joined
            else "and the model takes it to be there as it is elsewhere"
        )
        yield (
            f"{name} is never seen where {other} = {listing(own, last='or')}, {fate}. Any figure "
            "that involves it there rests on the model alone. If it cannot exist there, analyse "
            "the other people apart."
        )


def _classes(record: EmRecord, n: int) -> Iterator[str]:
    if len(record.starts) > 1:
        ends = [end for end in record.starts if not math.isnan(end)]
        best = sum(end > max(ends) - _SAME_MAXIMUM for end in ends)
        failed = len(record.starts) - len(ends)
        yield (
            f"{best:,} of {len(record.starts):,} random starts reached this maximum."
            + f" In {failed:,} a class shrank until its variance was 0, and those were set aside."
            * bool(failed)
            + " A higher one may exist: use more `starts`." * (best < 2)
        )
    if (table := record.profiles) is None:
        return
    sizes = table[table["variable"] == table["latent"]]
    for row in sizes[sizes["estimate"] * n < _FEW_PEOPLE].to_dict("records"):
        yield (
            f"Class {row['class']} of {row['latent']} holds only about "
            f"{counted(round(row['estimate'] * n), 'person', 'people')}, and may be an artefact."
        )
    shares = table[table["level"].notna() & (table["variable"] != table["latent"])]
    if edge := int((shares["estimate"] < 1e-9).sum()):
        yield (
            f"{counted(edge, 'probability', 'probabilities')} within a class came out as 0. Such "
            "an estimate has no standard error, and still counts as a parameter."
        )
