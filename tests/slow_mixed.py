"""Conditional Gaussian models by brute force. Capitals are binary, and small letters continuous."""

from itertools import combinations_with_replacement, product

import numpy as np
import pandas as pd
import slow
from scipy import optimize, special

import chaingraph as cg


def random_model(rng, discrete, continuous, given=""):
    """Any hierarchical interaction model, written in three parts."""

    def some(names, chance):
        return "".join(name for name in names if rng.random() < chance)

    cells = [*discrete, *filter(None, (some(discrete, 0.6) for _ in range(2)))]
    linear = [some(discrete, 0.4) + y for y in continuous for _ in range(2)]
    unequal = rng.choice([0, 0.3])
    pairs = combinations_with_replacement(continuous, 2)
    quadratic = [
        some(discrete, unequal) + "".join({y, z})
        for y, z in sorted(pairs)
        if y == z or rng.random() < 0.6
    ]
    text = "/".join(",".join(part) for part in (cells, linear, quadratic))
    return cg.Model(text, continuous=list(continuous), given=list(given))


def random_people(rng, discrete, continuous, n=150):
    codes = rng.integers(2, size=(n, len(discrete)))
    noise = rng.normal(size=(n, len(continuous))) * (
        1 + 0.3 * codes[:, :1].sum(axis=1, keepdims=True)
    )
    mixing = np.eye(len(continuous)) + 0.3 * rng.normal(size=(len(continuous),) * 2) / len(
        continuous
    )
    values = noise @ mixing + 0.5 * codes @ rng.normal(size=(len(discrete), len(continuous))) + 0.5
    return pd.DataFrame(
        dict(zip(discrete, codes.T, strict=True)) | dict(zip(continuous, values.T, strict=True))
    )


def all_terms(model):
    """Each term that meets a response, as its discrete and its continuous names."""
    found = set()
    for term in model.terms:
        for degree in range(len(term.continuous) + 1):
            monomials = combinations_with_replacement(sorted(set(term.continuous)), degree)
            found |= set(product(slow.subsets(term.discrete), monomials))
    return sorted(term for term in found if not model.given.issuperset(term[0] + term[1]))


class Direct:
    """The conditional likelihood in canonical parameters, summed and integrated row by row."""

    def __init__(self, model, frame):
        self.terms, self.frame = all_terms(model), frame
        self.normals = sorted(model.responses & model.continuous)
        self.discrete = sorted(model.responses - model.continuous)
        self.observed = np.array(
            [frame[list(d + c)].to_numpy().prod(axis=1).sum() for d, c in self.terms]
        )
        cells = product([0, 1], repeat=len(self.discrete))
        ones = dict.fromkeys(self.normals, 1)
        filled = [
            frame.assign(**dict(zip(self.discrete, cell, strict=True)), **ones) for cell in cells
        ]
        self.model_matrix = np.array(
            [[f[list(d + c)].to_numpy().prod(axis=1) for d, c in self.terms] for f in filled]
        )
        size = len(self.normals) + 1
        self.places = np.zeros((len(self.terms), size, size))
        for place, (_, monomial) in zip(self.places, self.terms, strict=True):
            place[
                tuple(
                    [0, 0, *(self.normals.index(y) + 1 for y in monomial if y in self.normals)][-2:]
                )
            ] = 1

    def moments(self, values):
        """By cell and row: the log mass, the means and the covariance."""
        form = np.tensordot(self.model_matrix.transpose(0, 2, 1) * values, self.places, 1)
        linear, precision = form[..., 0, 1:], -(form + form.swapaxes(2, 3))[..., 1:, 1:]
        np.linalg.cholesky(precision)
        covariance = np.linalg.inv(precision)
        means = (covariance @ linear[..., None])[..., 0]
        volume = np.linalg.slogdet(2 * np.pi * covariance)[1]
        return form[..., 0, 0] + ((means * linear).sum(axis=-1) + volume) / 2, means, covariance

    def loglik(self, values):
        try:
            return values @ self.observed - special.logsumexp(self.moments(values)[0], axis=0).sum()
        except np.linalg.LinAlgError:
            return -1e9

    def maximum(self):
        start = [-0.3 * (not d and len(c) == 2 and c[0] == c[1]) for d, c in self.terms]
        return optimize.minimize(lambda v: -self.loglik(v) / len(self.frame), start, tol=1e-7).x

    def covariance(self, values):
        return np.linalg.inv(-jacobian(lambda v: jacobian(self.loglik, v), values))


def jacobian(function, values, step=1e-4):
    shifts = step * np.eye(len(values))
    return np.array([(function(values + s) - function(values - s)) / (2 * step) for s in shifts]).T


def collapses(model, onto, rng):
    """Whether a member's log marginal density is a sum of the remaining terms."""
    terms = all_terms(model)
    points = random_people(
        rng, sorted(model.variables - model.continuous), sorted(model.continuous)
    )
    values = np.array(
        [
            (rng.uniform(0.3, 0.4) if len(c) == 2 else rng.uniform(1, 3)) * rng.choice([-1, 1])
            - 2.5 * (not d and len(c) == 2 and c[0] == c[1])
            for d, c in terms
        ]
    )
    inner = [term for term in terms if onto.issuperset(term[0] + term[1])]
    outer = Direct(cg.Model.from_terms(model.terms, onto, model.continuous), points)
    log_density = special.logsumexp(
        outer.moments(values[[terms.index(t) for t in outer.terms]])[0], axis=0
    )
    design = np.column_stack(
        [points[list(d + c)].to_numpy().prod(axis=1) for d, c in [((), ()), *inner]]
    ).astype(float)
    return np.abs(design @ np.linalg.lstsq(design, log_density)[0] - log_density).max() < 1e-10
