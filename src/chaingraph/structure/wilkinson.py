"""Wilkinson notation, a*b + c, read either as the terms of a regression or as generators."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from math import comb

from chaingraph.errors import TooLargeError
from chaingraph.structure.expressions import Expression, read_factor
from chaingraph.structure.tokens import Token, Tokens

Product = tuple[Expression, ...]  # the empty product is the intercept
Sum = dict[frozenset[Expression], Product]  # by set of factors, keeping the order written
MOST_TERMS = 200_000


@dataclass
class Wilkinson:
    """Reads the right side of a formula.

    If `hierarchical`, a product stands for all the terms below it, so that a*b*c is one
    generator and is never expanded.
    """

    tokens: Tokens
    dot: Sequence[str] | None
    hierarchical: bool
    remarks: list[str] = field(default_factory=list)

    def read(self) -> list[Product]:
        terms = self._sum({} if self.hierarchical else _collect([()]))
        self.tokens.finish("an operator such as '+' or '*'")
        return list(terms.values())

    def _sum(self, total: Sum) -> Sum:
        sign = self.tokens.take("+", "-") or "+"
        while True:
            if self.tokens.current.kind == "number" and self.tokens.current.text == "0":
                self.tokens.advance()
                terms, sign = _collect([()]), "+" if sign == "-" else "-"
            else:
                terms = self._product(expand=sign == "-" or not self.hierarchical)
            if sign == "+":
                total.update((key, term) for key, term in terms.items() if key not in total)
            else:
                total = self._without(total, terms)
            if not (sign := self.tokens.take("+", "-") or ""):
                return total

    def _without(self, total: Sum, removed: Sum) -> Sum:
        if not self.hierarchical:
            return {key: term for key, term in total.items() if key not in removed}
        for gone in filter(None, removed):
            # A generator that holds the term gives way to its largest subsets that do not.
            if any(factor.variable is None for factor in gone):
                self._check_removable(gone, total)
            kept = [term for key, term in total.items() if not gone <= key]
            cut = [term for key, term in total.items() if gone <= key]
            self._check_size(len(kept) + len(cut) * len(gone))
            total = _collect(kept + [tuple(f for f in t if f != g) for t in cut for g in gone])
        return total

    def _check_removable(self, gone: frozenset[Expression], total: Sum) -> None:
        """Raise if a generator holds the term only because a variable brings its score."""
        for key in total:
            scores = {Expression.score(name) for factor in key for name in factor.variables}
            if gone <= key | scores and not gone <= key:
                raise self.tokens.error(
                    self.tokens.all[self.tokens.position - 1],
                    "A score cannot be taken out of its variable. List the terms that you want.",
                )

    def _product(self, expand: bool) -> Sum:
        left, rest = self._interaction(), []
        while sign := self.tokens.take("*", "/"):
            rest.append((sign, self._interaction()))
        if expand:  # each new variable that is crossed in doubles the terms
            crossed = {key for sign, right in rest if sign == "*" for key in right if len(key) == 1}
            self._check_size(2 ** len(crossed) - 1)
        for sign, right in rest:
            if sign == "/":
                outer = _collect([tuple(f for term in left.values() for f in term)])
                left = _collect([*left.values(), *self._cross(outer, right).values()])
            else:
                lower = [*left.values(), *right.values()] if expand else []
                left = _collect([*lower, *self._cross(left, right).values()])
        return left

    def _interaction(self) -> Sum:
        left = self._power()
        while self.tokens.take(":"):
            left = self._cross(left, self._power())
        return left

    def _power(self) -> Sum:
        base = self._atom()
        if not self.tokens.take("^", "**"):
            return base
        terms = list(base.values())
        exponent = self.tokens.advance()
        degree = min(self._degree(exponent, len(terms)), len(terms))
        if len(terms) == 1 and len(terms[0]) == 1 and exponent.text not in ("1", "."):
            name = terms[0][0]
            if not self.hierarchical:
                self.remarks.append(
                    f"In a formula {name}^{exponent.text} is just {name}. "
                    f"For a power write {name} + I({name}**{exponent.text})."
                )
        sizes = [degree] if self.hierarchical else range(1, degree + 1)
        self._check_size(sum(comb(len(terms), size) for size in sizes))
        return _collect(sum(chosen, ()) for size in sizes for chosen in combinations(terms, size))

    def _degree(self, exponent: Token, everything: int) -> int:
        if exponent.text == ".":
            return everything
        if exponent.kind != "number" or not exponent.text.isdigit() or float(exponent.text) < 1:
            raise self.tokens.error(exponent, "After '^' write a positive whole number, or '.'.")
        return int(min(float(exponent.text), everything))

    def _atom(self) -> Sum:
        tokens, token = self.tokens, self.tokens.current
        if tokens.take("("):
            inside = self._sum({})
            tokens.expect(")")
            return inside
        if tokens.take("."):
            if self.dot is None:
                raise tokens.error(
                    token, "'.' stands for the columns of the data. Name the variables instead."
                )
            return _collect((Expression.of(name),) for name in self.dot)
        if token.kind == "number" and token.text == "1":
            tokens.advance()
            return _collect([()])
        if self.hierarchical and (scored := tokens.take_score()):
            return _collect([(Expression.score(tokens.name(scored)),)])
        factor = read_factor(tokens)
        if self.hierarchical and factor.variable is None:
            raise tokens.error(token, "Only a regression, y ~ ..., can transform a variable.")
        if not factor.variables:
            raise tokens.error(token, "This term holds no variable. Leave it out.")
        return _collect([(factor,)])

    def _cross(self, left: Sum, right: Sum) -> Sum:
        self._check_size(len(left) * len(right))
        return _collect(a + b for a in left.values() for b in right.values())

    def _check_size(self, count: int) -> None:
        if count > MOST_TERMS:
            message = (
                f"This makes more than {MOST_TERMS:,} terms. Use fewer variables or a lower order."
            )
            last = self.tokens.all[self.tokens.position - 1]
            raise TooLargeError(str(self.tokens.error(last, message)))


def _collect(products: Iterable[Product]) -> Sum:
    total: Sum = {}
    for product in products:
        total.setdefault(frozenset(product), tuple(dict.fromkeys(product)))
    return total
