"""The families and the sequence data of imputers.py. Each case gives (observed, true calls) for a replicate."""

import os
from functools import lru_cache
from pathlib import Path

import msprime
import numpy as np
import pandas as pd

from imputesweep.experiments.contract.observed import Observed
from imputesweep.experiments.populations.simulate import SIMULATIONS
from imputesweep.storage.genotypes import MISSING, allele_counts

SEQUENCE_TARGETS = 500
# The effective size from each number of generations ago.
CATTLE_SIZES = {6: 350, 25: 1500, 150: 2500, 700: 7000, 2000: 17_000, 3500: 62_000}


def lifted(genotype, position, cm, is_target, typed, truth=None):
    calls = allele_counts(genotype[:, is_target])
    shown = np.where(typed[:, None], calls, np.int8(MISSING))
    observed = Observed(position, cm, shown, typed, np.ascontiguousarray(genotype[:, ~is_target]))
    return observed, calls if truth is None else truth


def every_tenth(truth, replicate, is_target, cm_of, is_used=slice(None)):
    """Each replicate has another chromosome, and another tenth of its markers."""
    one = truth.read(list(truth.chromosomes)[replicate % len(truth.chromosomes)])
    typed = np.arange(one.n_variants) % 10 == (replicate + replicate // 200) % 10  # tuning masks get other tenths
    position = one.variant_position
    return lifted(one.call_genotype[:, is_used], position, cm_of(position), is_target[is_used], typed)


def column(name, heading, samples):
    table = pd.read_csv(Path(os.environ["IMPUTESWEEP_DATA"], name, "pedigree.csv"), dtype=str)
    return table.set_index("id")[heading].reindex(samples).to_numpy()


def pigs(truth, replicate):
    """The F2 are lifted from their parents and grandparents."""
    return every_tenth(truth, replicate, column("pig_msu_f2", "generation", truth.samples) == "2", lambda bp: bp / 1e6)


def soy(truth, replicate):
    """Five families are lifted from all parents. The map is invented, with 105 cM: half by position, half by rank."""
    family = column("soy_nam", "family", truth.samples)
    is_target = np.isin(family, np.roll(np.unique(family[family != "parent"]), -5 * replicate)[:5])

    def cm_of(bp):
        return 105 * (bp / bp[-1] + np.linspace(0, 1, len(bp))) / 2

    return every_tenth(truth, replicate, is_target, cm_of, is_target | (family == "parent"))


def magic(truth, replicate):
    """The lines are lifted from their 19 founders, at 4 cM a Mb."""
    founders = Path(os.environ["IMPUTESWEEP_DATA"], "arabidopsis_magic", "founders.txt").read_text().split()
    return every_tenth(truth, replicate, ~np.isin(truth.samples, founders), lambda bp: bp / 250_000)


def families(replicate):
    """Five generations of 400, each from 20 sires and 100 dams, with 0.2% wrong calls. The last is lifted."""
    rng, recipe = np.random.default_rng(replicate), SIMULATIONS["livestock"]
    (founders,) = recipe.simulate(rng, recipe.parameters(samples=400, markers=2000, chromosomes=1))
    crossing_over = np.append(0.5, np.diff(founders.variant_cm) / 100)[:, None, None]
    generations = [founders.call_genotype]
    for _ in range(4):
        order = rng.permutation(400)
        parents = np.column_stack([order[:20].repeat(20), order[20:120].repeat(4)])
        strand = np.cumsum(rng.random((2000, 400, 2)) < crossing_over, axis=0) % 2
        generations.append(generations[-1][np.arange(2000)[:, None, None], parents, strand])
    genotype = np.concatenate(generations, axis=1)
    called = np.sort(genotype ^ (rng.random(genotype.shape) < 0.001), axis=2)
    is_target, typed = np.arange(2000) >= 1600, np.arange(2000) % 10 == 0
    truth = allele_counts(generations[-1])
    return lifted(called, founders.variant_position, founders.variant_cm, is_target, typed, truth)


def simulate_sequence(species, samples, length, seed):
    """The positions and the alleles of all variants with three copies or more, at 1 cM a Mb."""
    history = msprime.Demography()
    if species == "cattle":
        history.add_population(initial_size=150)
        for generations, size in CATTLE_SIZES.items():
            history.add_population_parameters_change(generations, initial_size=size)
    else:
        history.add_population(initial_size=300_000, growth_rate=0.012)
        history.add_population_parameters_change(300, initial_size=10_000, growth_rate=0)
    ancestry = msprime.sim_ancestry(
        samples, demography=history, sequence_length=length, recombination_rate=1e-8, random_seed=seed
    )
    rate = 1e-8 if species == "cattle" else 1.25e-8
    mutated = msprime.sim_mutations(ancestry, rate=rate, model=msprime.BinaryMutationModel(), random_seed=seed)
    kept = {
        int(one.site.position) + 1: one.genotypes.astype(np.int8)
        for one in mutated.variants(copy=False)
        if 3 <= one.genotypes.sum() <= 2 * samples - 3
    }
    return np.array(list(kept)), np.array(list(kept.values())).reshape(len(kept), samples, 2)


def on_chip(species, position, genotype):
    """A chip has a common marker in every 50 kb (cattle) or 5 kb (humans)."""
    common = np.flatnonzero(np.abs(genotype.mean(axis=(1, 2)) - 0.5) < 0.45)
    first_in_bin = np.unique(position[common] // (50_000 if species == "cattle" else 5000), return_index=True)[1]
    return np.isin(np.arange(len(position)), common[first_in_bin])


@lru_cache(maxsize=1)
def sequenced(species):
    samples, length = (2500, 20e6) if species == "cattle" else (6000, 8e6)
    position, genotype = simulate_sequence(species, samples, length, seed=12)
    return position, genotype, on_chip(species, position, genotype)


def sequence(species, replicate):
    """Random targets are on the chip, and the panel is truly phased."""
    position, genotype, typed = sequenced(species)
    is_target = np.random.default_rng(replicate).permutation(genotype.shape[1]) < SEQUENCE_TARGETS
    return lifted(genotype, position, position / 1e6, is_target, typed)
