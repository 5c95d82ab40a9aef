import numpy as np
import pytest

from imputesweep.experiments.populations.simulate import SIMULATIONS
from imputesweep.storage.genotypes import allele_counts


def simulate(name, seed=0, **parameters):
    return SIMULATIONS[name].simulate(np.random.default_rng(seed), SIMULATIONS[name].parameters(**parameters))


@pytest.mark.parametrize("name", ("dh_landrace", "livestock"))
@pytest.mark.parametrize(("samples", "markers"), [(2, 2), (10, 3000)])
def test_the_size_is_as_asked_and_the_seed_decides_the_rest(name, samples, markers):
    first, again, other = (
        simulate(name, seed, samples=samples, markers=markers, chromosomes=2, length=1) for seed in (1, 1, 2)
    )
    assert [chromosome.chromosome for chromosome in first] == ["1", "2"]
    for chromosome, same, different in zip(first, again, other, strict=True):
        assert chromosome.call_genotype.shape == (markers, samples, 2)
        assert (np.diff(chromosome.variant_position, prepend=0) > 0).all()
        assert (np.ptp(chromosome.call_genotype, axis=(1, 2)) == 1).all()
        np.testing.assert_array_equal(chromosome.call_genotype, same.call_genotype)
        assert (chromosome.variant_position != different.variant_position).any()


@pytest.mark.parametrize(("name", "inbreeding"), [("dh_landrace", 1), ("livestock", 0)])
def test_heterozygosity_and_the_decay_of_ld(name, inbreeding):
    calls = allele_counts(simulate(name, samples=100, markers=300, chromosomes=1, length=50)[0].call_genotype)
    frequency = calls.mean(axis=1) / 2
    assert 1 - (calls == 1).mean() / (2 * frequency * (1 - frequency)).mean() == pytest.approx(inbreeding, abs=0.07)
    r2 = np.corrcoef(calls) ** 2
    assert np.diag(r2, 1).mean() > 3 * np.diag(r2, 150).mean()


def test_the_coalescent_has_the_diversity_that_theta_implies():
    loci = [simulate("coalescent", seed, theta=4, size=10)[0].call_genotype for seed in range(200)]
    assert {locus.shape[1:] for locus in loci} == {(10, 2)}
    # Watterson's expectation of segregating sites, and theta differences between two copies; 3 standard errors each.
    assert np.mean([len(locus) for locus in loci]) == pytest.approx(4 * sum(1 / i for i in range(1, 20)), abs=1.4)
    assert np.mean([(allele_counts(locus) == 1).sum() / 10 for locus in loci]) == pytest.approx(4, abs=0.55)
