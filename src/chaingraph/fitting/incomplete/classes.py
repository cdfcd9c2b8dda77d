"""Latent classes: discrete variables that are never observed, and the random starts they need."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral

import numpy as np
from scipy.special import softmax

from chaingraph.data.dataset import Data
from chaingraph.data.variable import Variable
from chaingraph.errors import ModelError, checked_seed, listing
from chaingraph.notes import Note, caution
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.tables.table import Table, code_type, is_missing
from chaingraph.structure.chain import AnyModel, joint_model

_STARTS = 20
_MOST_CLASSES = 100
_EVEN_SHARE = 0.05  # of each start, so that no class begins without some level


@dataclass(frozen=True)
class Classes:
    sizes: Mapping[str, int] = field(default_factory=dict)
    starts: int = _STARTS
    seed: int = 0

    @classmethod
    def of(
        cls, latent: Mapping[str, int] | None, starts: int | None, seed: int | None
    ) -> "Classes":
        if latent is not None and not (
            isinstance(latent, Mapping)
            and latent
            and all(isinstance(name, str) and name.strip() for name in latent)
            and all(isinstance(k, Integral) and 1 <= k <= _MOST_CLASSES for k in latent.values())
        ):
            raise ModelError(
                f"`latent` gives each new variable from 1 to {_MOST_CLASSES} classes, as in "
                f"{{'type': 3}}, not {latent!r}."
            )
        if starts is not None and (not isinstance(starts, Integral) or starts < 1):
            raise ModelError(f"`starts` is a whole number, 1 or more, not {starts!r}.")
        return cls(dict(latent or {}), starts or _STARTS, checked_seed(seed))

    def added_to(self, data: Data) -> Data:
        """The data with an empty column for each latent variable. Its levels count from 1."""
        if not self.sizes:
            return data
        data.check_has_people("Latent classes need")
        if taken := self.sizes.keys() & {*data.variables, *data.set_aside}:
            raise ModelError(
                f"{listing(taken)} is a column of the data, so it is not latent. Choose another "
                "name. For a column that is only partly known, use missing='em'."
            )
        new = {name: Variable(name, tuple(range(1, k + 1))) for name, k in self.sizes.items()}
        blanks = {n: np.full(len(data.table), -1, code_type(k)) for n, k in self.sizes.items()}
        return replace(
            data, variables={**new, **data.variables}, table=data.table.with_columns(blanks)
        )

    def check(self, model: AnyModel) -> None:
        if unused := self.sizes.keys() - model.responses:
            first = min(unused)
            raise ModelError(
                f"The latent {first} is not a response of the model. Put it in the generators, as "
                f"in [{first} a][{first} b], or give it a step of its own before those that use it."
            )
        if model.responses <= self.sizes.keys():
            raise ModelError("The model has no observed response. Add some.")

    def without_idle(self, model: AnyModel) -> tuple[AnyModel, "Classes", list[Note]]:
        """The model less each latent variable over which it collapses, and a note on each.

        Its likelihood is the same (Asmussen & Edwards 1983, section 2).
        """
        sizes, notes = dict(self.sizes), []
        for name in (name for name, count in self.sizes.items() if count > 1):
            joint = joint_model(model)
            if joint and joint.is_collapsible(joint.variables - {name}):
                model = joint.restrict(joint.variables - {name})
                del sizes[name]
                notes.append(caution("idle latent", [name], model=str(model)))
        return model, replace(self, sizes=sizes), notes

    def guesses(self, rows: Table) -> Iterator[dict[str, Floats]]:
        """Yield, for each start, each row's share in each class, by likeness to a random person."""
        rng = np.random.default_rng(self.seed)
        latent = [name for name in sorted(self.sizes) if name in rows.columns]
        for _ in range(self.starts if any(self.sizes[name] > 1 for name in latent) else 1):
            yield {name: _shares(rows, self.sizes[name], rng) for name in latent}


def _shares(rows: Table, count: int, rng: np.random.Generator) -> Floats:
    centres = rng.choice(
        len(rows), count, replace=count > len(rows), p=rows.frequencies / rows.total
    )
    distances = rng.exponential(0.1, (len(rows), count))
    for column in rows.columns.values():
        if column.dtype.kind == "f":
            gaps = ((column[:, None] - column[centres]) / (np.nanstd(column) or 1)) ** 2
        else:
            gaps = 1.0 * (column[:, None] != column[centres])
        distances += np.where(is_missing(column)[:, None] | is_missing(column[centres]), 0.5, gaps)
    return np.asarray((1 - _EVEN_SHARE) * softmax(-distances, axis=1) + _EVEN_SHARE / count)
