"""Mothers' X chromosomes, phased by what each passed to a child (Li, Cheng and Zhao 2007)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...storage.errors import InputError
from ...storage.genotypes import MISSING, allele_counts
from ...storage.messages import counted, quoted, some
from ...storage.tables.headers import name_key, word
from ...storage.truths.sample_columns import read_column, read_columns
from ...storage.truths.truth import Truth, read_chromosome
from ...storage.truths.writer import write_truth

HEADINGS = {
    "mother": ("mother", "motherid", "dam", "damid", "mat", "mid", "maternalid"),
    "father": ("father", "fatherid", "sire", "sireid", "pat", "pid", "paternalid"),
    "sex": ("sex", "gender"),
}
MALE, FEMALE = ("m", "male", "1"), ("f", "female", "2")
MOST_ERRORS = 0.05  # of the mothers' calls; more is no genotyping error, but another chromosome or pedigree


@dataclass(frozen=True)
class Trio:
    """Columns of the truth store."""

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
    trios, notes = _trios(raw)
    chromosome = read_chromosome(raw, x)
    calls = allele_counts(chromosome.genotype)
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
    truth = write_truth(
        path,
        [raw.samples[mother] for mother in mothers],
        [replace(chromosome, genotype=genotype, phased=resolved | (own == 0) | (own == 2))],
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
    """From (markers, trios) allele counts: the allele that the child got from its mother, or MISSING, and the errors.

    A male's one allele is written as a homozygous call, so a heterozygous one is an error.
    """
    has_father = ~son & (father != MISSING)
    homozygous = (child == 0) | (child == 2)
    allele = np.where(has_father, child - father // 2, np.where(homozygous, child // 2, MISSING))
    impossible = np.where(son, child == 1, has_father & ((father == 1) | (allele < 0) | (allele > 1)))
    lacking = ((allele == 1) & (mother == 0)) | ((allele == 0) & (mother == 2))
    error = (impossible | lacking) & (child != MISSING) & (mother != MISSING)
    return np.where(impossible | lacking | (child == MISSING), MISSING, allele).astype(np.int8), error


def _trios(raw: Truth) -> tuple[list[Trio], list[str]]:
    """One child of each mother: a son if there is one, since he needs no father."""
    mothers, fathers, sexes = (_column(raw, role) for role in HEADINGS)
    index = {name_key(name): i for i, name in enumerate(raw.samples)}
    by_mother: dict[int, list[Trio]] = {}
    unsexed = []
    for child, (mother, father, sex) in enumerate(zip(mothers, fathers, sexes, strict=True)):
        if mother not in index:
            continue
        if index[mother] == child or sexes[index[mother]].casefold() in MALE:
            raise InputError(f"{quoted(mother)} cannot be the mother of {quoted(raw.samples[child])}")
        if sex.casefold() in MALE + FEMALE:
            trio = Trio(index[mother], child, sex.casefold() in MALE, index.get(father))
            by_mother.setdefault(trio.mother, []).append(trio)
        else:
            unsexed.append(raw.samples[child])
    if len(by_mother) < 2:
        raise InputError(
            f"trios finds {counted(len(by_mother), 'mother')} with a child of known sex (M or F, 1 or 2) among the "
            "samples, and needs 2 or more"
        )
    trios = [min(by_mother[m], key=lambda trio: (not trio.son, trio.father is None)) for m in sorted(by_mother)]
    return trios, [f"Children left out for their unknown sex: {some(unsexed)}."] if unsexed else []


def _column(raw: Truth, role: str) -> Sequence[str]:
    headings = {word(heading): heading for heading in read_columns(raw)}
    for wanted in HEADINGS[role]:
        if wanted in headings:
            return read_column(raw, headings[wanted])
    raise InputError(f"trios needs a `sample_info` table with the columns mother, father and sex; {role} is not there")
