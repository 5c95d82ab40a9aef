"""Genotypes in memory: what readers yield, a truth store returns, masks transform and writers accept."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from numpy.dtypes import StringDType
from numpy.typing import NDArray

from .arrays import count_true, strips
from .dimensions import RAGGED, Index, along, arrays_of, cut, declarations, widened

if TYPE_CHECKING:
    import xarray

MISSING = -1
ABSENT = -2  # the second allele of a haploid call
UNPLACED = "unplaced"  # the contig that holds markers with no position
FEWEST_TYPED = 2  # one marker carries no linkage, and Beagle refuses such a chromosome
MALE, FEMALE = 1, 2


@dataclass(frozen=True, eq=False)
class Genotypes:
    """Calls at some markers for some samples, with what is known of both. Names follow VCF Zarr where it has one.

    Declaring an array here is all that it takes for it to be cut, joined, kept in a truth store and read back.
    An unknown value is -1, NaN or "", and an array of which nothing is known is None.
    Names that begin with `sample_` are left to the columns of users' own tables.
    """

    # A store keeps the chromosome as `variant_contig`, an index into `contig_id`.
    variant_chromosome: Annotated[NDArray, along("variants", stored=False)]
    variant_position: Annotated[NDArray[np.int64], along("variants")]  # base pairs; 0 if unknown
    variant_cm: Annotated[NDArray[np.float64], along("variants")]  # 1 cM per Mb where there is no genetic map
    variant_id: Annotated[NDArray, along("variants")]
    variant_allele: Annotated[NDArray, along("variants", "alleles")]  # the reference, the counted one, any others
    sample_id: Annotated[NDArray, along("samples")]
    # Indices into the marker's alleles, MISSING or ABSENT. A truth's markers are biallelic, with int8 calls.
    call_genotype: Annotated[NDArray[np.signedinteger], along("variants", "samples", "ploidy")]
    call_genotype_phased: Annotated[NDArray[np.bool_], along("variants", "samples")]

    # The reads of the first two alleles.
    call_AD: Annotated[NDArray[np.int16] | None, along("variants", "samples", "alleles")] = None
    call_DS: Annotated[NDArray[np.float32] | None, along("variants", "samples")] = None  # expected copies of allele 1
    # For a writer: the chance of one copy. With the dosage, it gives VCF's GP.
    call_heterozygous: Annotated[NDArray[np.float32] | None, along("variants", "samples", stored=False)] = None
    sex: Annotated[NDArray[np.int8] | None, along("samples")] = None  # MALE or FEMALE
    parent_id: Annotated[NDArray | None, along("samples", "parents")] = None  # father, mother; they need not be typed
    # The samples' ancestors that are not typed, and whose own parents are known.
    ancestor_id: Annotated[NDArray | None, along("ancestors")] = None
    ancestor_parent_id: Annotated[NDArray | None, along("ancestors", "parents")] = None
    chip_index: Annotated[NDArray[np.int32] | None, along("samples")] = None  # into `chip_id`
    chip_id: Annotated[NDArray | None, along("chips")] = None
    chip_typed: Annotated[NDArray[np.bool_] | None, along("variants", "chips")] = None  # the chip has the marker

    # From a truth store: each marker's row there.
    variant_row: Annotated[NDArray[np.intp] | None, along("variants", stored=False)] = None
    # From a truth store: its checked `Pedigree`, and each sample's row there.
    pedigree: Annotated[NDArray[np.int32] | None, along("individuals", "parents", stored=False)] = None
    pedigree_row: Annotated[NDArray[np.int32] | None, along("samples", stored=False)] = None
    # In a window: whether the marker is in the core, and not in a flank.
    variant_in_core: Annotated[NDArray[np.bool_] | None, along("variants", stored=False)] = None
    # On a sex chromosome, the copies that the sample has: 0, 1 or 2. A call of one copy is shown as a homozygote.
    call_ploidy: Annotated[NDArray[np.int8] | None, along("variants", "samples", stored=False)] = None
    # From a file: VCF's FILTER column, with "" for ".", and the calls that no read supports.
    variant_filters: Annotated[NDArray | None, along("variants", stored=False)] = None
    call_no_reads: Annotated[NDArray[np.bool_] | None, along("variants", "samples", stored=False)] = None
    # From the targets' VCF, on their way to the output: QUAL, INFO's text, and each call's further FORMAT fields.
    # A call has its own keys, such as "AD:DP", so that samples of different files can be joined.
    variant_quality: Annotated[NDArray[np.float32] | None, along("variants", stored=False)] = None
    variant_given_info: Annotated[NDArray | None, along("variants", stored=False)] = None
    call_given_keys: Annotated[NDArray[np.object_] | None, along("variants", "samples", stored=False)] = None
    call_given_values: Annotated[NDArray | None, along("variants", "samples", stored=False)] = None
    # For markers whose calls stay on disk: the copies of allele 1, and all alleles that were called.
    variant_AC: Annotated[NDArray[np.int64] | None, along("variants", stored=False)] = None
    variant_AN: Annotated[NDArray[np.int64] | None, along("variants", stored=False)] = None
    # For a writer: VCF's PS, where phase holds only within sets of markers.
    variant_phase_set: Annotated[NDArray[np.int64] | None, along("variants", stored=False)] = None
    # For a writer: VCF's INFO, as a structured array with a field for each key.
    variant_info: Annotated[NDArray[np.void] | None, along("variants", stored=False)] = None

    @property
    def n_variants(self) -> int:
        """The number of markers."""
        return len(self.variant_position)

    @property
    def n_samples(self) -> int:
        """The number of samples."""
        return len(self.sample_id)

    @property
    def chromosome(self) -> str:
        """The chromosome's name, for genotypes that lie on one."""
        return str(self.variant_chromosome[0])

    @property
    def placed(self) -> NDArray[np.bool_]:
        """Whether each marker has a chromosome and a position on it."""
        return (self.variant_position > 0) & (self.variant_chromosome != "") & (self.variant_chromosome != UNPLACED)

    @property
    def multiallelic(self) -> NDArray[np.bool_]:
        """Whether each marker has more than two alleles."""
        return (self.variant_allele[:, 2:] != "").any(axis=1)

    @cached_property
    def alleles(self) -> list[tuple[str, ...]]:
        """Each marker's own alleles, without padding. There are at least two, with "" for one that has no name."""
        met: dict[tuple[str, ...], tuple[str, ...]] = {}  # millions of markers share a dozen pairs
        rows = zip(*self.variant_allele.T, strict=True)
        return [met.get(row) or met.setdefault(row, (*row[:2], *filter(None, row[2:]))) for row in rows]

    @cached_property
    def counts(self) -> NDArray[np.int8]:
        """The (variants, samples) `allele_counts`. They are kept, and so they are read-only."""
        counts = allele_counts(self.call_genotype)
        counts.flags.writeable = False
        return counts

    @cached_property
    def frequency(self) -> NDArray[np.float64]:
        """The `allele_frequency` at each marker."""
        if self.call_genotype.min(initial=0) >= 0:  # no call is missing or haploid
            alleles = self.call_genotype.reshape(self.n_variants, 2 * self.n_samples)
            return count_true(alleles.astype(np.int8, copy=False).view(bool), axis=1) / max(2 * self.n_samples, 1)
        return allele_frequency(allele_counts(self.call_genotype))

    def isel(self, *, variants: Index | None = None, samples: Index | None = None) -> Self:
        """Select markers, samples or both, each by a slice, by indices or by a mask."""
        return cut(self, variants=variants, samples=samples)

    def markers(self) -> Self:
        """Return the markers with no samples, which lets go of the calls."""
        return self.isel(samples=np.arange(0))

    def with_samples(self, sample_id: NDArray, genotype: NDArray, phased: NDArray[np.bool_]) -> Self:
        """Return the same markers with other samples. Nothing that was known of the present ones is kept."""
        emptied = {name: None for name, about in declarations(type(self)).items() if "samples" in about.dimensions}
        given = {"sample_id": sample_id, "call_genotype": genotype, "call_genotype_phased": phased}
        return replace(self, **(emptied | given))

    def as_diploid(self) -> Self:
        """Return biallelic genotypes in which a haploid call is a homozygote, and a half-missing one is missing."""
        genotype = np.empty(self.call_genotype.shape, np.int8)
        for rows in strips(self.n_variants, self.n_samples):
            first, second, _ = split_alleles(self.call_genotype[rows])
            missing = (first | second) >> 7  # all bits set, which is MISSING, where either is negative
            genotype[rows] = pair_alleles(first | missing, second | missing)
        return replace(self, call_genotype=genotype)

    def contigs(self) -> tuple[list[str], NDArray[np.int32]]:
        """Return the chromosomes' names in the order of their first markers, and each marker's index into them."""
        numbers: dict[str, int] = {}
        names = self.variant_chromosome
        starts = np.flatnonzero(np.append(True, names[1:] != names[:-1])[: len(names)])  # of runs of one name
        index = np.array([numbers.setdefault(name, len(numbers)) for name in names[starts].tolist()], np.int32)
        return list(numbers), index.repeat(np.diff(starts, append=len(names)))

    def to_xarray(self) -> "xarray.Dataset":
        """Convert to a Dataset that is laid out as VCF Zarr is, and as sgkit takes it."""
        import xarray  # workers never need it

        names, contig = self.contigs()
        variables = {"contig_id": (("contigs",), text(names)), "variant_contig": (("variants",), contig)}
        for name, values in arrays_of(self).items():
            dimensions = declarations(type(self))[name].dimensions
            if values.dtype.names:
                variables |= {f"variant_{key}": (dimensions, values[key]) for key in values.dtype.names}
            elif dimensions[-1] == RAGGED:
                variables[name] = dimensions, widened(values, self.variant_allele.shape[1])
            elif name != "variant_chromosome":
                variables[name] = dimensions, values
        return xarray.Dataset(variables)


def text(values: Iterable[str] | Iterable[Sequence[str]]) -> NDArray:
    """Make an array of text, in which a long name does not widen all others."""
    return np.array(values, StringDType())


def allele_table(alleles: Sequence[Sequence[str]]) -> NDArray:
    """Make `variant_allele` from each marker's alleles.

    >>> allele_table([("A",), ("A", "G", "T")]).tolist()
    [['A', '', ''], ['A', 'G', 'T']]
    """
    width = max(2, max(map(len, alleles), default=0))
    padding = ("",) * width
    return text([(*own, *padding)[:width] for own in alleles]).reshape(-1, width)


def split_alleles(genotype: NDArray[np.signedinteger]) -> tuple[NDArray[np.int8], NDArray[np.int8], NDArray[np.bool_]]:
    """Return each call's first allele, its second, and whether it is haploid. Then the first stands for both."""
    # A call read as one 16-bit word is taken apart twice as fast as by striding over its bytes.
    words = np.ascontiguousarray(genotype, np.int8).view("<i2")[..., 0]
    first, second = words.astype(np.int8), (words >> 8).astype(np.int8)
    haploid = second == ABSENT
    if haploid.any():
        np.copyto(second, first, where=haploid)
    return first, second, haploid


def pair_alleles(first: NDArray[np.int8], second: NDArray[np.int8]) -> NDArray[np.int8]:
    """Put two arrays of alleles together as (..., 2) calls."""
    words = (second.astype("<i2") << 8) | first.view(np.uint8)
    return words[..., None].view(np.int8)


def allele_counts(genotype: NDArray[np.signedinteger]) -> NDArray[np.int8]:
    """Count the copies of allele 1 in (..., 2) biallelic calls: 0, 1, 2 or MISSING.

    A haploid call counts as a homozygote, and a half-missing one as missing.

    >>> allele_counts(np.array([[0, 1], [1, 1], [1, ABSENT], [1, MISSING]])).tolist()
    [1, 2, 2, -1]
    """
    counts = np.empty(genotype.shape[:-1], np.int8)
    for rows in strips(len(counts), counts[:1].size):
        first, second, _ = split_alleles(genotype[rows])
        missing = (first | second) >> 7  # all bits set, which is MISSING, where either allele is negative
        np.bitwise_or(first + second, missing, out=counts[rows])
    return counts


def unphased_genotype(counts: NDArray[np.int8]) -> NDArray[np.int8]:
    """Turn allele counts into (..., 2) calls, each with its lower allele first."""
    return np.stack([counts >> 1, (counts + (counts > 0)) >> 1], axis=-1)


def allele_frequency(counts: NDArray[np.int8]) -> NDArray[np.float64]:
    """Compute each marker's frequency of allele 1 from (markers, samples) counts. It is 0 where no call is known."""
    missing = count_true(counts == MISSING, axis=1)
    copies = counts.sum(axis=1, dtype=np.int32) - MISSING * missing
    return copies / np.maximum(2 * (counts.shape[1] - missing), 1)


def bit_planes(counts: NDArray[np.int8]) -> NDArray[np.uint64]:
    """Pack rows of allele counts as (3, rows, words) bits: whether a call is known, has an allele 1, and has two."""
    n_rows, n_columns = counts.shape
    n_bytes, n_words = -(-n_columns // 8), -(-n_columns // 64)
    planes = np.zeros((3, n_rows, 8 * n_words), np.uint8)
    for least, plane in enumerate(planes):
        plane[:, :n_bytes] = np.packbits(counts >= least, axis=1)
    return planes.view(np.uint64)
