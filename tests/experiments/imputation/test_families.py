"""`hmm` with a pedigree, against populations whose truth it never sees."""

from dataclasses import replace

import numpy as np
import pytest

import bred
from imputesweep.experiments.contract.algorithm import Method
from imputesweep.experiments.imputation import hmm, stages
from imputesweep.experiments.imputation.imputers import IMPUTERS
from imputesweep.storage.genotypes import allele_counts
from imputesweep.storage.pedigrees.conflicts import count_conflicts

HERD = bred.herd(1, size=120, generations=3, markers=400)
CHIP = bred.even_chip(HERD.cm, 25)
IS_SIRE, IS_DAM = (np.isin(np.arange(360), HERD.parents[HERD.last, role]) for role in (0, 1))


def imputed(observed, **given):
    method, rng = Method("hmm", IMPUTERS["hmm"], hmm.Hmm(**given)), np.random.default_rng(0)
    return stages.impute(
        method, observed, rng, None if observed.panel is None else method.preparation().run(observed, rng)
    )


def error(observed, truth, **given):
    return np.mean((imputed(observed, **given).calls != truth)[observed.calls < 0])


def cross(kind):
    plants = bred.crosses(1, kind, markers=300)
    return bred.lifting(plants, plants.last, plants.generation == 0, bred.even_chip(plants.cm, 25))


def on_x():
    animals, ploidy = bred.on_x(HERD, 1)
    return bred.lifting(animals, HERD.last, ~HERD.last, CHIP, ploidy=ploidy)


# Each with the most errors that the pedigree may leave, as a share of those without it.
CASES = {
    "both parents": (lambda: bred.lifting(HERD, HERD.last, ~HERD.last, CHIP), 0.4),
    "no grandparents": (lambda: bred.lifting(HERD, HERD.last, IS_SIRE | IS_DAM, CHIP), 0.6),
    "no dams": (lambda: bred.lifting(HERD, HERD.last, ~HERD.last & ~HERD.role(1), CHIP), 0.8),
    "grandparents alone": (lambda: bred.lifting(HERD, HERD.last, ~HERD.last & ~IS_SIRE & ~IS_DAM, CHIP), 0.8),
    "dams on the chip": (lambda: bred.lifting(HERD, HERD.last | IS_DAM, ~HERD.last & ~IS_DAM, CHIP), 0.5),
    "sires on the chip": (lambda: bred.lifting(HERD, IS_SIRE, ~IS_SIRE, CHIP), 0.5),
    "a dense chip": (lambda: bred.lifting(HERD, HERD.last, ~HERD.last, np.arange(400) % 2 == 0), 1),
    "gaps": (lambda: bred.filling(HERD, np.ones(360, bool), 0.1), 1),
    "X": (on_x, 0.5),
    **{kind: (lambda kind=kind: cross(kind), 1) for kind in ("F2", "backcross", "F5", "DH")},
}


@pytest.mark.parametrize("case", CASES)
def test_a_pedigree_lowers_the_error(case):
    make, most = CASES[case]
    observed, truth = make()
    assert error(observed, truth) < most * error(observed, truth, pedigree=False)


def test_sires_lose_nothing_by_ancestors_on_the_chip_and_gain_by_dense_offspring():
    animals = bred.herd(2, size=120, generations=4, markers=400)
    is_old = animals.generation < 2
    observed, truth = bred.lifting(animals, is_old, ~is_old, bred.even_chip(animals.cm, 25))
    is_sire = (animals.role(0) & (animals.generation == 1))[is_old]
    used, ignored = ((imputed(observed, pedigree=one).calls != truth).mean(axis=0) for one in (True, False))
    assert used[is_sire].mean() <= 1.1 * ignored[is_sire].mean()
    assert used.mean() <= 1.05 * ignored.mean()


def test_ignoring_a_pedigree_is_having_none():
    observed, _ = CASES["both parents"][0]()
    bare = replace(observed, pedigree=None, pedigree_row=None, panel_pedigree_row=None)
    assert np.array_equal(imputed(observed, pedigree=False).dosage, imputed(bare).dosage)


@pytest.mark.parametrize("case", ["both parents", "no dams", "F2"])
def test_dosages_are_calibrated(case):
    observed, truth = CASES[case][0]()
    dosage, truth = imputed(observed).dosage[observed.calls < 0], truth[observed.calls < 0]
    for low in np.arange(0, 2, 0.25):
        is_in = (low <= dosage) & (dosage <= low + 0.25)
        assert truth[is_in].mean() == pytest.approx(dosage[is_in].mean(), abs=0.1)


def test_offspring_have_no_more_conflicts_than_their_true_calls_and_the_sires_gamete_comes_first():
    observed, truth = CASES["both parents"][0]()
    estimate, parents = imputed(observed), HERD.parents[HERD.last]

    def conflicts(calls):
        return count_conflicts(calls, allele_counts(observed.panel), parents, np.zeros(len(parents), bool)).sum()

    assert conflicts(estimate.calls) <= conflicts(truth)
    assert np.mean(estimate.haplotypes == HERD.alleles[:, HERD.last]) > 0.95


def test_the_population_takes_over_from_a_wrong_sire_that_went_undetected():
    observed, truth = bred.lifting(HERD, HERD.last, ~HERD.last, np.arange(400) % 5 == 0)
    parents, changed = HERD.parents.copy(), np.arange(0, 120, 10)
    parents[240 + changed, 0] = parents[240 + (changed + 40) % 120, 0]
    misled, without = imputed(replace(observed, pedigree=parents)), imputed(observed, pedigree=False)
    assert (misled.calls != truth)[:, changed].sum() < 2 * (without.calls != truth)[:, changed].sum()
