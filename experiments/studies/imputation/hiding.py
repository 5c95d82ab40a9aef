"""What the masks of the imputation study share."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ....storage.dimensions import cut
from ....storage.errors import InputError
from ....storage.genotypes import FEWEST_TYPED, MISSING, Genotypes
from ....storage.truths.truth import Truth
from ...contract.parameters import NonNegative, Parameters
from ...contract.seeds import Seeds
from ...designs.splits import unpack
from .answer import Masked

DRAWS_AT_ONCE = 2**20


class Noise(Parameters):
    """Genotyping errors in what the algorithm sees."""

    genotyping_error: Annotated[NonNegative, Field(lt=1)] = Field(
        default=0.0, repr=False, description="share of the observed calls that is made wrong"
    )


def left_out(typed: dict[str, int], what: str) -> list[str]:
    """Make a note of the chromosomes that have too few `typed` markers. It is an error if all have."""
    short = [name for name, n in typed.items() if n < FEWEST_TYPED]
    if len(short) == len(typed):
        raise InputError(f"no chromosome has {FEWEST_TYPED} or more {what}")
    if not short:
        return []
    return [f"chromosomes left out for having under {FEWEST_TYPED} {what}: {len(short)}, such as {short[0]!r}"]


def misread(truth: Truth, chromosome: Genotypes, seeds: Seeds, rate: float) -> Genotypes:
    """Make this share of the calls wrong: in one allele, or in both where nobody is heterozygous.

    A wrong call has no known phase. Lower rates nest in higher ones.
    """
    genotype, phased = chromosome.call_genotype.copy(), chromosome.call_genotype_phased.copy()
    rng, n_blocks = seeds.rng("errors", chromosome.chromosome), 1 + phased.size // DRAWS_AT_ONCE
    for block, is_phased in zip(np.array_split(genotype, n_blocks), np.array_split(phased, n_blocks), strict=True):
        draws = rng.random(is_phased.shape)
        wrong = np.nonzero((draws < rate) & (block[..., 0] != MISSING))
        # A low bit of the same draw picks the allele, so that it is the same one at every rate.
        side = (draws[wrong] * 2**50).astype(np.int64) & 1 if truth.heterozygosity else slice(None)
        block[*wrong, side] ^= 1
        is_phased[wrong] = False
    return replace(chromosome, call_genotype=genotype, call_genotype_phased=phased)


def known_phase(true: Genotypes) -> NDArray[np.int8]:
    """Make `Answer.phase`."""
    is_known = (true.counts == 1) & true.call_genotype_phased
    return (is_known * (true.call_genotype[..., 1] + 1)).astype(np.int8, copy=False)


def only_markers(parts: Iterator[Masked], markers: bytes) -> Iterator[Masked]:
    """Keep the markers whose bit is set, or all where there are no bits."""
    if not markers:
        yield from parts
        return
    is_kept = unpack(markers)
    for observed, answer in parts:
        rows = np.arange(len(is_kept))[answer.markers]
        yield cut(observed, variants=is_kept[rows]), cut(replace(answer, markers=rows), variants=is_kept[rows])
