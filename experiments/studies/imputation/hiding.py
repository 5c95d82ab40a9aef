"""What the masks of the imputation study share."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydantic import Field

from ....storage.errors import InputError
from ....storage.genotypes import FEWEST_TYPED, MISSING, Genotypes
from ....storage.reads import DEEP
from ....storage.truths.truth import Truth
from ...contract.parameters import NonNegative, Parameters
from ...contract.seeds import Seeds, uniform_rows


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


def sure_calls_only(truth: Truth) -> list[str]:
    """Make a note of what is scored where the calls rest on few reads."""
    if not truth.shallow_reads:
        return []
    return [f'only calls with {DEEP} reads or more are scored, and those are no fair sample; use mask = "reads"']


def draws_at(
    truth: Truth, markers: Genotypes, seeds: Seeds, purpose: str, width: int, dtype: DTypeLike = np.float64
) -> Iterator[tuple[slice, NDArray]]:
    """Yield so many uniform draws for each of some markers of a chromosome. A marker's are the same in any company."""
    assert markers.variant_row is not None
    rows = markers.variant_row - truth.chromosomes[markers.chromosome].start
    return uniform_rows(seeds.rng(purpose, markers.chromosome), rows, width, dtype)


def misread(truth: Truth, chromosome: Genotypes, seeds: Seeds, rate: float) -> Genotypes:
    """Make this share of the calls wrong: in one allele, or in both where nobody is heterozygous.

    A wrong call has no known phase. Lower rates nest in higher ones.
    """
    genotype, phased = chromosome.call_genotype.copy(), chromosome.call_genotype_phased.copy()
    for rows, draws in draws_at(truth, chromosome, seeds, "errors", chromosome.n_samples):
        block, is_phased = genotype[rows], phased[rows]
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
