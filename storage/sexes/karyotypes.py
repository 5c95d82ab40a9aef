"""Which chromosomes are not diploid in every sample, and how many copies of them each sample has."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..genotypes import FEMALE, MALE, MISSING, Genotypes
from ..messages import counted, quoted, some

# In this package "X" stands for Z too, and "Y" for W. The *hemizygous* sex is the one that has a single X.
Kind = Literal["X", "Y", "MT"]


@dataclass(frozen=True)
class SexChromosome:
    """A chromosome of the population that is not diploid in every sample."""

    kind: Kind
    n_markers: int
    # The stretches that are diploid in both sexes, each as a start and a stop among the chromosome's markers.
    pseudoautosomal: tuple[tuple[int, int], ...] = ()
    impossible_calls: int = 0  # that the samples' ploidy rules out

    @property
    def is_pseudoautosomal(self) -> NDArray[np.bool_]:
        """Whether each marker is diploid in both sexes."""
        inside = np.zeros(self.n_markers, bool)
        for start, stop in self.pseudoautosomal:
            inside[start:stop] = True
        return inside


@dataclass(frozen=True, eq=False)
class Karyotypes:
    """The sex chromosomes of a population or of targets, and the sex of each sample."""

    sex: NDArray[np.int8]  # (samples,) MALE, FEMALE or MISSING
    given: NDArray[np.int8]  # (samples,) what the file says. Where `sex` differs, it was inferred
    chromosomes: Mapping[str, SexChromosome] = field(default_factory=dict)  # by the population's names
    hemizygous_sex: int = MALE  # FEMALE in a ZW species

    @property
    def is_hemizygous(self) -> NDArray[np.bool_]:
        """Whether each sample has one X and a Y. One of unknown sex has two Xs and no Y."""
        return self.sex == self.hemizygous_sex

    def ploidy(self, chromosome: str, markers: slice | NDArray[np.intp] = slice(None)) -> NDArray[np.int8] | None:
        """Give the (markers, samples) copies, 0, 1 or 2, at the population's markers of a chromosome, or at some.

        It is None where every sample is diploid at every marker, as on an autosome.
        """
        if not self._is_uneven(chromosome):
            return None
        found = self.chromosomes[chromosome]
        in_hemizygous, in_others = {"X": (1, 2), "Y": (1, 0), "MT": (1, 1)}[found.kind]
        copies = np.where(self.is_hemizygous, np.int8(in_hemizygous), np.int8(in_others))
        return np.where(found.is_pseudoautosomal[markers, None], np.int8(2), copies)

    def key(self, chromosomes: Collection[str]) -> list[object]:
        """List all that `ploidy` depends on for these chromosomes. It is empty where all are diploid."""
        uneven = [(name, self.chromosomes[name]) for name in chromosomes if self._is_uneven(name)]
        values: list[object] = [(name, found.kind, found.pseudoautosomal) for name, found in uneven]
        if any(found.kind != "MT" for _, found in uneven):
            values.append(np.packbits(self.is_hemizygous).tobytes())
        return values

    def impossible_calls(self, chromosomes: Collection[str]) -> int:
        """Count the calls on these chromosomes that the samples' ploidy rules out."""
        return sum(found.impossible_calls for name, found in self.chromosomes.items() if name in chromosomes)

    def _is_uneven(self, chromosome: str) -> bool:
        found = self.chromosomes.get(chromosome)
        return found is not None and (found.kind != "X" or bool(self.is_hemizygous.any()))


def impossible(counts: NDArray[np.int8], ploidy: NDArray[np.int8]) -> NDArray[np.bool_]:
    """Find the allele counts that are heterozygous where there is one copy, or called where there is none."""
    return ((ploidy == 1) & (counts == 1)) | ((ploidy == 0) & (counts != MISSING))


def with_ploidy(genotypes: Genotypes, ploidy: NDArray[np.int8] | None) -> Genotypes:
    """Give biallelic genotypes their `call_ploidy`, and make the calls that it rules out missing."""
    if ploidy is None:
        return genotypes
    wrong = impossible(genotypes.counts, ploidy)
    return replace(
        genotypes,
        call_genotype=np.where(wrong[..., None], np.int8(MISSING), genotypes.call_genotype),
        call_genotype_phased=genotypes.call_genotype_phased & ~wrong,
        call_ploidy=ploidy,
    )


def describe(karyotypes: Karyotypes, names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Say what was found in the samples that have these names. Returns notes and warnings."""
    chromosomes = karyotypes.chromosomes
    if not chromosomes:
        return [], []
    notes = [f"Not diploid in all: {'; '.join(_chromosome(karyotypes, name) for name in chromosomes)}."]
    warnings = []
    if any(found.kind != "MT" for found in chromosomes.values()):
        sex, given = karyotypes.sex, karyotypes.given
        males, females = (int(np.count_nonzero(sex == code)) for code in (MALE, FEMALE))
        inferred = np.count_nonzero(sex != given)
        how = f"{inferred:,} inferred from the calls" if inferred else "as given"
        if males or females:
            notes.append(f"Sex: {counted(males, 'male')} and {counted(females, 'female')}, {how}.")
        if unknown := [names[sample] for sample in np.flatnonzero(sex == MISSING).tolist()]:
            x, y = _letters(karyotypes)["X"], _letters(karyotypes)["Y"]
            notes.append(
                f"{counted(len(unknown), 'sample')} of unknown sex, taken as diploid on {x} and as having no {y}: "
                f"{some(unknown)}. A column `sex` in a table of samples would tell."
            )
        for code, said, shown in (MALE, "male", "female"), (FEMALE, "female", "male"):
            if wrong := [names[sample] for sample in np.flatnonzero((given == code) & (sex != code)).tolist()]:
                warnings.append(
                    f"{counted(len(wrong), 'sample')} given as {said}, with the calls of a {shown}: {some(wrong)}. "
                    "The calls are followed; check for a mix-up."
                )
    if n_impossible := karyotypes.impossible_calls(chromosomes):
        notes.append(
            f"{counted(n_impossible, 'call')} taken as missing, for being heterozygous where the sample has one copy, "
            "or on a chromosome that it lacks."
        )
    return notes, warnings


def _letters(karyotypes: Karyotypes) -> dict[Kind, str]:
    x, y = "XY" if karyotypes.hemizygous_sex == MALE else "ZW"
    return {"X": x, "Y": y, "MT": "mitochondrial genome"}


def _chromosome(karyotypes: Karyotypes, name: str) -> str:
    found = karyotypes.chromosomes[name]
    said = f"{quoted(name)} is the {_letters(karyotypes)[found.kind]}"
    if found.pseudoautosomal:
        markers = counted(int(found.is_pseudoautosomal.sum()), "pseudoautosomal marker")
        return f"{said}, with {markers} of {found.n_markers:,}"
    return said
