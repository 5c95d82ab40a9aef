"""The sex chromosomes and the sexes of a user's targets."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..genotypes import MISSING
from ..sexes.evidence import Calls, Counts, Rows
from ..sexes.finding import find_karyotypes
from ..sexes.karyotypes import Karyotypes
from ..sexes.names import read_hints
from .truth import Truth, read_array, read_counts


def target_karyotypes(
    truth: Truth,
    n_targets: int,
    sex: NDArray[np.int8] | None,
    truth_row: NDArray[np.intp],
    counts: Counts,
    haploid: Callable[[Rows], NDArray[np.bool_]] | None = None,
) -> Karyotypes:
    """Find the targets' karyotypes, along the markers of the population `truth`.

    `sex` is what their file says. `truth_row` has the population's row for each of their usable markers, in any order.
    `counts` reads (rows, targets) allele counts, given rising indices into those markers; either allele may be counted.
    `haploid` reads likewise whether each call is written with one allele, which helps where markers are few.
    """
    given = np.full(n_targets, MISSING, np.int8) if sex is None else sex
    if read_hints(truth.chromosomes).is_empty:
        return Karyotypes(given, given)
    rows, own_row = np.unique(truth_row, return_index=True)

    def at_truth_rows(read: Callable[[Rows], NDArray], wanted: Rows) -> NDArray:
        in_order, back = np.unique(own_row[np.searchsorted(rows, wanted)], return_inverse=True)
        return read(in_order)[back]

    calls = Calls(
        truth.chromosomes,
        read_array(truth, "variant_position"),
        rows,
        given,
        counts=partial(at_truth_rows, counts),
        population_counts=partial(read_counts, truth),
        haploid=haploid and partial(at_truth_rows, haploid),
    )
    return find_karyotypes(calls, truth.karyotypes)
