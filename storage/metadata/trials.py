"""The plots of a field trial, as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

NESTED = ("environment", "replicate", "block")


def combined_levels(*columns: NDArray[np.intp]) -> NDArray[np.intp]:
    """Number the combinations that occur in these columns, in sorted order.

    >>> combined_levels(np.array([0, 0, 1, 0]), np.array([7, 3, 7, 7])).tolist()
    [1, 0, 2, 1]
    """
    levels = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        _, levels = np.unique(levels * (column.max() + 1) + column, return_inverse=True)
    return levels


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

    def with_fixed(self, name: str) -> "Trial":
        """Make one of the NESTED terms fixed."""
        places = [getattr(self, coarser) for coarser in NESTED[: NESTED.index(name) + 1]]
        return self.with_term(Term(name, "fixed"), combined_levels(*places))

    def table(self) -> NDArray[np.float64]:
        """Stack all arrays as (5 + terms, plots) numbers."""
        return np.array([self.value, self.line, self.environment, self.replicate, self.block, *self.term_values], "<f8")

    @staticmethod
    def from_table(table: NDArray[np.float64], terms: Sequence[Term] = ()) -> "Trial":
        """Rebuild a trial from its `table`, which may be flat, and its `terms`."""
        table = np.ascontiguousarray(table).reshape(5 + len(terms), -1)
        line, environment, replicate, block = table[1:5].astype(np.intp)
        return Trial(table[0], line, environment, replicate, block, tuple(terms), tuple(table[5:]))
