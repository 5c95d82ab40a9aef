"""Scenarios that imitate a user's situation: the real gaps, the real chips, and targets like the next ones."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....storage.chips import DIFFERENT
from ....storage.errors import InputError
from ....storage.genotypes import UNPLACED
from ....storage.messages import log
from ....storage.tables.headers import word
from ....storage.truths.sample_columns import read_columns
from ....storage.truths.truth import Truth
from ...contract.population import Population
from ...designs.generations import DenseParents, last_generation
from ...designs.real_chips import EACH, ENOUGH_SAMPLES, DenseChip, dense_chip, rows_in_use, sparser_chips, typing_of
from ...designs.splits import read_births
from ...populations.groups import read_groups
from .gaps import GapsMask, NoGaps, design_gaps, expected_scored
from .masks import RandomMask, design_random
from .reads import ReadsMask, design_reads

FEWEST_HIDDEN = 500  # calls; with fewer, a replicate's error is mostly chance
FEWEST_GAPS = 100  # scored in a replicate; real gaps are worth some noise
MOST_TARGETS = 50

# Headings as `word` spells them, the most telling first.
AGE_WORDS = ("birthdate", "dateofbirth", "dob", "born", "birth", "birthyear", "yearofbirth", "yob",
             "year", "generation", "cycle")  # fmt: skip
FAMILY_WORDS = ("family", "familyid", "fam", "fid", "cross")
BREED_WORDS = ("breed", "population", "pop", "subpopulation", "subpop", "group")


@dataclass(frozen=True)
class Suggestion:
    """One block of a campaign file."""

    values: Mapping[str, Any]
    comments: Mapping[str, str] = field(default_factory=dict)  # by key

    def plus(self, key: str, value: object, comment: str) -> "Suggestion":
        """Add a line."""
        return Suggestion({**self.values, key: value}, {**self.comments, key: comment})


def scenarios(population: Population, target_files: Sequence[Path] = ()) -> list[Suggestion]:
    """Suggest filling missing calls, and lifting the chips of these files or else the population's own.

    Raises InputError where not even single calls can be hidden.
    """
    truth, dense = population.truth, dense_chip(population.truth)
    if truth.shallow_reads:
        return [_thinned_reads(population)]
    filling = [block for path in target_files if (block := _real_gaps(population, dense, path))][:1]
    filling = filling or [_real_gaps(population, dense, None) or _random_gaps(population)]
    samples = truth.distinct[dense.samples[truth.distinct]]
    chips = list(_chips_of(population, dense, target_files) if target_files else _own_chips(population, dense))
    if len(samples) < ENOUGH_SAMPLES:
        if chips and (target_files or len(truth.chips.names) > 1):
            log.warning(f"no chip is lifted in the race, since under {ENOUGH_SAMPLES} samples have the dense markers.")
        return filling

    n = min(MOST_TARGETS, len(samples) // 5)
    lifting = [block.plus("targets", n, "samples typed on the chip; the others are the panel") for block in chips]
    of_new_groups = []
    if lifting and (column := _group_column(truth, samples)):
        block = Suggestion(lifting[0].values, {"mask": "the same, for samples of a group that the panel lacks"})
        block = block.plus("leave_out", column, "each group leaves the panel in turn")
        if len(truth.chips.names) > 1:
            block = block.plus("dense_only", True, "to keep the race short, samples on other chips do not help")
        of_new_groups = [block]
    if young := _last_generation(truth, samples):
        dense_parents, n_young = young
        lifting = [
            block.plus("targets", min(n, n_young // 2), "samples typed on the chip").plus(
                "dense_parents",
                dense_parents,
                'the last generation, with these parents in the panel; or "sire", "dam", "neither"',
            )
            for block in lifting
        ]
    elif column := _age_column(truth, samples):
        lifting = [block.plus("youngest", column, "the targets are the latest by this column") for block in lifting]
    return [*filling, *lifting, *of_new_groups]


def _thinned_reads(population: Population) -> Suggestion:
    """Suggest the population's own depth. A lower one would show what could be saved."""
    design, _ = design_reads(population, ReadsMask())
    block = Suggestion({"mask": "reads"}, {"mask": "some deep markers are cut; the reads left out are the truth"})
    return block.plus("depth", design.depth, "the file's own; add lower ones to see how deep you must sequence")


def _real_gaps(population: Population, dense: DenseChip, like: Path | None) -> Suggestion | None:
    """Suggest the gaps of a file or of the population, if there are enough."""
    try:
        design, _ = design_gaps(population, GapsMask(like=like))
    except NoGaps:
        return None
    if expected_scored(design) * len(rows_in_use(population, dense.markers)) < FEWEST_GAPS:
        return None
    block = Suggestion({"mask": "gaps"}, {"mask": "for filling missing calls: well-typed samples get the real gaps"})
    return block.plus("like", like, "the gaps of this file") if like else block


def _random_gaps(population: Population) -> Suggestion:
    """Suggest hiding about as many calls as are missing, but not so many that it makes the task another one."""
    truth = population.truth
    known = sum(map(population.n_markers, population.chromosomes)) * len(truth.samples) * (1 - truth.missing)
    missing = truth.missing if len(truth.chips.names) == 1 else 0
    rate = min(max(0.01, min(missing, 0.05), FEWEST_HIDDEN / max(known, 1)), 0.3)
    rate = math.ceil(round(100 * rate, 6)) / 100
    design_random(population, RandomMask(rate=rate))
    block = Suggestion({"mask": "random"}, {"mask": "for filling missing calls"})
    return block.plus("rate", rate, "the share of known calls to hide")


def _own_chips(population: Population, dense: DenseChip) -> Iterator[Suggestion]:
    """Suggest the population's sparser chips. Without any, make one up with ten markers on a typical chromosome."""
    block = Suggestion({"mask": "array"}, {"mask": "for lifting a sparser chip to these markers"})
    typing = typing_of(population, None)
    if sparser := sparser_chips(population, typing, dense):
        names = ", ".join(repr(typing.chips.names[chip]) for chip in sparser)
        yield block.plus("chip", EACH, f"a scenario for each of the sparser chips: {names}")
        return
    sizes = [int(dense.markers[population.truth.chromosomes[name]].sum()) for name in population.chromosomes]
    usual = int(np.median(np.repeat(sizes, sizes)))
    if UNPLACED not in population.chromosomes and usual >= 20:
        yield block.plus("every", min(10, usual // 10), 'or imitate real targets: like = "new.vcf"')


def _chips_of(population: Population, dense: DenseChip, files: Sequence[Path]) -> Iterator[Suggestion]:
    """Suggest each file that has a sparser chip, unless an earlier one has the same."""
    met: list[NDArray[np.bool_]] = []
    for path in files:
        typing = typing_of(population, path)
        log.info(f"Of the population's markers, {path} has {typing.chips.describe()}.")
        chips = [typing.chips.typed[:, chip] for chip in sparser_chips(population, typing, dense)]
        if new := [own for own in chips if all((own ^ old).sum() >= DIFFERENT * (own | old).sum() for old in met)]:
            met += new
            block = Suggestion({"mask": "array"}, {"mask": "for lifting the targets to these markers"})
            yield block.plus("like", path, "a scenario for each of this file's sparser chips")


def _last_generation(truth: Truth, samples: NDArray[np.intp]) -> tuple[DenseParents, int] | None:
    """Find the most parents that enough of a pedigree's last generation have among these samples, and count those."""
    for dense_parents in ("both", "sire", "dam"):
        try:
            last = last_generation(truth, dense_parents, np.isin(np.arange(len(truth.samples)), samples))
        except InputError:
            continue
        if (n := int(last.eligible.sum())) >= ENOUGH_SAMPLES:
            return dense_parents, n
    return None


def _headed(truth: Truth, words: Sequence[str]) -> list[str]:
    """List the samples' columns that have one of these headings, in the order of the words."""
    columns = read_columns(truth)
    return [column for wanted in words for column in columns if word(column) == wanted]


def _age_column(truth: Truth, samples: NDArray[np.intp]) -> str | None:
    """Find a column of years or dates that most of these samples have, and in which they differ."""
    for column in _headed(truth, AGE_WORDS):
        try:
            born = read_births(truth, column)[samples]
        except InputError:
            continue
        known = born[~np.isnan(born)]
        if 2 * len(known) > len(samples) and np.ptp(known) > 0:
            return column
    return None


def _group_column(truth: Truth, samples: NDArray[np.intp]) -> str | None:
    """Find families, or else breeds, that hold most of these samples. PLINK's may be one in all, or one a sample."""
    for column in [*_headed(truth, FAMILY_WORDS), "parents", "father", *_headed(truth, BREED_WORDS)]:
        try:
            group = read_groups(truth, column).of_sample[samples]
        except InputError:
            continue
        sizes = np.bincount(group[group >= 0], minlength=1)
        if 2 * sizes[sizes > 2].sum() > len(samples) and sizes.max() <= 0.8 * len(samples):
            return column
    return None
