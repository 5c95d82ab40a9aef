"""Populations with a known pedigree, bred here and not by the product's own simulation."""

from dataclasses import dataclass, replace
from functools import cache

import msprime
import numpy as np

from campaigns import genotypes_of
from held_out import write
from imputesweep.experiments.contract.observed import Observed
from imputesweep.storage.genotypes import MISSING, text


@dataclass(frozen=True)
class Bred:
    alleles: np.ndarray  # (markers, individuals, 2), the sire's first
    parents: np.ndarray  # (individuals, 2)
    cm: np.ndarray
    chromosome: np.ndarray
    generation: np.ndarray

    @property
    def counts(self):
        return self.alleles.sum(axis=2, dtype=np.int8)

    @property
    def last(self):
        return self.generation == self.generation.max()

    @property
    def position(self):
        return np.round(self.cm * 1e6).astype(np.int64) + 1

    def role(self, role):
        """Who is a sire (0) or a dam (1)."""
        return np.isin(np.arange(len(self.parents)), self.parents[:, role])

    def mate(self, rng, parents, doubled=False):
        """Add a generation."""
        parents = np.asarray(parents)
        crossing = -np.expm1(-np.diff(self.cm, prepend=0).clip(0) / 50) / 2
        crossing[np.diff(self.chromosome, prepend=-1) != 0] = 0.5
        crosses = rng.random((len(self.cm), len(parents), 2), np.float32) < crossing[:, None, None]
        strand = np.logical_xor.accumulate(crosses)
        young = np.where(strand, self.alleles[:, parents, 1], self.alleles[:, parents, 0])
        return replace(
            self,
            alleles=np.concatenate([self.alleles, young[..., [0, 0]] if doubled else young], axis=1),
            parents=np.vstack([self.parents, parents]).astype(np.int32),
            generation=np.append(self.generation, np.full(len(parents), self.generation.max() + 1)),
        )


@cache
def founders(seed, n, markers, chromosomes=1, inbred=False):
    """Markers with a minor allele over 5%, on 1 Morgan. Ne is 100, 500 from 20 generations ago, and 2,000 from 200."""
    history, rng, blocks = msprime.Demography.isolated_model([100]), np.random.default_rng(seed), []
    history.add_population_parameters_change(20, initial_size=500)
    history.add_population_parameters_change(200, initial_size=2000)
    for _ in range(chromosomes):
        first, second = rng.integers(1, 2**31, 2)
        tree = msprime.sim_ancestry(
            n, demography=history, sequence_length=1e8, recombination_rate=1e-8, random_seed=first
        )
        rate = 1e-12 * (4 * markers + 400)
        tree = msprime.sim_mutations(tree, rate, model="binary", discrete_genome=False, random_seed=second)
        alleles = tree.genotype_matrix().astype(np.int8).reshape(-1, n, 2)[..., [0, 1 - inbred]]
        kept = np.sort(rng.choice(np.flatnonzero(abs(alleles.mean(axis=(1, 2)) - 0.5) < 0.45), markers, replace=False))
        blocks.append((alleles[kept], tree.sites_position[kept] / 1e6))
    alleles, cm = map(np.concatenate, zip(*blocks, strict=True))
    return Bred(alleles, np.full((n, 2), -1, np.int32), cm, np.arange(chromosomes).repeat(markers), np.zeros(n, int))


def herd(seed, size=400, generations=5, markers=2000, chromosomes=1, per_sire=20, per_dam=4):
    """Even rows are males."""
    rng, bred = np.random.default_rng(seed), founders(seed, min(size, 400), markers, chromosomes)
    for _ in range(generations - 1):
        last = np.flatnonzero(bred.last)
        males, females = (rng.permutation(last[last % 2 == sex]) for sex in (0, 1))
        young = np.arange(size)
        sires, dams = males[young // per_sire % len(males)], females[young // per_dam % len(females)]
        bred = bred.mate(rng, np.column_stack([sires, dams]))
    return bred


def crosses(seed, kind, families=6, size=30, markers=600, chromosomes=1):
    """Crosses between 20 inbred lines: "F2", "backcross", "F5" or "DH"."""
    rng, bred = np.random.default_rng(seed), founders(seed, 20, markers, chromosomes, inbred=True)
    pairs = np.array([rng.choice(20, 2, replace=False) for _ in range(families)])
    bred = bred.mate(rng, pairs)
    hybrids = np.flatnonzero(bred.last).repeat(size)
    mates = pairs[:, 0].repeat(size) if kind == "backcross" else hybrids
    bred = bred.mate(rng, np.column_stack([hybrids, mates]), doubled=kind == "DH")
    for _ in range(3 if kind == "F5" else 0):
        bred = bred.mate(rng, np.flatnonzero(bred.last)[:, None].repeat(2, axis=1))
    return bred


def on_x(bred, seed):
    """Breed the same pedigree again, with one copy in the males. Also returns the ploidy."""
    rng, is_male = np.random.default_rng(seed), np.arange(len(bred.parents)) % 2 == 0
    first = bred.generation == 0
    again = Bred(bred.alleles[:, first].copy(), bred.parents[first], bred.cm, bred.chromosome, bred.generation[first])
    for generation in range(bred.generation.max() + 1):
        if generation:
            again = again.mate(rng, bred.parents[bred.generation == generation])
        males = np.flatnonzero(is_male[: len(again.parents)])
        again.alleles[:, males, 0] = again.alleles[:, males, 1]
    return again, np.broadcast_to(np.where(is_male, 1, 2).astype(np.int8), again.counts.shape)


def even_chip(position, size):
    """The markers nearest to equally spaced positions, the ends included."""
    wanted = np.linspace(position[0], position[-1], size)
    return np.isin(np.arange(len(position)), np.abs(position[:, None] - wanted).argmin(axis=0))


def misread(alleles, rate, seed):
    """Make this share of the calls wrong, and forget the phase."""
    return np.sort(alleles ^ (np.random.default_rng(seed).random(alleles.shape, np.float32) < rate / 2), axis=2)


def lifting(bred, targets, panel, typed, errors=0.002, ploidy=None):
    """What an imputer sees, with a panel that is not phased; and the targets' true calls."""
    called = misread(bred.alleles, errors, 0)
    if ploidy is not None:
        called = np.where((ploidy == 1)[..., None], called[..., :1], called)
    observed = Observed(
        bred.position,
        bred.cm,
        np.where(typed[:, None], called[:, targets].sum(axis=2, dtype=np.int8), np.int8(MISSING)),
        typed,
        np.ascontiguousarray(called[:, panel]),
        ploidy=None if ploidy is None else ploidy[:, targets],
        panel_ploidy=None if ploidy is None else ploidy[:, panel],
        pedigree=bred.parents,
        pedigree_row=np.flatnonzero(targets).astype(np.int32),
        panel_pedigree_row=np.flatnonzero(panel).astype(np.int32),
    )
    return observed, bred.counts[:, targets]


def filling(bred, typed, rate, errors=0.002):
    """The same, where this share of the calls of the `typed` individuals is missing."""
    calls = misread(bred.alleles[:, typed], errors, 0).sum(axis=2, dtype=np.int8)
    calls[np.random.default_rng(1).random(calls.shape, np.float32) < rate] = MISSING
    rows, everywhere = np.flatnonzero(typed).astype(np.int32), np.ones(len(calls), bool)
    observed = Observed(bred.position, bred.cm, calls, everywhere, pedigree=bred.parents, pedigree_row=rows)
    return observed, bred.counts[:, typed]


def names(bred):
    return [f"a{number}" for number in range(len(bred.parents))]


def records(bred):
    """The pedigree by names."""
    named = [*names(bred), ""]
    return {named[own]: (named[sire], named[dam]) for own, (sire, dam) in enumerate(bred.parents.tolist())}


def write_pedigree(path, bred):
    rows = (f"{name},{sire or 0},{dam or 0}\n" for name, (sire, dam) in records(bred).items())
    path.write_text("id,sire,dam\n" + "".join(rows))
    return path


def genotypes(bred, errors=0.002):
    """Everyone's calls, unphased."""
    markers = {
        "variant_chromosome": text([str(number + 1) for number in bred.chromosome]),
        "variant_position": bred.position + np.arange(len(bred.cm)),
        "variant_cm": None,
    }
    return genotypes_of(misread(bred.alleles, errors, 0), phased=False, sample_id=text(names(bred)), **markers)


def write_files(folder, bred, targets, chip):
    """Write targets.vcf, panel.vcf and pedigree.csv. Returns the targets on the chip, and with all their calls."""
    called = genotypes(bred)
    given = called.isel(variants=chip, samples=targets)
    write(folder / "targets.vcf", given)
    write(folder / "panel.vcf", called.isel(samples=~targets))
    write_pedigree(folder / "pedigree.csv", bred)
    return given, called.isel(samples=targets)
