"""Mothers' X chromosomes, phased by what each passed to a child (Li, Cheng and Zhao 2007)."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...storage.errors import InputError
from ...storage.genotypes import MALE, MISSING, Genotypes
from ...storage.messages import counted, quoted, some
from ...storage.truths.sample_columns import read_columns
from ...storage.truths.truth import Truth
from ...storage.truths.writer import write_truth

MOST_ERRORS = 0.05  # of the mothers' calls; more is no genotyping error, but another chromosome or pedigree


@dataclass(frozen=True)
class Trio:
    """A mother, a child of hers, and its father if he is typed, as columns of the truth store."""

    mother: int
    child: int
    son: bool
    father: int | None


def resolve_mothers(raw: Truth, given: bool | int | str, path: Path) -> tuple[Truth, list[str]]:
    """Write a truth of the mothers on X, or the chromosome given, each with the transmitted haplotype first."""
    named_x = (name for name in raw.chromosomes if name.casefold().removeprefix("chr") == "x")
    x = next(named_x, "X") if given is True else str(given)
    if x not in raw.chromosomes:
        raise InputError(f"trios: there is no chromosome {x!r}; give the X's name, one of {some([*raw.chromosomes])}")
    chromosome = raw.read(x)
    trios, notes = _trios(chromosome)
    calls = chromosome.counts
    mothers = [trio.mother for trio in trios]
    own, absent = calls[:, mothers], np.full(len(calls), MISSING, np.int8)
    passed, error = transmitted(
        own,
        calls[:, [trio.child for trio in trios]],
        np.stack([absent if trio.father is None else calls[:, trio.father] for trio in trios], axis=1),
        np.array([trio.son for trio in trios]),
    )
    if error.sum() > MOST_ERRORS * np.count_nonzero(own != MISSING):
        raise InputError(
            f"trios: on {x!r}, {error.sum() / np.count_nonzero(own != MISSING):.0%} of the mothers' calls break the "
            "inheritance of an X chromosome; check the chromosome, the parents and the sexes"
        )
    own = np.where(error, np.int8(MISSING), own)
    resolved = (own == 1) & (passed != MISSING)
    first = np.where(resolved, passed, own >> 1)
    genotype = np.stack([first, np.where(own == MISSING, own, own - first)], axis=-1)
    phased = resolved | (own == 0) | (own == 2)
    truth = write_truth(
        path,
        [replace(chromosome.isel(samples=np.array(mothers)), call_genotype=genotype, call_genotype_phased=phased)],
        origin=raw.origin,
        sample_info={heading: [values[i] for i in mothers] for heading, values in read_columns(raw).items()},
    )
    return truth, [
        *notes,
        f"Resolved {counted(int(resolved.sum()), 'heterozygous call')} of {counted(len(trios), 'mother')} on {x}; "
        f"{np.sum(own == 1) - resolved.sum():,} could not be resolved and are not scored.",
        f"Set {counted(int(error.sum()), 'call')} with a Mendelian error to missing.",
    ]


def transmitted(
    mother: NDArray[np.int8], child: NDArray[np.int8], father: NDArray[np.int8], son: NDArray[np.bool_]
) -> tuple[NDArray[np.int8], NDArray[np.bool_]]:
    """Find the allele that each child got from its mother, or MISSING, and the Mendelian errors.

    All but `son` are (markers, trios) allele counts. A male's one allele counts as a homozygous call, so a
    heterozygous one is an error.
    """
    has_father = ~son & (father != MISSING)
    homozygous = (child == 0) | (child == 2)
    allele = np.where(has_father, child - father // 2, np.where(homozygous, child // 2, MISSING))
    impossible = np.where(son, child == 1, has_father & ((father == 1) | (allele < 0) | (allele > 1)))
    lacking = ((allele == 1) & (mother == 0)) | ((allele == 0) & (mother == 2))
    error = (impossible | lacking) & (child != MISSING) & (mother != MISSING)
    return np.where(impossible | lacking | (child == MISSING), MISSING, allele).astype(np.int8), error


def _trios(genotypes: Genotypes) -> tuple[list[Trio], list[str]]:
    """Choose one child of each mother: a son if there is one, since he needs no father. Also returns notes."""
    sex, parent_id = genotypes.sex, genotypes.parent_id
    if sex is None or parent_id is None:
        lacking = "mother" if parent_id is None else "sex"
        raise InputError(
            "trios needs a `sample_info` table with the columns mother, father and sex, or a PLINK file that has them; "
            f"{lacking} is not there"
        )
    names = genotypes.sample_id.tolist()
    index = {name: i for i, name in enumerate(names)}
    by_mother: dict[int, list[Trio]] = {}
    unsexed = []
    for child, (father, mother) in enumerate(parent_id.tolist()):
        if mother not in index:
            continue
        if index[mother] == child or sex[index[mother]] == MALE:
            raise InputError(f"{quoted(mother)} cannot be the mother of {quoted(names[child])}")
        if sex[child] == MISSING:
            unsexed.append(names[child])
        else:
            trio = Trio(index[mother], child, bool(sex[child] == MALE), index.get(father))
            by_mother.setdefault(trio.mother, []).append(trio)
    if len(by_mother) < 2:
        raise InputError(
            f"trios finds {counted(len(by_mother), 'mother')} with a child of known sex (M or F, 1 or 2) among the "
            "samples, and needs 2 or more"
        )
    trios = [min(by_mother[m], key=lambda trio: (not trio.son, trio.father is None)) for m in sorted(by_mother)]
    return trios, [f"Children left out for their unknown sex: {some(unsexed)}."] if unsexed else []
