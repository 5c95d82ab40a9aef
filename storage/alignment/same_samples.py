"""What the samples that two files share show: of the files' coding, and of whether one name is one animal."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..formats.source import spans
from ..genotypes import MISSING
from ..messages import counted, quoted, some
from ..truths.matches import usual_difference
from .linkage import spread
from .stored import Placed

WITNESSES = 20  # shared samples whose calls speak on the coding
WITNESS_ODDS = np.log(20)  # that one homozygote gives, as its name may be on the wrong tube
MOST_EVIDENCE = 30  # log odds
COMPARED_MARKERS = 2_000
# Against the share at which two random samples differ. It leaves room for heterozygotes that shallow reads miss.
ANOTHER_ANIMAL = 0.45
LEAST_SHARE = 0.03  # of differing calls, which the errors of two chips may give
FEWEST_DIFFERENCES = 8


def evidence_of_opposite(file: Placed, earlier: Sequence[Placed]) -> NDArray[np.float64]:
    """Give the log odds that each of a file's markers is opposite, from samples that are homozygous in two files."""
    votes = np.zeros(len(file.row))
    for other in earlier:
        rows, columns, other_columns = _shared(file, other)
        chosen = spread(len(columns), WITNESSES)
        for span in spans(len(rows), WITNESSES):
            first = file.counts(rows[span], columns[chosen])
            second = other.counts(rows[span], other_columns[chosen])
            agreement = (first - 1) * (second - 1) * ((first != MISSING) & (second != MISSING))
            votes[file.own_rows(rows[span])] -= agreement.sum(axis=1)
    return np.clip(votes * WITNESS_ODDS, -MOST_EVIDENCE, MOST_EVIDENCE)


def check_same_animals(file: Placed, other: Placed) -> None:
    """Raise InputError if a name has calls in the two files that differ as those of two animals do."""
    rows, columns, other_columns = _shared(file, other)
    if not len(rows):
        return
    rows = rows[spread(len(rows), COMPARED_MARKERS)]
    differing, compared = np.zeros((2, len(columns)), int)
    for span in spans(len(rows), len(columns)):
        first, second = file.counts(rows[span], columns), other.counts(rows[span], other_columns)
        known = (first != MISSING) & (second != MISSING)
        differing += np.count_nonzero(known & (first != second), axis=0)
        compared += np.count_nonzero(known, axis=0)

    usual = max(usual_difference(one.counts(rows, one.stored.calls.surveyed)) for one in (file, other))
    most = max(ANOTHER_ANIMAL * usual, LEAST_SHARE) * compared
    if len(odd := np.flatnonzero((differing > most) & (differing >= FEWEST_DIFFERENCES))):
        names = [file.stored.targets.samples[column] for column in columns[odd].tolist()]
        raise InputError(
            f"by their calls, {other.stored.path} has other individuals under {counted(len(names), 'name')}: "
            f"{some(names)} ({quoted(names[0])} differs at {differing[odd[0]]:,} of {compared[odd[0]]:,} markers); "
            "rename them in one file, or take them out of it"
        )


def _shared(file: Placed, other: Placed) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.intp]]:
    """Find the merged markers at which two files have the same samples, and those samples' columns in each."""
    theirs = other.stored.columns
    pairs = [(column, theirs[name]) for name, column in file.stored.columns.items() if name in theirs]
    columns, other_columns = np.array(pairs, np.intp).reshape(-1, 2).T
    return np.intersect1d(file.row, other.row) if pairs else np.arange(0), columns, other_columns
