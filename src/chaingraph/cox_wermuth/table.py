"""A table of binary variables in the −1/+1 parameters of Cox and Wermuth: §3.2 and Appendix 2."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import compress, product

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr, ndtri

from chaingraph.data.reading import Source, as_data
from chaingraph.errors import DataError, ModelError, check_choice, listing
from chaingraph.fitting.resolve import columns_of
from chaingraph.keywords import with_checked_keywords
from chaingraph.numerics.arrays import Floats, check_size
from chaingraph.results import worded
from chaingraph.structure.names import Names, read_names
from chaingraph.structure.tokens import Vocabulary

Transform = tuple[Callable[[Floats], Floats], Callable[[Floats], Floats]]  # to it, and back
_JOINT: dict[str, Transform] = {
    "log": (np.log, np.exp),
    "probit": (ndtri, ndtr),
    "identity": (np.positive, np.positive),
}
_RECURSIVE: dict[str, Transform] = {
    "logit": (logit, expit),
    "probit": (ndtri, ndtr),
    "identity": _JOINT["identity"],
}
_SIGNS = np.array([[1.0, -1], [1, 1]])  # by level: the constant, and the code


@with_checked_keywords
@dataclass(frozen=True, eq=False)
class BinaryTable:
    """The probabilities of binary variables, an axis each, with the explanatory ones first.

    The first level of each variable is coded −1 and the second +1. A term is named "A:B".
    """

    names: tuple[str, ...]
    probabilities: Floats

    def __post_init__(self) -> None:
        p = np.asarray(self.probabilities, dtype=np.float64)
        if p.shape != (2,) * len(self.names) or not p.min() > -1e-12 or abs(p.sum() - 1) > 1e-6:
            raise ModelError(
                f"These are not the probabilities of a table of {listing(self.names)}: each must "
                "be 0 or more, and they must add up to 1."
            )
        self.__dict__.update(names=tuple(self.names), probabilities=np.maximum(p, 0))

    @classmethod
    def of(cls, data: Source, variables: Names) -> "BinaryTable":
        """The observed proportions."""
        data = as_data(data)
        names = read_names(variables, columns_of(data))
        rows = data.complete(names)
        if not_binary := [name for name in names if rows.sizes.get(name) != 2]:
            raise DataError(
                f"{not_binary[0]} does not have two levels. Merge its levels, or leave it out."
            )
        if rows.losses:
            raise DataError(
                f"{worded(rows.losses)[0]} A table of proportions cannot say so: drop those rows "
                "first."
            )
        check_size(2 ** len(names), "The table", "Use fewer variables.", 2**16)
        return cls(names, rows.table.dense(names, rows.sizes) / rows.n)

    @classmethod
    def from_contrasts(cls, names: Names, values: Mapping[str, float], link: str) -> "BinaryTable":
        """The table with these parameters of (3.1). Those left out are 0."""
        check_choice("link", link, _JOINT)
        listed = read_names(names, Vocabulary())
        return cls(listed, _JOINT[link][1](_transformed(_array(values, listed), _SIGNS)))

    @classmethod
    def from_xi(cls, names: Names, xi: Mapping[str, float]) -> "BinaryTable":
        """The table of (A2.3)."""
        cells = 2 ** len(read_names(names, Vocabulary()))
        return cls.from_contrasts(
            names, {t: v / cells for t, v in (dict(xi) | {"Intercept": 1}).items()}, "identity"
        )

    @classmethod
    def from_gamma(cls, names: Names, gamma: Mapping[tuple[str, str], float]) -> "BinaryTable":
        """The table of (A2.8) and (A2.12), from coefficients keyed by response and term."""
        listed, table, gamma = read_names(names, Vocabulary()), np.ones(()), dict(gamma)
        read_names(
            [response for response, _ in gamma], Vocabulary(listed, closed=True, noun="variable")
        )
        for index, name in enumerate(listed):
            coefficients = {
                term: value for (response, term), value in gamma.items() if response == name
            }
            means = _transformed(_array(coefficients, listed[:index]), _SIGNS)
            table = table[..., None] * (1 + means[..., None] * _SIGNS[:, 1]) / 2
        return cls(listed, table)

    def contrasts(self, link: str = "log") -> "pd.Series[float]":
        """The parameters of (3.1), for the link "log", "identity" or "probit"."""
        check_choice("link", link, _JOINT)
        return _contrasts(self.probabilities, self.names, _JOINT[link])

    @property
    def xi(self) -> "pd.Series[float]":
        """The expectation of each product of codes: (A2.3)."""
        return self.contrasts("identity").iloc[1:] * self.probabilities.size

    @property
    def eta(self) -> "pd.Series[float]":
        """Each ξ less its value under complete independence: (A2.2) and (A2.6)."""
        independent = np.ones(())
        for name in self.names:
            independent = np.multiply.outer(independent, self.margin([name]).probabilities)
        return (self.xi - BinaryTable(self.names, independent).xi).iloc[len(self.names) :]

    def recursive(self, link: str = "identity") -> "pd.Series[float]":
        """The regression of each variable on those before it: (3.2)."""
        check_choice("link", link, _RECURSIVE)
        steps = {}
        for index, name in enumerate(self.names):
            table = self.margin(self.names[: index + 1]).probabilities
            with np.errstate(invalid="ignore"):
                events = table[..., 1] / table.sum(axis=-1)
            steps[name] = _contrasts(events, self.names[:index], _RECURSIVE[link])
        return pd.concat(steps)

    @property
    def gamma(self) -> "pd.Series[float]":
        """The linear regressions of each code on those before it: (A2.8) and (A2.12)."""
        recursive = self.recursive()
        return 2 * recursive - (recursive.index.get_level_values(1) == "Intercept").astype(float)

    def margin(self, variables: Names) -> "BinaryTable":
        """The table of these variables, in this order."""
        names = self._named(variables)
        axes = [self.names.index(name) for name in names]
        first = np.moveaxis(self.probabilities, axes, range(len(axes)))
        return BinaryTable(names, first.sum(axis=tuple(range(len(axes), first.ndim))))

    def conditional(self, /, **codes: int) -> "BinaryTable":
        """The table of the other variables where these have the codes −1 or +1: (A2.7)."""
        self._named(list(codes))
        for code in codes.values():
            check_choice("code", code, (-1, 1))
        place = tuple(int(codes[n] > 0) if n in codes else slice(None) for n in self.names)
        part = self.probabilities[place]
        if not part.sum():
            raise DataError("These codes have probability 0, so there is no table given them.")
        return BinaryTable(
            tuple(name for name in self.names if name not in codes), part / part.sum()
        )

    def _named(self, variables: Names) -> tuple[str, ...]:
        return read_names(variables, Vocabulary(self.names, closed=True, noun="variable"))


def _terms(names: tuple[str, ...]) -> dict[str, tuple[int, ...]]:
    """Each term's name and its place in an array, the simplest first."""
    places = sorted(product((1, 0), repeat=len(names)), key=sum)
    return {":".join(compress(names, place)) or "Intercept": place for place in places}


def _array(values: Mapping[str, float], names: tuple[str, ...]) -> Floats:
    terms, array = _terms(names), np.zeros((2,) * len(names))
    for term, value in dict(values).items():
        check_choice("term", term, terms)
        array[terms[term]] = value
    return array


def _contrasts(
    probabilities: Floats, names: tuple[str, ...], scale: Transform
) -> "pd.Series[float]":
    with np.errstate(divide="ignore", invalid="ignore"):
        array = _transformed(np.asarray(scale[0](probabilities)), _SIGNS.T / 2)
    return pd.Series({term: array[place] for term, place in _terms(names).items()})


def _transformed(array: Floats, matrix: Floats) -> Floats:
    for axis in range(array.ndim):
        array = np.moveaxis(np.tensordot(matrix, array, (1, axis)), 0, axis)
    return array
