"""The plots of a field trial, as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Term(NamedTuple):
    """A term of the first stage that the user asked for: random or fixed classes, or a regression on a number."""

    name: str
    kind: Literal["random", "fixed", "regression"]


@dataclass(frozen=True)
class Trial:
    """One trait, plot by plot. Replicates are numbered within environments, and blocks within replicates."""

    value: NDArray[np.float64]
    line: NDArray[np.intp]
    environment: NDArray[np.intp]
    replicate: NDArray[np.intp]
    block: NDArray[np.intp]
    terms: tuple[Term, ...] = ()
    term_values: tuple[NDArray[np.float64], ...] = ()  # for each of `terms`, the plots' classes or numbers

    def plots(self, which: NDArray) -> "Trial":
        """Select plots, by their indices or by a mask."""
        return Trial.from_table(self.table()[:, which], self.terms)

    def in_order(self) -> "Trial":
        """Sort the plots by line and place, so that the order in which they came leaves no trace."""
        keys = *self.term_values, self.value, self.block, self.replicate, self.environment, self.line
        return self.plots(np.lexsort(keys))

    def with_term(self, term: Term, values: NDArray) -> "Trial":
        """Add a term, with each plot's class or number. A random term's classes each lie in one environment."""
        return replace(self, terms=(*self.terms, term), term_values=(*self.term_values, values.astype(np.float64)))

    def table(self) -> NDArray[np.float64]:
        """Stack all arrays as (5 + terms, plots) numbers."""
        return np.array([self.value, self.line, self.environment, self.replicate, self.block, *self.term_values], "<f8")

    @staticmethod
    def from_table(table: NDArray[np.float64], terms: Sequence[Term] = ()) -> "Trial":
        """Rebuild a trial from its `table`, which may be flat, and its `terms`."""
        table = np.ascontiguousarray(table).reshape(5 + len(terms), -1)
        line, environment, replicate, block = table[1:5].astype(np.intp)
        return Trial(table[0], line, environment, replicate, block, tuple(terms), tuple(table[5:]))
