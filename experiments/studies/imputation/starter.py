"""A first look at a population, and the settings that are worth a first race on it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ....storage.errors import InputError
from ....storage.genotypes import UNPLACED
from ....storage.inbreeding import LINES, genotype_tallies, heterozygosity
from ....storage.messages import counted, log
from ....storage.reads import heterozygosity_in_reads, read_frequency
from ....storage.truths import sequencing
from ....storage.truths.truth import Truth, read_array, read_thinned
from ...contract.population import Population
from ...imputation.beagle.parameters import Beagle
from ...imputation.beagle.program import find as find_beagle
from .first_scenarios import Suggestion

MOST_CALLS = 5_000_000  # a first race takes no further chromosome once it has so many
MOST_FOR_LD = 20_000  # markers on a chromosome; ld_knn compares every pair
SURVEYED_MARKERS = 2000


@dataclass(frozen=True)
class Survey:
    """What a first look at a population finds."""

    truth: Truth
    inbred: bool
    cm: Mapping[str, NDArray[np.float64]]  # of the chromosomes to race on
    left_out: int  # chromosomes, to keep the race short

    @cached_property
    def population(self) -> Population:
        """The population, on the chromosomes to race on."""
        return Population(self.truth, tuple(self.cm))

    @property
    def placed(self) -> bool:
        """Whether the markers have positions."""
        return UNPLACED not in self.cm

    @property
    def sizes(self) -> list[int]:
        """The markers on each chromosome."""
        return [len(cm) for cm in self.cm.values()]


def survey(truth: Truth) -> Survey:
    """Look at a population, and choose the chromosomes to race on."""
    inbred = heterozygosity(genotype_tallies(read_thinned(truth, SURVEYED_MARKERS))).is_under(LINES)
    if truth.shallow_reads:  # where one read makes a homozygote, all samples look inbred
        some = truth.read(np.arange(0, truth.n_markers, 1 + truth.n_markers // SURVEYED_MARKERS), fields=["call_AD"])
        reads = np.asarray(some.call_AD)
        inbred = bool(heterozygosity_in_reads(reads, read_frequency(reads, some.counts)).mean() < LINES)

    every_cm = read_array(truth, "variant_cm")
    names = [name for name in truth.chromosomes if name != UNPLACED] or [UNPLACED]
    cm = {name: every_cm[truth.chromosomes[name]] for name in names}
    calls_before = np.cumsum([0, *map(len, cm.values())]) * len(truth.samples)
    kept = names[: np.searchsorted(calls_before, MOST_CALLS)]
    return Survey(truth, inbred, {name: cm[name] for name in kept}, len(names) - len(kept))


def describe(seen: Survey) -> list[str]:
    """Describe the population in a few sentences."""
    truth = seen.truth
    phase = "phased" if truth.phased else "unphased"
    kind = "inbred" if seen.inbred else f"outbred and {phase}"
    length = sum(cm[-1] - cm[0] for cm in seen.cm.values())
    density = f"one every {length / sum(seen.sizes):.2g} cM" if seen.placed else "with no positions"
    depths = list(sequencing.describe(truth.shallow_reads)) if truth.shallow_reads else []
    chips = [f"Chips: {truth.chips.describe()}."] if len(truth.chips.names) > 1 else []
    return [
        f"{counted(len(truth.samples), 'sample')}, {kind}, with {truth.missing:.1%} of calls missing.",
        f"{counted(truth.n_markers, 'marker')}, {density}.",
        *chips,
        *depths,
    ]


def settings(seen: Survey) -> Iterator[Suggestion]:
    """Suggest the algorithms that suit the population, with a naive baseline last."""
    if seen.placed:
        yield Suggestion(
            {"algorithm": "hmm", "ne": ["auto", 100, 1000, 10_000]},
            {"algorithm": "the built-in imputer", "ne": '"auto" is its default, estimated from the data'},
        )
        if seen.population.truth.pedigree:
            yield Suggestion(
                {"algorithm": "hmm", "pedigree": False}, {"pedigree": "to show what the pedigree is worth"}
            )
        if seen.truth.shallow_reads:
            yield Suggestion({"algorithm": "hmm", "reads": False}, {"reads": "takes the calls for facts, as most do"})
        if why := beagle_absence():
            log.info(f"Beagle is left out of the race: {why}.")
        else:
            yield from _beagle()
    if not seen.placed or max(seen.sizes) <= MOST_FOR_LD:
        grid = {} if seen.placed else {"k": [5, 15], "l": [20, 50]}
        yield Suggestion({"algorithm": "ld_knn", **grid}, {"algorithm": "neighbours at markers in LD; needs no map"})
    if not seen.placed:
        yield Suggestion({"algorithm": "knn", "k": [3, 10]}, {"algorithm": "neighbours over all markers"})
    baseline, fills_with = ("major", "commonest genotype") if seen.inbred else ("mean", "mean genotype")
    yield Suggestion({"algorithm": baseline}, {"algorithm": f"the naive baseline: each marker's {fills_with}"})


def beagle_absence() -> str:
    """Say why Beagle cannot run here; empty if it can."""
    try:
        find_beagle(Beagle())
    except InputError as error:
        return str(error)
    return ""


def _beagle() -> Iterator[Suggestion]:
    """Suggest Beagle as it comes, and a sweep of `ne` where the installed version has that."""
    defaults = find_beagle(Beagle()).defaults
    yield Suggestion({"algorithm": "beagle"}, {"algorithm": "with its defaults"})
    if defaults.get("ne") is None:
        return
    sweep = {"algorithm": "beagle", "ne": [100, 1000, 10_000]}
    if defaults.get("em"):
        yield Suggestion(sweep | {"em": False}, {"em": "or Beagle would estimate its own ne"})
    else:
        yield Suggestion(sweep)
