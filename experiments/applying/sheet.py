"""A stretch of the output while it is being filled, and the counts that are kept of it."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...storage.arrays import count_true
from ...storage.dimensions import Index, as_slice
from ...storage.genotypes import ABSENT, Genotypes
from ...storage.reads import is_shallow
from .filling import Calls, Output, fill, plain_dosage, written_haploid
from .herd import Herd
from .parts import OutputPart


@dataclass(frozen=True)
class Policy:
    """Which imputed calls are written."""

    is_empty: NDArray[np.bool_]  # the samples of the output that have next to no calls
    withholds: bool  # those, and the samples and markers that the check finds poor
    guesses: bool  # also on a chromosome on which a sample has no call at all
    min_probability: float
    keeps_calls: bool  # also those that rest on few reads


@dataclass(frozen=True)
class Tallies:
    """Counts of calls for each sample of the output. Those of stretches add up."""

    filled: NDArray[np.int64]  # at its chip's markers
    added: NDArray[np.int64]  # at others
    errors: NDArray[np.float64]  # expected among those
    unsure: NDArray[np.int64]  # left missing for their low probability
    unlinked: NDArray[np.int64]  # left missing since they could only be guessed
    missing: NDArray[np.int64]  # for any reason
    conflicts_before: NDArray[np.int64]  # Mendelian ones, with the parents that stand
    conflicts_after: NDArray[np.int64]
    weighed: NDArray[np.int64]  # observed ones that rested on few reads, and were decided anew
    revised: NDArray[np.int64]  # those of them that changed
    weighed_errors: NDArray[np.float64]  # expected among them

    def __add__(self, other: Self) -> Self:
        return type(self)(*(getattr(self, one.name) + getattr(other, one.name) for one in fields(self)))


@dataclass(frozen=True)
class Sheet:
    """A stretch that is being filled. All of its arrays are changed in place."""

    output: Output
    tallies: Tallies
    on_own_chip: Callable[[NDArray[np.intp], NDArray[np.intp]], NDArray[np.bool_]]  # takes records and samples
    # For each record: its imputed calls that are written, those that ERR describes, and the errors among those.
    written: NDArray[np.int64]
    described: NDArray[np.int64]
    errors: NDArray[np.float64]
    hidden: NDArray[np.int64]
    poor: NDArray[np.bool_]
    heterozygous: NDArray[np.float32] | None  # (records, samples) the chance of one copy, where there are reads


def new_sheet(herd: Herd, part: OutputPart, given: Genotypes, ploidy: NDArray[np.int8] | None) -> Sheet:
    """Begin with the calls as they were `given`, whose arrays are then changed."""
    genotype = given.call_genotype
    haploid = written_haploid(genotype, ploidy) if (genotype[..., 1] == ABSENT).any() else None
    start = herd.truth.chromosomes.get(part.chromosome, slice(0, 0)).start

    def on_own_chip(rows: NDArray[np.intp], samples: NDArray[np.intp]) -> NDArray[np.bool_]:
        return herd.chips.typed[start + part.truth_row[rows]].take(herd.chips.of_sample[samples], axis=1)

    dosage = plain_dosage(genotype)
    written, described, hidden = np.zeros((3, given.n_variants), np.int64)
    return Sheet(
        Output(genotype, given.call_genotype_phased, dosage, ploidy, haploid),
        Tallies(
            **{one.name: np.zeros(given.n_samples, float if "errors" in one.name else int) for one in fields(Tallies)}
        ),
        on_own_chip,
        written,
        described,
        np.zeros(given.n_variants),
        hidden,
        np.zeros(given.n_variants, bool),
        _sure_heterozygous(given, dosage) if herd.n_sequenced else None,
    )


def _sure_heterozygous(given: Genotypes, dosage: NDArray[np.float32]) -> NDArray[np.float32]:
    """Give the calls that are facts their chance of one copy. The others have none yet."""
    assert given.call_AD is not None
    chance = 1 - np.abs(dosage - 1)
    chance[is_shallow(given.call_AD)] = np.nan
    return chance


def put(
    sheet: Sheet,
    rows: NDArray[np.intp],
    samples: NDArray[np.intp],
    calls: Calls,
    wanted: NDArray[np.bool_],
    revised: NDArray[np.bool_] | None = None,
) -> None:
    """Write the `wanted` ones of these calls, and count them. Those that are `revised` are written too."""
    whole, at = sheet.output, block_of(rows, samples)
    ploidy = None if whole.ploidy is None else whole.ploidy[at]
    haploid = None if whole.haploid is None else whole.haploid[at]
    output = Output(np.ascontiguousarray(whole.genotype[at]), whole.phased[at], whole.dosage[at], ploidy, haploid)
    fill(output, calls, wanted if revised is None else wanted | revised)
    whole.genotype[at], whole.phased[at], whole.dosage[at] = output.genotype, output.phased, output.dosage

    filled = count_true(wanted & sheet.on_own_chip(rows, samples), axis=0)
    sheet.tallies.filled[samples] += filled
    sheet.tallies.added[samples] += count_true(wanted, axis=0) - filled
    sheet.written[rows] += count_true(wanted, axis=1)


def block_of(rows: NDArray[np.intp], samples: NDArray[np.intp]) -> tuple[Index, ...]:
    """Index these rows and columns together. Runs become slices, which copy nothing."""
    row_index, column_index = as_slice(rows), as_slice(samples)
    if isinstance(row_index, slice) or isinstance(column_index, slice):
        return row_index, column_index
    return np.ix_(rows, samples)
