"""Putting a pedigree's last generation on the chip, with some of its parents in the panel."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...storage.errors import InputError
from ...storage.pedigrees.pedigree import UNKNOWN
from ...storage.truths.truth import Truth

DenseParents = Literal["both", "sire", "dam", "neither"]
ROLES: dict[DenseParents, list[bool]] = {
    "both": [True, True],
    "sire": [True, False],
    "dam": [False, True],
    "neither": [False, False],
}


class LastGeneration(NamedTuple):
    """Each field marks samples of the truth store."""

    eligible: NDArray[np.bool_]  # to be targets
    barred: NDArray[np.bool_]  # from the panel: all of the generation, and the parents that are withheld
    parents: NDArray[np.bool_]  # those that the panel must have


def last_generation(truth: Truth, wanted: DenseParents, usable: NDArray[np.bool_]) -> LastGeneration:
    """Find the samples that have a typed parent, and of which neither they nor a sib has typed offspring.

    Targets and their parents must be `usable`. Where some have both, only those are targets, so that all choices of
    the `wanted` parents are scored on the same samples.
    """
    if truth.pedigree is None or (truth.pedigree.typed_parents == UNKNOWN).all():
        raise InputError("`dense_parents` needs samples whose parents are typed; give the population a `pedigree`")
    parents = truth.pedigree.typed_parents
    is_known, samples = parents != UNKNOWN, np.arange(len(parents))
    parents = np.where(is_known, truth.individual[parents], UNKNOWN)
    is_parent = np.isin(samples, parents)
    is_grandparent = np.isin(samples, parents[is_parent])
    is_last = is_known.any(axis=1) & ~is_parent & ~(is_known & is_grandparent[parents]).any(axis=1)

    is_dense, kept = is_known & usable[parents], np.array(ROLES[wanted])
    eligible = is_last & usable & is_dense.all(axis=1)
    if not eligible.any():
        eligible = is_last & usable & is_dense[:, kept].all(axis=1)
    if not eligible.any():
        lacking = {"both": "both parents", "neither": "its own calls"}.get(wanted, f"its {wanted}")
        raise InputError(
            f'dense_parents = "{wanted}": no sample of the last generation has {lacking} on the dense chip'
        )
    needed, withheld = (np.isin(samples, parents[eligible][:, roles]) for roles in (kept, ~kept))
    if (needed & withheld).any():
        both = truth.samples[int(np.argmax(needed & withheld))]
        raise InputError(f'dense_parents = "{wanted}" cannot be had, since {both!r} is both a sire and a dam')
    return LastGeneration(eligible, is_last | withheld, needed)
