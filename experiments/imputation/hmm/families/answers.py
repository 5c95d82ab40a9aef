"""From the posterior of a sample's pairs to its calls, dosages and phase."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .....storage.genotypes import MISSING
from .....storage.kernels import kernel
from .inheritance import Floats, Inheritance, Pairs, Rates, Room, trace
from .pairs import RESOLUTION, Calls, read_calls, weigh

# A call follows its parents' given ones, unless that genotype has less than this chance. Then theirs are wrong.
LEAST_POSSIBLE = 0.03


class Parents(NamedTuple):
    """The calls of some samples' parents, as they will be delivered."""

    counts: NDArray[np.int8]  # (parents, markers); MISSING for a parent that is no sample
    is_imputed: NDArray[np.bool_]  # (parents, markers)
    row: NDArray[np.intp]  # (samples, 2)


class Answers(NamedTuple):
    """What is inferred for some samples."""

    alleles: NDArray[np.int8]  # (samples, markers, 2)
    dosage: Floats  # (samples, markers)
    variance: NDArray[np.float64]  # (markers,) of the missing allele counts, summed over the samples


def empty_answers(n_samples: int, n_markers: int) -> Answers:
    """Make room for so many answers."""
    alleles, dosage = np.empty((n_samples, n_markers, 2), np.int8), np.empty((n_samples, n_markers), np.float32)
    return Answers(alleles, dosage, np.zeros(n_markers))


@kernel
def answer(calls: Calls, parents: Parents, row: int, posterior: Pairs, answers: Answers) -> None:
    """Give one sample its likeliest genotypes in their likelier phase. Its calls stay as they are."""
    for marker, count in enumerate(calls.counts[row]):
        answers.dosage[row, marker] = count
        if count == MISSING:
            chances = posterior[0, marker], posterior[1, marker] + posterior[2, marker], posterior[3, marker]
            mean = min(max(chances[1] + 2 * chances[2], 0), 2)
            answers.variance[marker] += chances[1] + 4 * chances[2] - mean * mean
            answers.dosage[row, marker] = mean
            count = 1 if chances[1] > max(chances[0], chances[2]) else 2 * (mean > 1)

            sire, dam = parents.row[row, 0], parents.row[row, 1]
            if calls.is_single[row, marker]:
                sire = dam = parents.row[row, calls.inherited_side]
            of_sire, of_dam = parents.counts[sire, marker], parents.counts[dam, marker]
            possible = min(max(count, (of_sire == 2) + (of_dam == 2)), 2 - (of_sire == 0) - (of_dam == 0))
            if possible != count:
                is_imputed = parents.is_imputed[sire, marker] or parents.is_imputed[dam, marker]
                count = possible if is_imputed or chances[possible] > LEAST_POSSIBLE else count
        first = (count + (posterior[2, marker] > posterior[1, marker])) >> 1
        answers.alleles[row, marker, 0], answers.alleles[row, marker, 1] = first, count - first


@kernel
def answer_all(model: Inheritance, rates: Rates, calls: Calls, parents: Parents, room: Room, answers: Answers) -> None:
    """Trace and `answer` some samples, each from its own calls alone."""
    likelihood, chances = np.empty((4, len(model.morgans)), np.float32), np.empty((4, len(model.morgans)), np.float32)
    for row, sample in enumerate(calls.samples):
        read_calls(model, calls, row, rates.err, likelihood)
        trace(model, rates, sample, likelihood, RESOLUTION, room, chances)
        weigh(calls, row, likelihood, chances)
        answer(calls, parents, row, chances, answers)
